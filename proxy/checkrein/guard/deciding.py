"""From the verdicts on a proposal's calls to one decision, inside the transaction that stores it."""

from checkrein.core import notices
from checkrein.core.calls import Call, Effect, Feedback, Verdict
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.policy_keys import OnTimeout
from checkrein.guard.approvals.asking import TurnApprovals, close_approval, may_ask_in_chat, withdraw_unused
from checkrein.guard.approvals.holds import close_hold, open_hold
from checkrein.guard.call_records import CallRecord
from checkrein.guard.checks.running import Checked
from checkrein.guard.decisions import Ask, Decision, Deny, Release, Retry, RetryCause, Stop, Undecided, Wait
from checkrein.guard.limits import budgets, loops
from checkrein.guard.proposals import Proposal
from checkrein.guard.report_mode import enforce
from checkrein.guard.transactions import Transaction
from checkrein.policy.decider import OWN_TEXT_RULE
from checkrein.policy.schema import OnDeny
from checkrein.runs.approvals import ApprovalState, Hold
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason

# A model that asks for nothing but what needs a person has nothing left to carry on with.
MOST_UNANSWERED_IN_A_ROW = 5
LONGEST_QUESTION = 10_000  # A longer one waits for the console, since it is never shown in part.


def decide_on_calls(tx: Transaction, checked: Checked, must_stop: bool = False) -> Decision:
    """With `must_stop`, the run has been stopped for some other reason, and the calls are only recorded."""
    proposal = checked.proposal
    if proposal.hold:
        refuse_if_collected(tx, proposal.hold)
    run = tx.repo.run(proposal.run.id)
    return _Decider(tx, run, checked).decide(must_stop)


def refuse_if_collected(tx: Transaction, hold: Hold) -> None:
    if not tx.repo.find_hold(hold.run, hold.turn):
        raise ProxyError(Cause.STOPPED, "The held reply was collected by another request.")


def may_retry(tx: Transaction, run: Run, proposal: Proposal, cause: RetryCause = RetryCause.DENIED) -> bool:
    retries, most = proposal.retries, tx.settings.steering
    match cause:
        case RetryCause.SIMULATED:
            has_tries = retries.after_simulations < most.simulations
        case RetryCause.UNAPPROVED:
            has_tries = retries.after_questions < MOST_UNANSWERED_IN_A_ROW
        case RetryCause.DENIED | RetryCause.ANSWER_REJECTED:
            has_tries = retries.after_denials < most.retries
    return retries.possible and has_tries and not run.refusal


