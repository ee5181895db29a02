"""Clearing results that the model has used. Like a summary, it changes what the provider has already seen.

Each clearing loses the prompt cache from its first result on, so it is made in large, rare steps.
"""

from collections.abc import Mapping

from checkrein.core.conversation import CHARS_PER_TOKEN, Prompt
from checkrein.core.policy_keys import Context
from checkrein.runs.edits import Edit, LocatedResult
from checkrein.runs.summaries import Summary

# A shorter result is little longer than the line that would replace it.
SHORTEST = 300


def results_to_clear(
    prompt: Prompt,
    located: list[LocatedResult],
    recorded: Mapping[str, Edit],
    settings: Context,
    summary: Summary | None = None,
) -> list[tuple[LocatedResult, int]]:
    """The results to clear now, each with the number of characters that it takes up."""
    threshold = settings.clear_above
    if threshold is None or prompt.estimated_tokens <= threshold or prompt.binds_thinking or prompt.continues:
        return []
    edits = [recorded.get(place.key) or Edit() for place in located]
    saved = sum(edit.saves(place.result) for place, edit in zip(located, edits, strict=True))
    chars = prompt.estimated_tokens * CHARS_PER_TOKEN - saved - (summary.saved_chars if summary else 0)
    summarised = sum(len(each.results) for each in prompt.rounds[: summary.agents_end + 1]) if summary else 0
    recent = sum(len(each.results) for each in prompt.rounds[-settings.keep_turns :])
    clearable = [
        (place, size)
        for place, edit in zip(located[summarised : len(located) - recent], edits[summarised:], strict=False)
        if not edit.cleared and (size := place.result.chars - edit.saves(place.result)) >= SHORTEST
        if not place.result.tool_name.matches(settings.keep_tools)
    ]
    is_worth_it = sum(size for _, size in clearable) >= settings.step * chars
    return clearable if chars > threshold * CHARS_PER_TOKEN and is_worth_it else []
