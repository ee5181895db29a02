"""Judging and charging a background reply once, however many fetches find it finished."""

from contextlib import suppress
from dataclasses import replace

from checkrein.core.errors import Cause, ProxyError
from checkrein.core.text import digest
from checkrein.gateway.context import RequestContext
from checkrein.gateway.delivery import Delivery
from checkrein.gateway.errors import denial_error, stop_error
from checkrein.gateway.settlement import Settlement
from checkrein.gateway.stored.records import ReplyRecord, close_background_turn, signature
from checkrein.guard.checks.running import Checked
from checkrein.guard.decisions import Decision, Deny, Stop, Undecided, Wait
from checkrein.guard.operators import SESSION_CANCELLED, cancel_run
from checkrein.guard.transactions import Transaction
from checkrein.guard.turn_end import EndedTurn
from checkrein.guard.usage import UpstreamResult, correct_estimate
from checkrein.runs.approvals import POLLING
from checkrein.runs.background import BackgroundTurn, Stage
from checkrein.runs.model import Run
from checkrein.store.switches import cancellation_of
from checkrein.wire.frames import unreadable


class _OvertakenError(Exception):
    """Another fetch has moved the turn on since this one read its record."""


class BackgroundSettlement(Settlement):
    def __init__(self, context: RequestContext, delivery: Delivery, record: ReplyRecord, result: UpstreamResult):
        assert record.background
        ended = EndedTurn(record.turn, context.caller, result, record.background.request["last_turn_of"])
        super().__init__(context, delivery, record.run.identity, ended)
        self._reply, self._hold = record.background.reply, record.hold

    async def advance(self) -> None:
        """Ask the guard. A stream stays for as long as a person is awaited, while a poll comes back to ask again."""
        guard = self._context.guard
        with suppress(_OvertakenError):
            if self._hold and self._delivery.gate.is_stream:
                decision = await guard.wait(self.proposal, self._hold, self.conclude, self._delivery)
            else:
                decision = await guard.decide(replace(self.proposal, hold=self._hold), self.conclude)
            if isinstance(decision, Undecided):
                raise ProxyError(Cause.UNAVAILABLE, decision.message)

    def conclude(self, tx: Transaction, checked: Checked) -> Decision:
        background = self._as_expected(tx, is_held=checked.proposal.hold is not None)
        self._reopen_run(tx, tx.repo.run(background.run))
        if background.estimate:
            correct_estimate(tx, self._turn, self._result, self.proposal.usage, background.estimate, self._details())
            background.estimate = []
        match decision := super().conclude(tx, checked):
            case Wait() | Undecided():
                background.stage = Stage.HELD if isinstance(decision, Wait) else Stage.OPEN
                tx.repo.save_background_turn(background)
            case _:
                close_background_turn(tx, background, self._refusal(decision))
        # A line about the wait would move the calls, and one fetch would then differ from the next.
        return replace(decision, notice="") if isinstance(decision, Wait) else decision

    def _as_expected(self, tx: Transaction, is_held: bool) -> BackgroundTurn:
        background = tx.repo.background_turn(self._reply)
        if not background or background.stage is not (Stage.HELD if is_held else Stage.OPEN):
            raise _OvertakenError
        if is_held and not tx.repo.find_hold(background.run, background.turn):
            raise _OvertakenError
        if is_held and self._context.guard.signals.is_closing:  # The hold outlives this process.
            raise ProxyError(Cause.UNAVAILABLE, "The proxy is shutting down. Fetch the reply again.")
        calls = digest(*(signature(call) + call.digest for call in self.proposal.calls))
        if background.calls not in ("", calls):
            raise unreadable("its calls are not those that it had before")
        background.calls = calls
        return background

    def _reopen_run(self, tx: Transaction, run: Run) -> None:
        """It may have ended while nobody fetched the reply."""
        if run.can_resume:
            run.resume(tx.now, main_thread=run.main_thread)
        if run.is_open and tx.repo.is_on(cancellation_of(run.session)):
            cancel_run(tx, run, "", SESSION_CANCELLED)

    def _refusal(self, decision: Decision) -> ProxyError | None:
        notices = self._context.guard.policy.settings.notices
        if isinstance(decision, Stop):
            return stop_error(decision, notices)
        return denial_error(decision, notices) if isinstance(decision, Deny) and self.denies_with_an_error else None

    def _can_be_steered(self) -> bool:
        """The agent goes on fetching this reply by its id, so another cannot take its place."""
        return False

    def _keep_reply(self, tx: Transaction) -> None:
        """The provider keeps it, and the hold is for whichever fetch comes next."""
        tx.repo.set_waiting_replica(self._turn.run, self._turn.number, POLLING)
