"""The end of a turn: the decision on the model's reply, and what that means for its run."""

from dataclasses import dataclass

from checkrein.core.conversation import Caller
from checkrein.core.events import EventType
from checkrein.core.notices import repair_request
from checkrein.guard.answers import demand_of_check, follow_checks_of_answer
from checkrein.guard.approvals.asking import withdraw_unused
from checkrein.guard.approvals.holds import close_hold
from checkrein.guard.checks.running import Checked
from checkrein.guard.deciding import decide_on_calls, may_retry, refuse_if_collected
from checkrein.guard.decisions import Ask, Decision, Deny, Release, Retry, RetryCause, Wait
from checkrein.guard.launches.tasks import follow_task
from checkrein.guard.lifecycle import end_run
from checkrein.guard.limits.budgets import accounts_of
from checkrein.guard.limits.provider_errors import check_provider_errors
from checkrein.guard.limits.violations import LimitViolation
from checkrein.guard.memory.texts import keep_reply
from checkrein.guard.report_mode import enforce, is_enforced, report
from checkrein.guard.transactions import Transaction
from checkrein.guard.usage import Outcome, UpstreamResult
from checkrein.policy.schema import OnDeny
from checkrein.runs.approvals import Hold
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason
from checkrein.runs.turns import Turn


@dataclass(frozen=True)
class EndedTurn:
    turn: Turn
    caller: Caller
    result: UpstreamResult
    last_turn_of: str = ""  # The scope of a budget for whose sake the model was told to answer now.


def end_turn(tx: Transaction, ended: EndedTurn, checked: Checked) -> Decision:
    """For a turn that has been charged. It is called again for as long as the decision is to wait."""
    run, turn = tx.repo.run(ended.turn.run), ended.turn
    if not (hold := checked.proposal.hold):
        decision = _decide_on_reply(tx, run, ended, checked)
    elif checked.readings:
        decision = decide_on_calls(tx, checked)
    else:
        decision = _decide_on_held_answer(tx, run, ended, checked, hold)
    if run.is_launched:
        follow_task(tx, run, decision, checked.proposal.answer, run.is_main_turn(turn, ended.caller))
    match decision:
        case Wait():
            pass
        case Ask():
            run.set_thread_busy(turn.thread, False)
        case Retry(cause=cause):
            run.record(EventType.TURN_STEERED, tx.now, None, turn=turn.number, thread=turn.thread, cause=str(cause))
        case _:
            _move_on(tx, run, ended, decision)
    return decision


def _decide_on_reply(tx: Transaction, run: Run, ended: EndedTurn, checked: Checked) -> Decision:
    result = ended.result
    run.touch(tx.now)
    if tx.policy.grounding:
        keep_reply(tx, run, result.reply.text, result.reply.calls)
    if result.will_be_retried or result.outcome is Outcome.REPLIED:
        run.count_provider_reply(failed=result.will_be_retried)
    if result.will_be_retried:
        violation = check_provider_errors(run.provider_errors, tx.policy)
        return _conclude(tx, run, ended, checked, violation)
    return _decide_on_answer(tx, run, ended, checked)


def _decide_on_held_answer(tx: Transaction, run: Run, ended: EndedTurn, checked: Checked, hold: Hold) -> Decision:
    refuse_if_collected(tx, hold)
    decision = _decide_on_answer(tx, run, ended, checked)
    if not isinstance(decision, Wait):
        close_hold(tx, run, hold)
    return decision


def _decide_on_answer(tx: Transaction, run: Run, ended: EndedTurn, checked: Checked) -> Decision:
    """`answer` comes before `checks`, so that nobody is asked about an answer that it rejects."""
    violation = (
        checked.rejected_answer if checked.rejected_answer and run.is_main_turn(ended.turn, ended.caller) else None
    )
    if violation and not is_enforced(tx.policy, violation):
        report(tx, run, violation)
        violation = None
    outcome = violation or follow_checks_of_answer(tx, run, checked)
    if isinstance(outcome, Wait):
        return outcome
    if checked.proposal.hold or (outcome and outcome.is_of_a_check):
        withdraw_unused(tx, ended.turn)
    if outcome and _repairs_answers(tx) and not ended.last_turn_of and may_retry(tx, run, checked.proposal):
        rejecting = tx.policy.members[0 if outcome.is_of_the_baseline else -1]
        demand = demand_of_check(tx, outcome) if outcome.is_of_a_check else rejecting.answer_demand(outcome.limit)
        return Retry(RetryCause.ANSWER_REJECTED, message=repair_request(outcome.details["fault"], demand))
    return _conclude(tx, run, ended, checked, outcome)


def _conclude(
    tx: Transaction, run: Run, ended: EndedTurn, checked: Checked, violation: LimitViolation | None
) -> Decision:
    must_stop = (violation is not None and enforce(tx, run, violation)) or run.stop_reason is StopReason.CANCELLED
    if spent := _last_turn_spent(tx, run, ended):
        enforce(tx, run, spent)
        # The best-effort answer of a last turn is delivered, though its run has failed. Calls are not.
        must_stop |= bool(ended.result.reply.calls and run.refusal)
    return decide_on_calls(tx, checked, must_stop)


def _repairs_answers(tx: Transaction) -> bool:
    repair = tx.policy.in_force.answer.repair
    return tx.policy.in_force.on_deny is OnDeny.STEER if repair is None else repair


def _last_turn_spent(tx: Transaction, run: Run, ended: EndedTurn) -> LimitViolation | None:
    if ended.last_turn_of and ended.result.outcome is Outcome.REPLIED:
        for account in accounts_of(tx, run):
            most = account.budget.turns
            if account.scope == ended.last_turn_of and most is not None and account.spent.turns >= most:
                return account.exhausted("turns", most, account.spent.turns)
    return None


def _move_on(tx: Transaction, run: Run, ended: EndedTurn, decision: Decision) -> None:
    turn, result = ended.turn, ended.result
    run.set_thread_busy(turn.thread, isinstance(decision, Release) and bool(decision.calls))
    if not run.is_open:
        return
    outcome, is_main_turn = _thread_outcome(result, decision), run.is_main_turn(turn, ended.caller)
    if is_main_turn or run.main_thread is None:
        run.set_last_outcome(outcome)
    run.update_state(retrying=result.will_be_retried)
    if run.name or not is_main_turn or result.will_be_retried:
        return
    match outcome, decision:
        case StopReason.DENIED, Deny(may_be_approved=True, rules=rules):
            # Not for good: a person may yet approve, and then the same request must get through.
            end_run(tx, run, StopReason.DENIED, rules=rules, limit="approvals.wait")
        case StopReason.DENIED, Deny(notice=notice, rules=rules):
            end_run(tx, run, StopReason.DENIED, notice, rules=rules)
        case StopReason.FINAL_ANSWER, _:
            end_run(tx, run, StopReason.FINAL_ANSWER)
        case StopReason.PROVIDER_ERROR, _ if run.turns == 1:
            # Later in a run, clients recover from such errors, as by compacting a history that has grown too long.
            end_run(tx, run, StopReason.PROVIDER_ERROR, status=result.status)


def _thread_outcome(result: UpstreamResult, decision: Decision) -> StopReason | None:
    """None if the thread goes on."""
    if result.provider_failed:
        return StopReason.PROVIDER_ERROR
    if isinstance(decision, Deny):
        return StopReason.DENIED
    reply = result.reply
    if result.outcome is Outcome.REPLIED and reply.complete and reply.is_answer:
        return StopReason.FINAL_ANSWER
    return None
