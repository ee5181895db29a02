"""Signs that an agent acts on text in a format that is not recognised."""

from collections.abc import Sequence


def seems_to_act(
    system: Sequence[str], user: Sequence[str], stops: Sequence[str], has_native_tools: bool, reply: str
) -> str:
    """Why a request that has no protocol, and its reply, seem to hold a call. Empty if they do not."""
    is_waiting = any("observation" in stop.lower() for stop in stops)
    return "the request stops the model where a result would begin" if is_waiting and not has_native_tools else ""
