"""Google's counts of tokens by modality, which both of its dialects report."""

from collections.abc import Mapping

from checkrein.core.usage import Usage

Counts = Mapping[str, int]  # By "AUDIO", "IMAGE" and so on.


def with_modalities(usage: Usage, prompt: Counts, cached: Counts, output: Counts) -> Usage:
    return usage._replace(
        cache_read_audio=cached.get("AUDIO", 0),
        audio_input=max(0, prompt.get("AUDIO", 0) - cached.get("AUDIO", 0)),
        image_input=max(0, prompt.get("IMAGE", 0) - cached.get("IMAGE", 0)),
        audio_output=output.get("AUDIO", 0),
        image_output=output.get("IMAGE", 0),
        video_output=output.get("VIDEO", 0),
    )