class _Decider:
    def __init__(self, tx: Transaction, run: Run, checked: Checked) -> None:
        self._tx, self._run, self._proposal, self._failure = tx, run, checked.proposal, checked.failure
        self._turn, self._hold = checked.proposal.turn, checked.proposal.hold
        self._approvals, self._saved = TurnApprovals(tx, run, self._turn), checked.saved
        self._first_seq = self._hold.first_seq if self._hold else run.seq + 1
        self._records = []
        for position, each in enumerate(checked.readings):
            is_alternative = position >= len(self._proposal.calls)
            verdict = self._as_it_applies(each.verdict, position, is_alternative)
            if not is_alternative or verdict.effect is not Effect.ALLOW or verdict.labels:
                self._records.append(CallRecord(tx, run, self._turn, position, each, verdict, is_alternative))
        self._own = [each for each in self._records if not each.is_alternative]

    def decide(self, must_stop: bool) -> Decision:
        if not self._records:
            return Stop.of(self._run) if must_stop else Release()
        for each in self._records:
            if not self._hold:
                each.record_proposal()
            if not self._hold or each.verdict.denies:
                each.record_verdict()
        decision = self._choose(must_stop)
        self._carry_out(decision)
        return decision

    # In order: a stopped run releases nothing. One denial withholds every call, and so does one simulation. Then the
    # limits are checked, so that nobody is asked about a call that could not be released. A person comes last.
    def _choose(self, must_stop: bool) -> Decision:
        run = self._run
        # A turn that was admitted in time may finish after another has used up the budget. One that waited may not.
        has_ended = bool(self._hold) and not (run.is_open or run.can_resume)
        if must_stop or has_ended or run.stop_reason is StopReason.CANCELLED:
            return Stop.of(run)
        if denials := {each.verdict.rules for each in self._records if each.verdict.denies}:
            if self._failure and denials == {(self._failure.rule,)}:
                return Undecided(self._failure.message)
            return self._deny()
        if any(each.verdict.simulates for each in self._records):
            return Retry(RetryCause.SIMULATED, self._feedback())
        if self._breaks_a_limit():
            return Stop.of(run)
        return self._ask_a_person() or Release([each.call for each in self._own])

    def _as_it_applies(self, verdict: Verdict, position: int, is_alternative: bool) -> Verdict:
        """Some verdicts cannot be followed for this proposal, and then a stricter one is."""
        if self._hold and verdict.lets_through and (asked := self._approvals.by_position.get(position)):
            # A pending call still needs approval, even if the policy now allows it.
            verdict = verdict._replace(effect=Effect.ASK, rules=tuple(asked.rules), reason=asked.reason, enforced=True)
            verdict = verdict._replace(
                policy=asked.policy, revision=asked.revision, baseline_rules=tuple(asked.baseline_rules)
            )
        if verdict.simulates and (is_alternative or not self._may_retry(RetryCause.SIMULATED)):
            verdict = verdict._replace(effect=Effect.DENY, reason="It is simulated, which is not possible here.")
        if verdict.asks and not self._proposal.can_wait:
            verdict = verdict._replace(effect=Effect.DENY)
        return verdict

    def _breaks_a_limit(self) -> bool:
        tx, run = self._tx, self._run
        over_budget = budgets.check_calls(tx, run, [each.call.tool for each in self._own])
        if over_budget and enforce(tx, run, over_budget):
            return True
        in_a_loop = loops.check_calls(tx, run, self._turn, [(each.call, each.checked.may_repeat) for each in self._own])
        return in_a_loop is not None and enforce(tx, run, in_a_loop)

    def _ask_a_person(self) -> Decision | None:
        """None once every call that needs an approval has one."""
        tx, asked = self._tx, [each for each in self._records if each.verdict.asks]
        for each in asked:
            each.approval = self._approvals.for_call(each.position, each.checked, each.verdict)
            if each.approval.state is ApprovalState.REJECTED:
                reason = f"A person rejected it. {each.approval.note}".rstrip()
                each.verdict = each.verdict._replace(effect=Effect.DENY, reason=reason)
                close_approval(tx, each.approval)
                each.record_verdict()
                return self._deny()
        awaited = [each for each in asked if each.approval and not each.approval.permits(tx.now)]
        if not awaited:
            return None
        are_open = all(each.approval and each.approval.is_open(tx.now) for each in awaited)
        return (self._hold_for(awaited) if are_open else None) or self._go_on_unanswered(awaited)

    def _hold_for(self, awaited: list[CallRecord]) -> Ask | Wait | None:
        """None if there is no time left to wait."""
        tx, run, settings = self._tx, self._run, self._tx.settings.approvals
        asked, names_rules = [each.as_asked() for each in awaited], not tx.settings.notices.for_unapproved
        may_ask = self._proposal.can_ask_in_chat and self._turn.thread == run.main_thread
        may_ask = may_ask and all(may_ask_in_chat(tx, each.verdict) for each in awaited)
        if may_ask and len(question := notices.chat_question(asked, names_rules)) <= LONGEST_QUESTION:
            tx.repo.move_to_chat(self._keep_holding())
            return Ask(question)
        if self._hold:
            has_time = tx.now < self._hold.deadline
        else:  # Once a question has gone unanswered, nobody is there, and a run that can carry on does so at once.
            has_time = settings.wait > 0 and not (run.is_unattended and self._steers_on_timeout())
        if not has_time:
            return None
        return Wait(self._keep_holding(), notices.waiting_line(asked, names_rules) if settings.notice else "")

    def _keep_holding(self) -> Hold:
        self._resume_if_ended()
        return self._hold or open_hold(self._tx, self._run, self._turn, self._first_seq)

    def _go_on_unanswered(self, awaited: list[CallRecord]) -> Deny | Retry:
        own = [each for each in awaited if not each.is_alternative]
        if not (own and self._steers_on_timeout()):
            notice = self._tx.settings.notices.for_unapproved or notices.unapproved_notice(_judged(awaited))
            return Deny(self._run, notice, _rules_of(awaited), may_be_approved=True)
        unanswered = {each.position: notices.unanswered_result(each.verdict) for each in own}
        feedback = [
            Feedback(each.call, unanswered.get(each.position, notices.not_run_result(False)), is_error=True)
            for each in self._own
        ]
        told = [(each.call, each.verdict._replace(reason="Nobody has approved it yet.")) for each in own]
        return Retry(RetryCause.UNAPPROVED, feedback, denied=told)

    def _steers_on_timeout(self) -> bool:
        return self._tx.settings.approvals.on_timeout is OnTimeout.STEER and self._may_retry(RetryCause.UNAPPROVED)

    def _may_retry(self, cause: RetryCause) -> bool:
        return may_retry(self._tx, self._run, self._proposal, cause)

    def _deny(self) -> Deny | Retry:
        denied = [each for each in self._records if each.verdict.denies]
        # A marker of ours is in the call because we cut or masked a result, so that denial never ends the task.
        steers = self._tx.settings.on_deny is OnDeny.STEER or _rules_of(denied) == [OWN_TEXT_RULE]
        own = [each for each in denied if not each.is_alternative]
        if steers and own and self._may_retry(RetryCause.DENIED):
            return Retry(RetryCause.DENIED, self._feedback(), denied=_judged(own))
        notice = self._tx.settings.notices.denied or notices.denial_notice(_judged(denied))
        return Deny(self._run, notice, _rules_of(denied))

    def _feedback(self) -> list[Feedback]:
        """Simulated calls get their results only if nothing beside them is denied."""
        is_denied = any(each.verdict.denies for each in self._own)
        feedback = []
        for call, verdict in _judged(self._own):
            if verdict.denies:
                feedback.append(Feedback(call, notices.denial_result(verdict), is_error=True))
            elif verdict.simulates and not is_denied:
                feedback.append(Feedback(call, verdict.result, is_error=False))
            else:
                feedback.append(Feedback(call, notices.not_run_result(is_denied), is_error=True))
        return feedback

    def _carry_out(self, decision: Decision) -> None:
        run, keeps_approvals = self._run, False
        match decision:
            case Wait() | Ask():
                return
            case Release():
                if self._saved:
                    self._saved.record(run, self._tx.now, self._turn.number)
                for each in self._records:
                    each.release(self._first_seq)
            case Deny(may_be_approved=True) | Retry(cause=RetryCause.UNAPPROVED):
                keeps_approvals = True
                run.count_unanswered()
                self._withhold("unapproved")
            case Retry(cause=RetryCause.SIMULATED):
                self._withhold(RetryCause.SIMULATED)
            case Deny() | Retry():
                run.count_denial(steered=isinstance(decision, Retry))
                self._withhold("denied")
            case Undecided():
                keeps_approvals = True
                self._withhold("undecided")
            case Stop():
                self._withhold("stopped")
        if not keeps_approvals and (self._hold or any(each.approval for each in self._records)):
            withdraw_unused(self._tx, self._turn)
        if self._hold:
            self._resume_if_ended()
            close_hold(self._tx, run, self._hold)

    def _withhold(self, cause: str) -> None:
        for each in self._records:
            each.withhold(cause)

    def _resume_if_ended(self) -> None:
        """Another thread's answer can end the run while this one waits. The run is then this thread's again."""
        if self._run.can_resume:
            self._run.resume(self._tx.now, main_thread=self._turn.thread)
            self._run.hold_turns([self._turn.number], self._tx.now)


def _judged(records: list[CallRecord]) -> list[tuple[Call, Verdict]]:
    return [(each.call, each.verdict) for each in records]


def _rules_of(records: list[CallRecord]) -> list[str]:
    return list(dict.fromkeys(rule for each in records for rule in each.verdict.rules))
