"""Whether a call's arguments came from somewhere that a rule trusts."""

import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from checkrein.core.calls import ToolName
from checkrein.policy.actions.marks import has_unknown
from checkrein.policy.json_schemas import UncheckableError
from checkrein.policy.memory.schema import SYSTEM, USER, Grounded
from checkrein.policy.memory.words import leaves_of, words_of_value

MOST_VALUES = 200
MAX_VALUE_CHARS = 2000
NO_TOOL = ToolName("")
# A key such as an address or a number is data, and not the name of a field.
_KEY_WITH_DATA = re.compile(r"\w[@.]\w|/|^\d+$")


class Speaker(StrEnum):
    USER = "user"
    SYSTEM = "system"
    TOOL = "tool"
    MODEL = "model"
    # The user's text in a history that starts afresh. After a compaction, that is the model's summary.
    RETOLD = "retold"
    FORGOTTEN = "forgotten"  # It stands for what a tool or the model said that there was no more room for.


class SeenText(NamedTuple):
    speaker: Speaker
    words: bytes
    tool: ToolName = NO_TOOL
    echoed: bytes = b""  # The words of the call's own arguments.


class SeenTexts(NamedTuple):
    """What has been said in a session, the oldest first."""

    texts: Sequence[SeenText] = ()

    def has(self, value: str, demand: Grounded) -> bool:
        words, may_be_repeated = words_of_value(value), False
        for each in self.texts:
            is_there = words in each.words
            if is_there and _counts(each, words, demand, may_be_repeated):
                return True
            if each.speaker is Speaker.FORGOTTEN or (is_there and each.speaker in (Speaker.TOOL, Speaker.MODEL)):
                may_be_repeated = True
        return not words


def ungrounded(args: Any, demand: Grounded, seen: SeenTexts) -> str:
    """Why the demand is not met, in words that quote no value. Raises UncheckableError."""
    values = [
        (path, piece)
        for path in demand.args
        for piece in dict.fromkeys(each for value in _values_at(args, path.split(".")) for each in _addresses_in(value))
    ]
    if len(values) > MOST_VALUES or any(len(value) > MAX_VALUE_CHARS for _, value in values):
        raise UncheckableError("an argument is too large to look for")
    if any(has_unknown(value) for _, value in values):
        raise UncheckableError("an argument is computed")
    missing = dict.fromkeys(f'"{path}"' for path, value in values if not seen.has(value, demand))
    return f"The value of {' and '.join(missing)} is not in {_in_words(demand)}." if missing else ""


def _counts(text: SeenText, words: bytes, demand: Grounded, may_be_repeated: bool) -> bool:
    match text.speaker:
        case Speaker.USER | Speaker.SYSTEM:
            return demand.trusts(text.speaker)
        case Speaker.RETOLD:
            return demand.trusts(USER) and not may_be_repeated
        case Speaker.TOOL:
            return text.tool.matches(demand.tools, narrow=True) and words not in text.echoed
        case Speaker.MODEL | Speaker.FORGOTTEN:
            return False


def _addresses_in(value: str) -> list[str]:
    """Several addresses, and the names before them, may each come from a different place. Other text is one value."""
    pieces = re.split("[,;]", value)
    if not all("@" in each for each in pieces):
        return [value]
    return [part for each in pieces for part in _name_and_address(each)]


def _name_and_address(text: str) -> list[str]:
    """As in `Bob <bob@example.com>`."""
    name, _, address = text.strip().partition("<")
    is_an_address = address.endswith(">") and "@" in address
    return [name.strip(' "'), address[:-1]] if is_an_address else [text]


def _values_at(value: Any, path: list[str]) -> Iterator[str]:
    """What is not an object where the path expects one counts whole, since a tool may parse it."""
    if path and isinstance(value, list):
        for each in value:
            yield from _values_at(each, path)
    elif path and isinstance(value, dict):
        for key, each in value.items():
            if key.lower() == path[0].lower():  # Some tools match their arguments' names in any case.
                yield from _values_at(each, path[1:])
    else:
        yield from leaves_of(value)
        yield from filter(_KEY_WITH_DATA.search, leaves_of(value, with_keys=True))


def _in_words(demand: Grounded) -> str:
    places = {USER: "what the user wrote", SYSTEM: "the system prompt"}
    named = [words for speaker, words in places.items() if demand.trusts(speaker)]
    return " or ".join([*named, *([f"a result of {' or '.join(demand.tools)}"] if demand.tools else [])])
