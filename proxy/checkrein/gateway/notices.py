"""Knowing a policy's own wording of a notice when a client sends it back. It has no marker, as ours has."""

from checkrein.guard.transactions import Transaction
from checkrein.runs.model import Run
from checkrein.store.sessions import SessionNote

MOST_KEPT = 20


def remember_wording(tx: Transaction, run: Run, notice: str) -> None:
    """The conversation holds it for good, though the policy may be reworded."""
    if notice in _in_replies(tx):
        earlier = [each for each in tx.repo.note(run.session, SessionNote.NOTICES) or [] if each != notice]
        tx.repo.set_note(run.session, SessionNote.NOTICES, [*earlier, notice][-MOST_KEPT:])


def wordings_for(tx: Transaction, run: Run) -> tuple[str, ...]:
    current = _in_replies(tx)
    return (*current, *(tx.repo.note(run.session, SessionNote.NOTICES) or ())) if current else ()


def _in_replies(tx: Transaction) -> tuple[str, ...]:
    notices = tx.settings.notices
    return tuple(filter(None, (notices.denied, notices.unapproved)))
