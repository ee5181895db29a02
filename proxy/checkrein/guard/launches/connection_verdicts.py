"""From the verdict on a connection to a decision, inside the transaction that stores it.

A connection belongs to no turn, holds up no reply, and does not end its run when it is refused.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace

from checkrein.core.calls import Effect, Verdict
from checkrein.core.notices import by_rules
from checkrein.guard.approvals.asking import TurnApprovals, close_approval
from checkrein.guard.call_records import CallRecord
from checkrein.guard.checks.running import Checked
from checkrein.guard.decisions import Decision, Deny, Release, Wait
from checkrein.guard.launches.blocks import queue_block_for_model
from checkrein.guard.launches.decided_hosts import is_approved_for_now, remember_hosts
from checkrein.guard.launches.destinations import ALLOW_BY_NAME, Destinations, Endpoint
from checkrein.guard.transactions import Transaction
from checkrein.policy.decider import SANDBOX_RULE
from checkrein.policy.voting import DEFAULT_RULE
from checkrein.runs.approvals import NO_TURN, Approval, ApprovalState, Hold
from checkrein.runs.states import State
from checkrein.store.switches import cancellation_of

RecordKey = tuple[str, int, str, bool]


@dataclass(frozen=True)
class ConnectionState:
    """How far one connection has come. It is judged by its name, again after any wait, and again with its addresses."""

    target: Endpoint
    upstreams: Sequence[Endpoint]
    recorded: Container[RecordKey]  # The same outcome for the same host is recorded once in a turn.
    addresses: Sequence[str] | None = None  # None until the name has been looked up.
    position: int = 0  # It names the connection in its events, once it has any.
    approval: str = ""
    record_key: RecordKey | None = None

    def conclude(self, tx: Transaction, checked: Checked, keep: Callable[["ConnectionState"], None]) -> Decision:
        """`keep` gets the state that follows."""
        decider = _ConnectionDecider(tx, checked, self)
        decision = decider.decide()
        keep(decider.state)
        return decision


class _ConnectionDecider:
    def __init__(self, tx: Transaction, checked: Checked, state: ConnectionState) -> None:
        proposal, (reading,) = checked.proposal, checked.readings
        self._tx, self._run, self._hold, self.state = tx, tx.repo.run(proposal.run.id), proposal.hold, state
        self._approvals = TurnApprovals(tx, self._run, proposal.turn)
        position = state.position or self._run.seq + 1
        self._record = CallRecord(tx, self._run, proposal.turn, position, reading, reading.verdict, False)

    # In order: a cancelled run connects to nothing. Then come the rules, the places that need naming, and a person.
    def decide(self) -> Decision:
        tx, record, state = self._tx, self._record, self.state
        if self._run.state is State.CANCELLED or tx.repo.is_on(cancellation_of(self._run.session)):
            return self._refuse("The run was cancelled.", SANDBOX_RULE)
        if record.verdict.denies or record.verdict.simulates:
            remedy = ALLOW_BY_NAME if record.verdict.rules == (DEFAULT_RULE,) else "To allow it, change that rule."
            return self._refuse(f"It was denied {by_rules(record.verdict)} {remedy}")
        destinations = Destinations(tx.policy, record.checked.policy_input, state.upstreams)
        permitted, objection = destinations.permitted_addresses(state.target, state.addresses or ())
        if objection:
            return self._refuse(objection, SANDBOX_RULE)
        if record.verdict.asks and (decision := self._ask_a_person()):
            return decision
        if state.addresses is not None:
            self.state = replace(self.state, addresses=permitted)
            if self._is_unrecorded(is_released=True):
                self._record_once()
                record.release(first_seq=0)
        return Release([record.call])

    def _ask_a_person(self) -> Wait | Deny | None:
        """None if a person has approved it."""
        tx, run, record, target = self._tx, self._run, self._record, self.state.target
        approval = tx.repo.find_approval(self.state.approval) if self.state.approval else None
        if self._approvals.standing_for(record.call, record.verdict):
            return None
        if not (approval and approval.covers(record.verdict)):
            if (is_approved := is_approved_for_now(tx, run, *target, record.verdict)) is not None:
                return None if is_approved else self._refuse("A person rejected it.")
            self._record_once()
            approval = self._approvals.for_connection(record.position, record.checked, str(target))
            self.state = replace(self.state, approval=approval.id)
        if approval.state in (ApprovalState.APPROVED, ApprovalState.REJECTED):
            return self._follow(approval)
        settings = tx.settings.approvals
        hold = self._hold or Hold(
            run.id, NO_TURN, 0, tx.now + min(settings.wait, settings.expires), approval.expires_at
        )
        if approval.is_open(tx.now) and tx.now < hold.deadline:
            return Wait(hold, notice="")
        if self._is_unrecorded(is_released=False):
            run.count_unanswered()
        return self._refuse(
            f"It needs a person's approval {by_rules(record.verdict)} Nobody has answered.", cause="unapproved"
        )

    def _follow(self, approval: Approval) -> Deny | None:
        """Every connection that was waiting for this approval follows it."""
        tx, run, is_approved = self._tx, self._run, approval.state is ApprovalState.APPROVED
        if approval.closed_at is None and (running := tx.repo.calls_awaiting_results(run.id)):
            remember_hosts(tx, run, running[-1].turn, [str(self.state.target)], approval, is_approved)
        close_approval(tx, approval)
        self._record.approval = approval
        return None if is_approved else self._refuse(f"A person rejected it. {approval.note}".rstrip())

    def _refuse(self, cause_in_words: str, rule: str = "", cause: str = "denied") -> Deny:
        tx, run, record = self._tx, self._run, self._record
        reason = " ".join(f"The sandbox refused a connection to {self.state.target}. {cause_in_words}".split())
        if rule:
            record.verdict = Verdict(Effect.DENY, (rule,), "", tx.policy.revision)
        elif cause == "denied":
            record.verdict = record.verdict._replace(effect=Effect.DENY)
        if self._is_unrecorded(is_released=False):
            if not self._record_once() and cause == "denied":
                record.record_verdict()
            record.withhold(cause)
            run.record_block(tx.now, reason)
        queue_block_for_model(tx, run, reason)
        return Deny(run, reason, list(record.verdict.rules))

    def _is_unrecorded(self, is_released: bool) -> bool:
        """A connection that has events already gets the rest of them."""
        key = (self._run.id, self._run.turns, str(self.state.target), is_released)
        self.state = replace(self.state, record_key=key)
        return bool(self.state.position) or key not in self.state.recorded

    def _record_once(self) -> bool:
        """Record the connection and its verdict. False if that was done before."""
        if self.state.position:
            return False
        self._record.record_proposal()
        self._record.record_verdict()
        self.state = replace(self.state, position=self._record.position)
        return True
