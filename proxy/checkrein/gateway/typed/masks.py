"""Masking what the user typed.

The record is by line and not by message, so that it holds when a client merges messages or writes a prompt around them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from checkrein.core.masking import MASK, Span
from checkrein.core.text import digest
from checkrein.gateway.typed.history import Replacement, UserText
from checkrein.guard.transactions import Transaction
from checkrein.runs.edits import TYPED_KEY, Edit
from checkrein.runs.joining import Parent
from checkrein.runs.model import Run
from checkrein.runs.refused_messages import LINE


class _TypedLine(NamedTuple):
    start: int
    text: str
    secrets: list[Span]  # What today's policy finds in it.


def plan_masks(
    tx: Transaction, run: Run, parent: Parent | None, texts: Sequence[UserText], recorded: dict[str, Edit], after: str
) -> tuple[list[Replacement], int]:
    """The masks for the whole history, and how many are new. `after` is the stored reply that the request continues."""
    is_on = tx.policy.in_force.outputs.redact.messages
    was_on = is_on and _note_settings(tx, run, parent)
    lengths = {edit.chars for key, edit in recorded.items() if key.startswith(TYPED_KEY)}
    found = [tx.policy.masker.find_again(each.typed.text) if is_on else [] for each in texts]
    lines = [
        list(_lines(each.typed.text, spans)) if spans or lengths else []
        for each, spans in zip(texts, found, strict=True)
    ]
    lengths |= {len(line.text) for own in lines for line in own if line.secrets}

    masks, new = [], 0
    seen: Counter[str] = Counter()
    for each, own in zip(texts, lines, strict=True):
        # If the turn before was masked like this one, a secret with no record is one that the client has put in since.
        went_unmasked = (each.is_answered or each.is_signed) and not was_on
        for line in (line for line in own if len(line.text) in lengths):
            key = f"{TYPED_KEY}{digest(after, line.text)}/{seen[line.text]}"
            seen[line.text] += 1
            edit = recorded.get(key)
            if line.secrets and (edit is None or (each.is_in_newest_message and not edit.masks)):
                spans = [] if went_unmasked else line.secrets
                edit = Edit(masks=tuple((0, *span) for span in spans), chars=len(line.text))
                tx.repo.save_edit(run.session, key, "", edit)
                new += len(spans)
            for _, start, end in edit.masks if edit else ():
                masks.append(Replacement(each.typed, line.start + start, line.start + end, MASK))
    return masks, new


def _note_settings(tx: Transaction, run: Run, parent: Parent | None) -> bool:
    """Record what this turn masks. True if the turn before it masked the same."""
    outputs = tx.settings.outputs
    settings = digest(*outputs.redact.kinds, "", *outputs.secrets)
    tx.repo.decide_edit(run.session, _turn_key(run.id, run.turns + 1), settings, None)
    if parent is None:
        return False
    return tx.repo.edit_fingerprint(parent.run.session, _turn_key(parent.turn.run, parent.turn.number)) == settings


def _turn_key(run: str, turn: int) -> str:
    return f"{TYPED_KEY}{run}/{turn}"


def _lines(text: str, secrets: Sequence[Span]) -> Iterator[_TypedLine]:
    """A secret of several lines, such as a private key, is masked in each of them."""
    ahead = list(reversed(secrets))
    for line in LINE.finditer(text):
        start, end = line.span()
        within = []
        while ahead and ahead[-1][0] < end:
            first, last = ahead.pop()
            if last > start:
                within.append((max(first, start) - start, min(last, end) - start))
            if last > end:
                ahead.append((end, last))
        yield _TypedLine(start, line[0], within)
