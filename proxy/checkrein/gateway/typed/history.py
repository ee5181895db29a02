"""The user's texts in a request, and which of them the provider has seen."""

from typing import NamedTuple

from checkrein.runs.joining import Parent
from checkrein.wire.request import Request
from checkrein.wire.text_calls import Span
from checkrein.wire.typed import TypedText


class UserText(NamedTuple):
    typed: TypedText
    is_answered: bool  # A reply that we know came after it.
    is_signed: bool  # Signed thinking came after it, and would not be valid after other words.
    is_in_newest_message: bool  # And the request has no reply to that.


class Replacement(NamedTuple):
    typed: TypedText
    start: int
    end: int
    new: str

    @property
    def span(self) -> Span:
        """In the whole string."""
        return Span(self.typed.span.start + self.start, self.typed.span.start + self.end)

    def covers(self, other: "Replacement") -> bool:
        return self.typed is other.typed and self.start <= other.start < self.end


def user_texts(request: Request, parent: Parent | None) -> list[UserText]:
    prompt, typed = request.prompt, request.typed_texts()
    answered = len(prompt.rounds) - 1 - parent.replies_since if parent else 0
    signed = max((at + 1 for at, each in enumerate(prompt.rounds) if each.signatures), default=0)
    bound = signed if prompt.binds_thinking else 0
    newest = typed[-1].written.entry if typed and prompt.newest.user_text else None
    return [UserText(each, each.round < answered, each.round < bound, each.written.entry is newest) for each in typed]
