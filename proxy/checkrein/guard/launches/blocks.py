"""Telling the model, beside a tool's result, what the sandbox blocked while that tool ran."""

from checkrein.core.conversation import Result
from checkrein.core.text import printable
from checkrein.guard.launches.model import find_launch
from checkrein.guard.transactions import Transaction
from checkrein.policy.blocked_output import blocks_in
from checkrein.runs.model import Run
from checkrein.store.sessions import SessionNote

MOST_TOLD = 3
_ADVICE = "Only the user can change the policy. Do not work around it. Carry on without it, or say what you need."


def queue_block_for_model(tx: Transaction, run: Run, reason: str) -> None:
    """For a refused connection. One that the agent itself made, between its calls, is not told to the model."""
    untold = tx.repo.note(run.session, SessionNote.UNTOLD_BLOCKS) or []
    if reason not in untold and len(untold) < MOST_TOLD and tx.repo.calls_awaiting_results(run.id):
        tx.repo.set_note(run.session, SessionNote.UNTOLD_BLOCKS, [*untold, reason])


class ResultBlocks:
    """What was blocked for one result. Connections cannot be traced to a call, so a request's last result has them."""

    def __init__(self, tx: Transaction, run: Run, result: Result, is_last: bool) -> None:
        self._tx, self._run, self._result = tx, run, result
        launch = find_launch(tx.repo, run.conversation)
        self._refused = (tx.repo.note(run.session, SessionNote.UNTOLD_BLOCKS) or []) if is_last else []
        confinement = launch.confinement if launch else None
        self._seen = blocks_in("\n".join(result.texts), confinement)[:MOST_TOLD] if confinement else []

    @property
    def note(self) -> str:
        told = " ".join(self._tx.policy.masker.mask(printable(each, 600)) for each in (*self._refused, *self._seen))
        return told and f"\n\n[checkrein] This ran in a sandbox. {told} {_ADVICE}"

    def record(self) -> None:
        """Once the note is part of the result's edit."""
        if self._refused:
            self._tx.repo.set_note(self._run.session, SessionNote.UNTOLD_BLOCKS, [])
        for reason in self._seen:
            self._run.record_block(self._tx.now, reason, call_id=printable(self._result.call_id, 300))
