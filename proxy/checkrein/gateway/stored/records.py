"""What the store knows about a stored reply."""

from collections.abc import Iterable
from dataclasses import dataclass

from checkrein.core.calls import Call
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json
from checkrein.core.notices import unreleased_notice
from checkrein.core.text import digest, printable
from checkrein.gateway.errors import stop_error
from checkrein.guard.decisions import Stop
from checkrein.guard.operators import SESSION_CANCELLED
from checkrein.guard.transactions import Transaction
from checkrein.runs.approvals import POLLING, Hold
from checkrein.runs.background import BackgroundTurn, Stage
from checkrein.runs.model import Run
from checkrein.runs.states import State
from checkrein.runs.turns import ReleasedCall, Turn
from checkrein.store.sessions import SessionNote
from checkrein.store.switches import cancellation_of


@dataclass(frozen=True)
class ReplyRecord:
    run: Run
    turn: Turn
    released: set[str]  # The signatures of its calls, if they were released.
    background: BackgroundTurn | None
    hold: Hold | None
    cancellation: ProxyError | None  # If an operator has cancelled its run or its session.
    text_protocol: Json | None  # How the session's agent writes calls as text, if it does.

    @property
    def awaits_decision(self) -> bool:
        return self.background is not None and self.background.stage is not Stage.DECIDED

    @property
    def has_withheld_text(self) -> bool:
        return not self.released and any(call.was_text for call in self.turn.withheld)

    @property
    def refusal(self) -> ProxyError | None:
        if not (kept := self.background and self.background.refusal):
            return None
        return ProxyError(Cause[kept["cause"]], kept["message"], kept["headers"], kept.get("is_the_policys", False))

    @property
    def notice(self) -> str:
        """What stands in place of calls that it did not release."""
        return self.turn.withheld[0].explanation if self.turn.withheld and not self.released else unreleased_notice()


def find_record(tx: Transaction, reply: str) -> ReplyRecord | None:
    """By the reply's correlation id, which only the key that it was given to can name."""
    background = tx.repo.background_turn(reply)
    if not (place := background or tx.repo.find_correlation(reply)):
        return None
    run, turn = tx.repo.run(place.run), tx.repo.turn(place.run, place.turn)
    hold = tx.repo.find_hold(run.id, turn.number) if background and background.stage is Stage.HELD else None
    if background and background.stage is Stage.HELD and not hold:  # It has expired or been withdrawn.
        close_background_turn(tx, background)
    released = signatures_of_released(tx.repo.calls_of_turn(turn))
    text_protocol = tx.repo.note(run.session, SessionNote.TEXT_PROTOCOL)
    return ReplyRecord(run, turn, released, background, hold, _cancellation(tx, run), text_protocol)


def note_fetch(tx: Transaction, reply: str) -> ReplyRecord | None:
    """The same, and the agent is known to be still waiting."""
    record = find_record(tx, reply)
    if record and record.background and record.awaits_decision:
        record.background.due_at = tx.now + tx.settings.limits.idle
        tx.repo.save_background_turn(record.background)
        if record.hold and not record.hold.attended:
            tx.repo.set_waiting_replica(record.run.id, record.turn.number, POLLING)
    return record


def close_background_turn(tx: Transaction, background: BackgroundTurn, refusal: ProxyError | None = None) -> None:
    background.stage, background.due_at, background.request = Stage.DECIDED, None, {}
    if refusal:
        background.refusal = {"cause": refusal.cause.name, "message": refusal.message, "headers": refusal.headers}
        background.refusal["is_the_policys"] = refusal.is_the_policys
    tx.repo.save_background_turn(background)


def signature(call: Call) -> str:
    """The same for every copy of one call, and for no other call."""
    return digest(printable(call.id, 300), printable(call.namespace), call.repeat_digest)


def signatures_of_released(calls: Iterable[ReleasedCall]) -> set[str]:
    return {digest(call.call_id, call.namespace, call.digest) for call in calls}


def _cancellation(tx: Transaction, run: Run) -> ProxyError | None:
    if run.state is State.CANCELLED:
        return stop_error(Stop.of(run), tx.settings.notices)
    return ProxyError(Cause.STOPPED, SESSION_CANCELLED) if tx.repo.is_on(cancellation_of(run.session)) else None
