"""What the user typed, in any dialect, with the way back to its place in a request's JSON."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from checkrein.core.conversation import Prompt
from checkrein.core.jsontext import Json, as_object, as_objects, as_text
from checkrein.wire.text_agents.messages import WrittenText, texts_of
from checkrein.wire.text_calls import Span

_OTHER_ROLES = frozenset(["system", "developer", "assistant", "model", "tool", "function"])
_KINDS_WITHOUT_A_ROLE = ("", "user_input", "agent_message")


class TypedText(NamedTuple):
    """A string of a user's message, or the part of it that is no result of a text agent's call."""

    written: WrittenText
    span: Span
    round: int  # Its round's position in the prompt.
    follows_a_result: bool = False  # In the same string.

    @property
    def text(self) -> str:
        return self.span.of(self.written.text)


def typed_texts(prompt: Prompt, body: Json, history_key: str, entries: list[Json]) -> list[TypedText]:
    """In the order of the history. Call it before the request is edited."""
    if isinstance(body.get(history_key), str):
        strings = [(WrittenText({}, body, history_key), len(prompt.rounds) - 1)]
    else:
        strings = [(each, at) for entry, at in _messages(prompt, entries) for each in _strings_in(entry)]
    results: defaultdict[int, list[Span]] = defaultdict(list)
    for each in prompt.rounds if prompt.is_text_agent else ():
        for written, span in (stretch for result in each.results for stretch in result.stretches):
            results[id(written.text)].append(span)
    typed = []
    for written, position in strings:
        length, spans = len(written.text), results.get(id(written.text))
        typed.append(TypedText(written, Span(0, spans[0].start if spans else length), position))
        if spans:
            typed.append(TypedText(written, Span(spans[-1].end, length), position, follows_a_result=True))
    return [each for each in typed if each.text.strip()]


def _messages(prompt: Prompt, entries: list[Json]) -> list[tuple[Json, int]]:
    """Each belongs to the round of the next reply."""
    replies = {id(entry): position for position, each in enumerate(prompt.rounds) for entry in each.entries}
    messages, position = [], len(prompt.rounds) - 1
    for entry in reversed(entries):
        if id(entry) in replies:
            position = replies[id(entry)]
        elif is_the_users(entry):
            messages.append((entry, position))
    return messages[::-1]


def is_the_users(entry: Json) -> bool:
    """A role that we do not know counts, as it does when a history is read."""
    if role := as_text(entry.get("role")):
        return role.lower() not in _OTHER_ROLES
    return as_text(entry.get("type")) in _KINDS_WITHOUT_A_ROLE


def _strings_in(entry: Json) -> Iterator[WrittenText]:
    yield from texts_of(entry)
    for block in as_objects(entry.get("content")):  # Converse has the text for a guardrail two levels down.
        guarded = as_object(as_object(block.get("guardContent")).get("text"))
        if isinstance(guarded.get("text"), str):
            yield WrittenText(entry, guarded, "text")
