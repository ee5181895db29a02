"""The policy's `checks` of what a request brings: its user's messages and its tools' results.

A judge is never asked inside a transaction. Admission works out what has no answer yet and rolls back, the judges are
asked, and the request is admitted again with their answers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from checkrein.core.calls import Effect, Verdict
from checkrein.core.events import EventType
from checkrein.core.notices import by_rules
from checkrein.core.policy_keys import OnTimeout
from checkrein.core.text import printable
from checkrein.gateway.context import RequestContext
from checkrein.gateway.new_texts import NewText
from checkrein.gateway.typed.refusals import keep_out
from checkrein.guard.approvals.texts import Reviewed, review_incoming
from checkrein.guard.checks.judges import CheckAnswer, CheckQuestion
from checkrein.guard.checks.outcomes import Outcomes, outcomes_of, record_answer, stored_outcomes, verdict_on
from checkrein.guard.decisions import Wait
from checkrein.guard.labels import label_session
from checkrein.guard.limits.loops import LoopState
from checkrein.guard.limits.violations import CHECKS, LimitViolation
from checkrein.guard.transactions import Transaction
from checkrein.guard.turn_start import Objection, is_sure_to_stop
from checkrein.policy.check_schema import Of
from checkrein.runs.approvals import NO_TURN, Hold
from checkrein.runs.edits import Edit, LocatedResult
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason

UNAPPROVED = "approvals.wait"  # The limit behind a refusal that an approval will lift.


class UnansweredError(Exception):
    """Raised inside admission, to roll it back."""

    def __init__(self, questions: Sequence[CheckQuestion]) -> None:
        self.questions = questions


@dataclass(frozen=True)
class ScreeningState:
    """What one request has learnt in its earlier tries at admission."""

    outcomes: Outcomes = field(default_factory=dict)
    unrecorded: Sequence[CheckAnswer] = ()
    hold: Hold | None = None  # Once it waits for a person. It is not stored, since there is no reply to keep.

    def with_answers(self, answers: Sequence[CheckAnswer]) -> "ScreeningState":
        return replace(
            self, outcomes={**self.outcomes, **outcomes_of(answers)}, unrecorded=[*self.unrecorded, *answers]
        )


class Screening:
    def __init__(self, tx: Transaction, run: Run, context: RequestContext, state: ScreeningState) -> None:
        self._tx, self._run, self._caller, self._state = tx, run, context.caller, state
        self._side_requests = context.guard.side_requests

    def screen(self, texts: Sequence[NewText], loops: LoopState) -> list[Objection] | Wait:
        """Raises UnansweredError."""
        tx, run = self._tx, self._run
        for answer in self._state.unrecorded:
            record_answer(tx, run, answer)
        if not texts or is_sure_to_stop(tx, run, loops):
            return []
        outcomes = self._outcomes([question for each in texts for question in each.questions])
        judged = [(each, verdict_on(each.questions, outcomes, tx.policy.revision)) for each in texts]
        for each, verdict in judged:
            label_session(tx, run, verdict.labels, of=each.text.of)
        judged = [(each, verdict) for each, verdict in judged if not each.is_signed]
        # Nobody is asked about a request that is refused anyway.
        if not any(verdict.denies and each.is_newest_message for each, verdict in judged):
            reviews = [(each, self._review(each, verdict)) for each, verdict in judged]
            if any(review.may_be_decided for _, review in reviews) and (wait := self._wait()):
                return wait
            judged = [(each, review.verdict) for each, review in reviews]
        # The newest message comes first, so that its objection is the one that the agent hears.
        return [objection for each in judged if (objection := self._follow(*each))]

    def _outcomes(self, questions: list[CheckQuestion]) -> Outcomes:
        outcomes = {**stored_outcomes(self._tx, self._run.session, questions), **self._state.outcomes}
        if unanswered := [each for each in questions if each.key not in outcomes]:
            raise UnansweredError([each.vetted(self._tx, self._run, self._side_requests) for each in unanswered])
        return outcomes

    def _review(self, new: NewText, verdict: Verdict) -> Reviewed:
        return review_incoming(self._tx, self._run, new.text, verdict) if verdict.asks else Reviewed(verdict)

    def _wait(self) -> Wait | None:
        """None if there is no time left to wait."""
        tx, settings = self._tx, self._tx.settings.approvals
        deadline, expires_at = tx.now + min(settings.wait, settings.expires), tx.now + settings.expires
        hold = self._state.hold or Hold(self._run.id, NO_TURN, 0, deadline, expires_at)
        return Wait(hold, notice="") if tx.now < hold.deadline else None

    def _follow(self, new: NewText, verdict: Verdict) -> Objection | None:
        if verdict.effect is Effect.ALLOW:
            return None
        if new.place is None:
            if verdict.enforced:
                keep_out(self._tx, self._caller, new.parts)
            return self._objection(Of.MESSAGE, verdict) if new.is_newest_message else None
        if verdict.denies or (verdict.asks and self._tx.settings.approvals.on_timeout is OnTimeout.STEER):
            self._withhold(new.place, new.text.tool, verdict)
        elif verdict.asks:
            return self._objection(Of.RESULT, verdict)
        return None

    def _withhold(self, place: LocatedResult, tool: str, verdict: Verdict) -> None:
        tx, run = self._tx, self._run
        why = "It was denied" if verdict.denies else "Nobody gave the approval that is asked for"
        notice = f"[checkrein] The tool ran, but its result is withheld. {why} {by_rules(verdict)}"
        earlier = self._recorded_edits.get(place.key, Edit()).withheld
        tx.repo.save_edit(run.session, place.key, place.fingerprint, Edit(withheld=earlier or notice))
        if not earlier:
            details = {"tool": tool, "call_id": printable(place.result.call_id), "rules": list(verdict.rules)}
            details |= tx.policy.behind(verdict).origin
            run.record(EventType.OUTPUT_WITHHELD, tx.now, None, **details, reason=verdict.reason)

    @cached_property
    def _recorded_edits(self) -> dict[str, Edit]:
        return self._tx.repo.edits(self._run.session)[0]

    def _objection(self, of: Of, verdict: Verdict) -> Objection:
        if verdict.effect is Effect.DENY:
            limit, message = f"{CHECKS}{verdict.rules[0]}", f"The {of} was refused {by_rules(verdict)}"
        else:
            limit, message = UNAPPROVED, f"The {of} needs a person's approval {by_rules(verdict)}"
            message += " Once a person approves, the same request will go through."
        violation = LimitViolation(StopReason.DENIED, limit, message, {"rules": list(verdict.rules)})
        return Objection(violation.of(self._tx.policy.behind(verdict)), verdict.enforced)
