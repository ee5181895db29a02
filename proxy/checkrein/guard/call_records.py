"""What is stored about one call: that it was proposed, its verdict, and that it was released or withheld."""

from checkrein.core.calls import Source, Verdict
from checkrein.core.events import EventType
from checkrein.core.jsontext import Json
from checkrein.core.notices import AskedCall
from checkrein.core.text import digest, printable
from checkrein.guard.approvals.asking import close_approval
from checkrein.guard.approvals.showing import argument_lines
from checkrein.guard.checks.running import CheckedCall
from checkrein.guard.decisions import RetryCause
from checkrein.guard.labels import label_session
from checkrein.guard.launches.decided_hosts import remember_hosts
from checkrein.guard.memory.calls import on_release
from checkrein.guard.transactions import Transaction
from checkrein.policy.actions.model import Kind
from checkrein.policy.decider import SANDBOX_RULE
from checkrein.runs.approvals import Approval
from checkrein.runs.model import Run
from checkrein.runs.turns import ReleasedCall, Turn


class CallRecord:
    def __init__(
        self,
        tx: Transaction,
        run: Run,
        turn: Turn,
        position: int,
        checked: CheckedCall,
        verdict: Verdict,
        is_alternative: bool,
    ) -> None:
        """`verdict` is the one that counts, which may be stricter than the check's."""
        self.tx, self.run, self.turn, self.position = tx, run, turn, position
        self.checked, self.verdict, self.is_alternative = checked, verdict, is_alternative
        self.call = call = checked.policy_input.call
        self.approval: Approval | None = None
        self._source: Json = {} if call.source is Source.NATIVE else {"source": call.source}
        self._identity: Json = {
            "turn": turn.number,
            "thread": turn.thread,
            "position": position,
            "call_id": printable(call.id, 300),
            "tool": printable(call.name),
        }

    def as_asked(self) -> AskedCall:
        assert self.approval
        return AskedCall(self.call, self.verdict, self.approval.id, argument_lines(self.approval.shown))

    def record_proposal(self) -> None:
        call = self.call
        details = self._identity | {
            "namespace": printable(call.namespace),
            "digest": call.digest,
            "source": call.source,
        }
        if call.source is Source.TEXT:  # It says how the arguments are read, which a replay needs.
            details["kind"] = call.kind
        self.run.record(EventType.CALL_PROPOSED, self.tx.now, {"args": call.args}, **details)

    def record_verdict(self) -> None:
        details = self._identity | self._verdict() | {"reason": self.verdict.reason}
        origin = self.tx.policy.origin_of(self.verdict)
        self.run.record(EventType.CALL_DECIDED, self.tx.now, None, **details, **origin, **self._source)

    def release(self, first_seq: int) -> None:
        """`first_seq` numbers the event that proposed the first call. Each call has two events, one after the other."""
        tx, run, approval = self.tx, self.run, self.approval
        if approval:
            close_approval(tx, approval)
        if self.verdict.labels:
            label_session(tx, run, self.verdict.labels, **self._identity)
        if self.is_alternative:
            return
        key = digest("call", run.id, str(self.turn.number), str(self.position))
        details = self._identity | self._source | {"key": key, "approval": approval and approval.id}
        if self.call.source is Source.SANDBOX:  # No result will come, and it is no call of the model's to count.
            run.record(EventType.CALL_RELEASED, tx.now, {"args": self.call.args}, **details, **self._verdict())
            return
        if approval and run.sandboxed:
            self._remember_approved_hosts()
        tx.repo.save_call(
            ReleasedCall(
                **self._identity,
                run=run.id,
                namespace=printable(self.call.namespace),
                digest=self.call.repeat_digest,
                may_repeat=self.checked.may_repeat,
                released_at=tx.now,
                due_at=tx.settings.tool_timeout and tx.now + tx.settings.tool_timeout,
                proposed_seq=first_seq + 2 * self.position,
                verdict=self._verdict(),
                awaited=on_release(tx, run, self.call, self.checked.additions, self._identity),
            )
        )
        run.count_release()
        run.record(EventType.CALL_RELEASED, tx.now, None, **details)

    def withhold(self, cause: str) -> None:
        content, details = {"args": self.call.args}, self._identity | self._verdict() | {"reason": self.verdict.reason}
        if cause == RetryCause.SIMULATED and self.verdict.simulates:
            self.run.record(EventType.CALL_SIMULATED, self.tx.now, content | {"result": self.verdict.result}, **details)
        else:
            self.run.record(EventType.CALL_WITHHELD, self.tx.now, content, **details, **self._source, cause=str(cause))
        if self.verdict.rules == (SANDBOX_RULE,) and self.call.source is not Source.SANDBOX:
            self.run.record_block(self.tx.now, self.verdict.reason, call_id=self._identity["call_id"])

    def _remember_approved_hosts(self) -> None:
        parts = self.tx.policy.behind(self.verdict).read(self.checked.policy_input)
        actions = (action for part in parts for action in part.actions)
        targets = [action.target for action in actions if action.kind in (Kind.FETCH, Kind.UPLOAD)]
        remember_hosts(self.tx, self.run, self.turn.number, targets, self.verdict, is_approved=True)

    def _verdict(self) -> Json:
        return {"verdict": self.verdict.effect, "rules": list(self.verdict.rules), "enforced": self.verdict.enforced}
