"""What a person has said of a host. It holds until the calls that were running then have returned.

So `pip install` asks once and not for each connection, and an approved `curl` is not asked about when it connects.
"""

from collections.abc import Iterable

from checkrein.core.calls import Verdict
from checkrein.guard.transactions import Transaction
from checkrein.runs.approvals import Approval
from checkrein.runs.model import Run
from checkrein.store.sessions import SessionNote

MOST_KEPT = 100


def remember_hosts(
    tx: Transaction, run: Run, turn: int, targets: Iterable[str], asked: Verdict | Approval, is_approved: bool
) -> None:
    """`targets` are each `host:port`, with an empty port for any. `turn` is the one whose calls are running."""
    decided = [[run.id, turn, target, _rules_of(asked), is_approved] for target in targets]
    if decided:
        earlier = tx.repo.note(run.session, SessionNote.DECIDED_HOSTS) or []
        tx.repo.set_note(run.session, SessionNote.DECIDED_HOSTS, [*earlier, *decided][-MOST_KEPT:])


def is_approved_for_now(tx: Transaction, run: Run, host: str, port: int, verdict: Verdict) -> bool | None:
    """None if nobody has been asked about this host under these rules."""
    rules = _rules_of(verdict)
    running = {(call.run, call.turn) for call in tx.repo.calls_awaiting_results(run.id)}
    for run_id, turn, target, asked_under, is_approved in reversed(
        tx.repo.note(run.session, SessionNote.DECIDED_HOSTS) or []
    ):
        if (run_id, turn) in running and target in (f"{host}:{port}", f"{host}:") and set(rules) <= set(asked_under):
            return bool(is_approved)
    return None


def _rules_of(asked: Verdict | Approval) -> list[str]:
    """The baseline's are listed again with a space in front, which no id has."""
    return [*asked.rules, *(f" {each}" for each in asked.baseline_rules)]
