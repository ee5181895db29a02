"""Editing what the user typed in a request for a count of tokens, which belongs to no run and records nothing."""

from checkrein.core.masking import MASK, Masker
from checkrein.runs.refused_messages import NOTE, Refusals
from checkrein.wire.request import Request
from checkrein.wire.text_calls import Span


def edit_typed_texts(request: Request, refusals: Refusals, masker: Masker | None) -> None:
    for typed in request.typed_texts():
        notes = [(each.start, each.end, NOTE) for each in refusals.find(typed.text)]
        masks = [
            (start, end, MASK)
            for start, end in (masker.find_again(typed.text) if masker else ())
            if not any(first < end and start < last for first, last, _ in notes)
        ]
        for start, end, new in sorted(notes + masks):
            request.replace_typed(typed, Span(typed.span.start + start, typed.span.start + end), new)
