"""Finding or making the approval for each call that needs one."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from checkrein.core.calls import Call, Verdict
from checkrein.core.events import EventType, Record
from checkrein.core.jsontext import Json
from checkrein.core.text import digest
from checkrein.guard.approvals.showing import show_call
from checkrein.guard.checks.running import CheckedCall
from checkrein.guard.transactions import Transaction
from checkrein.policy.similar import is_within, likeness_of
from checkrein.runs.approvals import BY_CHAT, NO_TURN, Approval, ApprovalScope, ApprovalState
from checkrein.runs.model import Run, new_id
from checkrein.runs.turns import Turn

CHECKED_TEXT = "checked text"  # The kind of a call that stands for a message, a result or an answer.


class TurnApprovals:
    """The approvals that the calls of one reply can use. Each kind is read once, however many calls there are."""

    def __init__(self, tx: Transaction, run: Run, turn: Turn) -> None:
        self._tx, self._run, self._turn = tx, run, turn

    @cached_property
    def by_position(self) -> dict[int, Approval]:
        """Those that were asked for before this transaction."""
        return {each.position: each for each in self._tx.repo.approvals_of_turn(self._run.id, self._turn.number)}

    def for_call(self, position: int, checked: CheckedCall, verdict: Verdict) -> Approval:
        """In order: one for the rest of the run, this call's own, one left open in the session, a new one."""
        call, own = checked.policy_input.call, self.by_position.get(position)
        if own and own.state is ApprovalState.REJECTED:
            return own
        if approval := self.standing_for(call, verdict):
            return approval
        if own and self._satisfies_the_baseline(own, verdict):
            return own
        if own:
            close_approval(self._tx, own, None if own.is_standing else ApprovalState.CANCELLED)
        left_open = self._left_open[call.digest, call.tool.namespace]
        if earlier := next((each for each in left_open if self._satisfies_the_baseline(each, verdict)), None):
            left_open.remove(earlier)
            return self._request(earlier, position, again=True)
        return self._request(self._new(checked, verdict), position, again=False)

    def _satisfies_the_baseline(self, approval: Approval, verdict: Verdict) -> bool:
        """False if the baseline has been changed since the question was put, and now wants a question of its own."""
        if approval.state is ApprovalState.REJECTED or not verdict.baseline_rules:
            return True
        is_by_a_user = approval.decided_by == BY_CHAT and not may_ask_in_chat(self._tx, verdict)
        return set(verdict.baseline_rules) <= set(approval.baseline_rules) and not is_by_a_user

    def for_connection(self, position: int, checked: CheckedCall, target: str) -> Approval:
        """Connections to one `host:port` share an approval. No call has its digest, so no chat can answer it."""
        return self.shared(position, checked, digest("connection", target), {"host": target})

    def shared(self, position: int, checked: CheckedCall, key: str, content: Json | None = None) -> Approval:
        """For what belongs to no turn. All in the session that have the same key share one approval."""
        tx = self._tx
        for each in tx.repo.open_approvals(self._run.session):
            if each.digest == key and each.is_open(tx.now) and each.covers(checked.verdict):
                is_moved = each.run != self._run.id
                return self._request(each, position, again=True) if is_moved else each
        approval = replace(self._new(checked, checked.verdict), digest=key)
        return self._request(approval, position, again=False, content=content)

    def _request(self, approval: Approval, position: int, again: bool, content: Json | None = None) -> Approval:
        tx, run, turn = self._tx, self._run, self._turn
        approval.run, approval.turn, approval.thread, approval.position = run.id, turn.number, turn.thread, position
        tx.repo.save_approval(approval)
        details = {"rules": approval.rules, "reason": approval.reason, "expires_at": approval.expires_at}
        details |= {"policy": approval.policy, "revision": approval.revision}
        run.record(EventType.APPROVAL_REQUESTED, tx.now, content, **approval.identity, **details, again=again)
        return approval

    def standing_for(self, call: Call, verdict: Verdict) -> Approval | None:
        likeness = None
        for each in self._standing:
            is_same_tool = (each.tool, each.namespace) == call.tool and (each.turn == NO_TURN) == (
                self._turn.number == NO_TURN
            )
            if is_same_tool and each.covers(verdict):
                if each.scope is ApprovalScope.RUN or each.digest == call.digest:
                    return each
                if is_within(likeness := likeness or self._likeness_of(call), each.likeness):
                    return each
        return None

    def _new(self, checked: CheckedCall, verdict: Verdict) -> Approval:
        tx, call, record = self._tx, checked.policy_input.call, self._tx.settings.record
        return Approval(
            new_id("apr", tx.now),
            self._run.session,
            self._run.id,
            self._turn.number,
            position=0,
            tool=call.tool.name,
            namespace=call.tool.namespace,
            digest=call.digest,
            shown=checked.shown or show_call(tx.policy, checked.policy_input, verdict),
            rules=list(verdict.rules),
            reason=verdict.reason,
            requested_at=tx.now,
            expires_at=tx.now + tx.settings.approvals.expires,
            is_recorded=record is Record.FULL if call.kind == CHECKED_TEXT else record is not Record.NONE,
            likeness=self._likeness_of(call),
            policy=verdict.policy or tx.policy.source,
            revision=verdict.revision,
            baseline_rules=list(verdict.baseline_rules),
        )

    def _likeness_of(self, call: Call) -> Json:
        return likeness_of(call, all(each.knows(call) for each in self._tx.policy.members))

    @cached_property
    def _standing(self) -> list[Approval]:
        return self._tx.repo.standing_approvals(self._run.id)

    @cached_property
    def _left_open(self) -> defaultdict[tuple[str, str], list[Approval]]:
        """Those of other turns that no agent is still waiting on, by call, and decided ones before pending ones."""
        found: defaultdict[tuple[str, str], list[Approval]] = defaultdict(list)
        unattended = self._tx.repo.unattended_approvals(self._run.session)
        for each in sorted(unattended, key=lambda each: each.state is ApprovalState.PENDING):
            if each.is_open(self._tx.now) and (each.run, each.turn) != (self._run.id, self._turn.number):
                found[each.digest, each.namespace].append(each)
        return found


def may_ask_in_chat(tx: Transaction, verdict: Verdict) -> bool:
    """A question of the baseline's needs its leave, besides that of the key's own policy."""
    return tx.settings.approvals.in_chat and tx.policy.behind(verdict).settings.approvals.in_chat


def close_approval(tx: Transaction, approval: Approval, lapsed_as: ApprovalState | None = None) -> None:
    """Its decision has been used or, with `lapsed_as`, never will be."""
    if approval.closed_at is not None:
        return
    approval.closed_at = tx.now
    if lapsed_as:
        approval.lapse(tx.repo.run(approval.run), lapsed_as, tx.now)
    if not approval.is_recorded:
        approval.shown = {}
        if not approval.is_standing:
            approval.likeness = {}
    tx.repo.save_approval(approval)


def withdraw_unused(tx: Transaction, turn: Turn) -> None:
    """The reply is settled. What was approved as part of a batch must not go through later without the rest."""
    for approval in tx.repo.approvals_of_turn(turn.run, turn.number):
        close_approval(tx, approval, None if approval.is_standing else ApprovalState.CANCELLED)
