"""Telling from a request alone whether its agent runs calls that are written as text."""

from collections.abc import Sequence

from checkrein.core.text_formats import Family, TextFormat
from checkrein.wire.text_calls.protocol import TextProtocol


def recognise(
    system: Sequence[str],
    user: Sequence[str],
    stops: Sequence[str],
    has_native_tools: bool,
    own_formats: Sequence[TextFormat] = (),
) -> TextProtocol | None:
    """`user` has the text of each of the user's messages. Only the first and the last are looked at."""
    prompt = "\n".join([*system, *(user[:1] if stops else ())])
    if has_native_tools or "\nAction Input:" not in prompt or "\nObservation:" not in prompt:
        return None
    answer = "Final Answer:" if "Final Answer:" in prompt else "Answer:"
    react = TextFormat(
        name="ReAct",
        family=Family.LINES,
        call="Action:",
        input="Action Input:",
        result=["Observation:"],
        answer=f"Thought: I have to stop here.\n{answer} {{answer}}",
    )
    return TextProtocol([react], {}, stops)
