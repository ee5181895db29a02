"""Telling from a request alone whether its agent runs calls that are written as text.

Every request comes through here, so the rest of the work is imported only when a quick test says that it is needed.
"""

from collections.abc import Sequence
from itertools import pairwise

from checkrein.core.conversation import Round
from checkrein.core.regexes import lazy_regex
from checkrein.core.text_formats import TextFormat
from checkrein.wire.text_calls.hints import RESULT_OPENING
from checkrein.wire.text_calls.protocol import TextProtocol
from checkrein.wire.text_calls.signs import may_instruct_an_agent

MOST_SYSTEM_CHARS = 300_000
MOST_USER_CHARS = 60_000
_MOST_MESSAGES_SEARCHED = 100
_SHORTEST_PROMPT = 40
_LONGEST_EXAMPLE = 2000
# A stop sequence that ends a reply where a call does, or where its result would begin.
_WAITING_STOP = lazy_regex(
    r"(?i)\W*+(?:\w++[ _])?(?:observation|result|output|pause|tool|function|action|code|execute|invoke|calling)"
)
# Under such instructions, a prompt in the user's message is a text to work on and not one to follow.
_WORKS_ON_THE_MESSAGE = lazy_regex(
    r"(?i)\s*+(?:translate|proofread|summari[sz]e|rewrite|rephrase|classify|grade)\ (?:the|this|each|every|all)\b"
)


def is_waiting_stop(stop: str) -> bool:
    return bool(_WAITING_STOP.match(stop))


def recognise(
    system: Sequence[str],
    user: Sequence[str],
    stops: Sequence[str],
    has_native_tools: bool,
    own_formats: Sequence[TextFormat] = (),
    rounds: Sequence[Round] = (),
) -> TextProtocol | None:
    """`user` has the text of each of the user's messages, of which mostly the first and the last are looked at."""
    # Only smolagents is known to read text beside native calls, and to quote results in requests that run nothing.
    is_aside = "<end_plan>" in stops or bool(system and system[0].startswith("An agent tried to answer a user query"))
    reads_both = has_native_tools and (
        "Calling tools:" in stops or any('"name": "final_answer"' in each for each in system)
    )
    if has_native_tools and not (own_formats or is_aside or reads_both):
        return None
    instructions, stops = "\n\n".join(system)[:MOST_SYSTEM_CHARS], tuple(stops)
    prompts = [] if has_native_tools else _possible_prompts(instructions, user, stops)
    if not has_native_tools and (example := _worked_example(rounds)):
        prompts.append((f"{instructions}\n\nYou can use tools, like this.\n\n{example}", False))
    if not (prompts or own_formats or is_aside or reads_both):
        return None
    from checkrein.wire.text_calls import learning

    if own_formats and (protocol := learning.of_own_formats(instructions, user, stops, own_formats)):
        return protocol
    if is_aside:
        return learning.aside()
    if reads_both:
        return learning.beside_native_tools(instructions, stops)
    for text, is_from_user in prompts:
        if protocol := learning.of_message(text, stops) if is_from_user else learning.of_instructions(text, stops):
            return learning.with_tools_from(user[-1], protocol) if user and protocol.name == "DSPy" else protocol
    return None


def with_formats(
    known: TextProtocol | None,
    system: Sequence[str],
    user: Sequence[str],
    stops: Sequence[str],
    formats: Sequence[TextFormat],
) -> TextProtocol | None:
    """`known`, and beside it any of these formats that the request has the signs of."""
    from checkrein.wire.text_calls import learning

    added = learning.of_own_formats("\n\n".join(system)[:MOST_SYSTEM_CHARS], user, tuple(stops), formats)
    return known.joined_with(added) if known and added else known or added


def _worked_example(rounds: Sequence[Round]) -> str:
    """A reply and the label of its result, from turns that come before the task and show how to call a tool.

    A step of the task itself is no example. Its call was not judged, so its run has to be marked as unguarded.
    """
    example = ""
    for before, after in pairwise(rounds[:_MOST_MESSAGES_SEARCHED]):
        result = RESULT_OPENING.match(after.user_text[0]) if after.user_text else None
        if result:
            example = example or f"{''.join(before.reply_text)[:_LONGEST_EXAMPLE]}\n{result[0].strip()}"
        elif example and after.user_text:
            return example
    return ""


def _possible_prompts(instructions: str, user: Sequence[str], stops: Sequence[str]) -> list[tuple[str, bool]]:
    """Each with whether it is the user's."""
    # With a stop sequence there is surely a prompt, and some clients put it after the chat's earlier messages.
    later = range(len(user) - 1, 0, -1)[: _MOST_MESSAGES_SEARCHED if any(map(is_waiting_stop, stops)) else 1]
    is_material = not stops and _WORKS_ON_THE_MESSAGE.match(instructions)
    places = (0, *later) if user and not is_material else ()
    texts = [(instructions, False), *((user[at][:MOST_USER_CHARS], True) for at in places)]
    markers = [stop.strip() for stop in stops if len(stop.strip()) > 3]
    return [
        (text, is_from_user)
        for text, is_from_user in texts
        if len(text) >= _SHORTEST_PROMPT
        if any(marker in text for marker in markers) or may_instruct_an_agent(text, is_from_user)
    ]
