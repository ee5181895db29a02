"""The policy's `checks` of a reply: of each of its calls, and of its answer."""

from collections.abc import Sequence

from checkrein.core.calls import Call, Source, Verdict
from checkrein.core.text import digest
from checkrein.core.text_formats import COMPUTED
from checkrein.guard.checks.judges import CheckAnswer, CheckedText, CheckQuestion
from checkrein.guard.checks.outcomes import CheckOutcome, outcomes_of, record_answer, stored_outcomes, verdict_on
from checkrein.guard.proposals import Proposal
from checkrein.guard.side_requests import SideRequests
from checkrein.guard.transactions import Transaction
from checkrein.policy.check_schema import Of
from checkrein.policy.checks import strictest
from checkrein.policy.decider import Policy
from checkrein.policy.inputs import PolicyInput


class ReplyQuestions:
    """Making one reads each call's script, if it has one, so it is work for a thread."""

    def __init__(self, policy: Policy, proposal: Proposal) -> None:
        self._policy, self._proposal = policy, proposal
        self._of_calls = {(call.namespace, call.digest): self._about_call(call) for call in proposal.readings}
        self._of_answer: list[CheckQuestion] = []
        if proposal.answer and proposal.answer.strip():
            text = CheckedText(Of.ANSWER, proposal.answer)
            self._of_answer = [CheckQuestion(check, text) for check in policy.checks_of(Of.ANSWER)]
        self.outcomes: dict[str, CheckOutcome] = {}

    @staticmethod
    def may_apply(policy: Policy, proposal: Proposal) -> bool:
        has_calls = any(call.source is not Source.SANDBOX for call in proposal.readings)
        return bool((has_calls and policy.checks_of(Of.CALL)) or (proposal.answer and policy.checks_of(Of.ANSWER)))

    def unanswered(self, tx: Transaction, side_requests: SideRequests | None) -> list[CheckQuestion]:
        """Note what the store knows, and return what is left to ask. A stopped run asks nothing more."""
        proposal, run = self._proposal, tx.repo.run(self._proposal.run.id)
        if not (proposal.hold or run.is_main_turn(proposal.turn, proposal.caller)):
            self._of_answer = []
        questions = [each for some in (*self._of_calls.values(), self._of_answer) for each in some]
        failed = tx.repo.check_answers(run.session, map(self._failure_key, questions))
        self.outcomes = stored_outcomes(tx, run.session, questions)
        self.outcomes |= {each.key: CheckOutcome.FAILED for each in questions if self._failure_key(each) in failed}
        if COMPUTED.search(proposal.answer or ""):  # Code works it out later, so there is nothing to show a judge.
            self.outcomes |= {each.key: CheckOutcome.FAILED for each in self._of_answer}
        if run.refusal:
            return []
        return [each.vetted(tx, run, side_requests) for each in questions if each.key not in self.outcomes]

    def record(self, tx: Transaction, answers: Sequence[CheckAnswer]) -> None:
        run, turn = tx.repo.run(self._proposal.run.id), self._proposal.turn
        for answer in answers:
            record_answer(tx, run, answer, turn.end_user, turn=turn.number, thread=turn.thread)
            if answer.failure:
                tx.repo.save_check_answer(run.session, self._failure_key(answer.question), True)
        self.outcomes |= outcomes_of(answers)

    def with_verdict_on(self, call: Call, of_the_rules: Verdict) -> Verdict:
        questions = self._of_calls[call.namespace, call.digest]
        return strictest(of_the_rules, verdict_on(questions, self.outcomes, self._policy.revision))

    def verdict_on_answer(self) -> Verdict:
        return verdict_on(self._of_answer, self.outcomes, self._policy.revision)

    def _about_call(self, call: Call) -> list[CheckQuestion]:
        if call.fault or not (checks := self._policy.checks_of(Of.CALL)):
            return []
        text, tools = CheckedText(Of.CALL, call.args, str(call.tool)), self._policy.tools_in(PolicyInput(call))
        return [CheckQuestion(check, text) for check in checks if check.covers(tools)]

    def _failure_key(self, question: CheckQuestion) -> str:
        """A failure stands for this reply, however often it is decided again while it waits for a person."""
        return digest(question.key, self._proposal.run.id, str(self._proposal.turn.number))
