"""The policy's `checks` of what a request brings: its user's messages and its tools' results.

A judge is never asked inside a transaction. Admission works out what has no answer yet and rolls back, the judges are
asked, and the request is admitted again with their answers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from checkrein.core import jsontext
from checkrein.core.calls import Effect, Verdict
from checkrein.core.conversation import Prompt
from checkrein.core.events import EventType
from checkrein.core.notices import by_rules
from checkrein.core.policy_keys import OnTimeout
from checkrein.core.text import printable
from checkrein.gateway.context import RequestContext
from checkrein.guard.approvals.texts import review_incoming
from checkrein.guard.checks.judges import CheckAnswer, CheckedText, CheckQuestion
from checkrein.guard.checks.outcomes import Outcomes, outcomes_of, record_answer, stored_outcomes, verdict_on
from checkrein.guard.decisions import Wait
from checkrein.guard.labels import label_session
from checkrein.guard.limits.loops import LoopState
from checkrein.guard.limits.violations import CHECKS, LimitViolation
from checkrein.guard.transactions import Transaction
from checkrein.guard.turn_start import Objection, is_sure_to_stop
from checkrein.policy.check_schema import Of
from checkrein.runs.approvals import NO_TURN, Hold
from checkrein.runs.edits import Edit, LocatedResult, locate_results
from checkrein.runs.joining import Parent
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason
from checkrein.runs.turns import ReleasedCall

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


class _Item(NamedTuple):
    questions: list[CheckQuestion]  # All about one text.
    place: LocatedResult | None = None  # For a result.
    parts: Sequence[str] = ()  # For a message.
    is_newest: bool = True  # The model has not replied to it, and no later message follows it.

    @property
    def text(self) -> CheckedText:
        return self.questions[0].text


class Screening:
    def __init__(
        self, tx: Transaction, run: Run, parent: Parent | None, context: RequestContext, state: ScreeningState
    ) -> None:
        self._tx, self._run, self._parent, self._context, self._state = tx, run, parent, context, state
        self._prompt = context.request.prompt
        # What came before the last reply that we know has been through here already.
        self._first_new_round = max(0, len(self._prompt.rounds) - 1 - parent.replies_since) if parent else 0

    def screen(self, calls: Sequence[ReleasedCall | None], loops: LoopState) -> list[Objection] | Wait:
        """`calls` has the call that each new result answers. Raises UnansweredError."""
        tx, run = self._tx, self._run
        for answer in self._state.unrecorded:
            record_answer(tx, run, answer)
        items = [each for each in (*self._messages(), *self._results(calls)) if each.questions]
        if not items or is_sure_to_stop(tx, run, loops):
            return []
        outcomes = self._outcomes([question for each in items for question in each.questions])
        judged = [(each, verdict_on(each.questions, outcomes, tx.policy.revision)) for each in items]
        for item, verdict in judged:
            label_session(tx, run, verdict.labels, of=item.text.of)
        judged = [(item, verdict) for item, verdict in judged if item.is_newest or self._may_edit_the_past]
        # Nobody is asked about a request that is refused anyway.
        if not any(verdict.denies and self._refuses(item) for item, verdict in judged):
            reviews = [review_incoming(tx, run, item.text, v) if v.asks else (v, False) for item, v in judged]
            if any(may_be_decided for _, may_be_decided in reviews) and (wait := self._wait()):
                return wait
            judged = [(item, verdict) for (item, _), (verdict, _) in zip(judged, reviews, strict=True)]
        return [objection for each in judged if (objection := self._follow(*each))]

    @property
    def _may_edit_the_past(self) -> bool:
        """In a history that began elsewhere, signed thinking holds only after exactly what the model has read."""
        return bool(self._parent) or not self._prompt.binds_thinking

    @cached_property
    def _recorded_edits(self) -> dict[str, Edit]:
        return self._tx.repo.edits(self._run.session)[0]

    def _refuses(self, item: _Item) -> bool:
        return item.place is None

    def _messages(self) -> Iterator[_Item]:
        checks = self._tx.policy.checks_of(Of.MESSAGE)
        for parts, is_newest in _messages_in(self._prompt, self._first_new_round) if checks else ():
            text = CheckedText(Of.MESSAGE, "\n".join(parts))
            if text.content.strip():
                yield _Item([CheckQuestion(check, text) for check in checks], parts=parts, is_newest=is_newest)

    def _results(self, calls: Sequence[ReleasedCall | None]) -> Iterator[_Item]:
        prompt, parent = self._prompt, self._parent
        if not ((checks := self._tx.policy.checks_of(Of.RESULT)) and (located := locate_results(prompt))):
            return
        first_fresh = len(located) - len(calls)
        first = min(first_fresh, sum(len(each.results) for each in prompt.rounds[: self._first_new_round]))
        # One result of a text agent answers all the calls in a piece of code.
        sharing = [each.tool_name for each in parent.calls] if parent and prompt.is_text_agent else []
        for at, place in enumerate(located[first:], start=first):
            call, result = calls[at - first_fresh] if at >= first_fresh else None, place.result
            tool = call.tool_name if call else result.tool_name
            documents = [jsontext.dumps(each).decode() for each in result.documents]
            text = CheckedText(Of.RESULT, "\n".join([*result.texts, *documents]), str(tool))
            if text.content.strip():
                questions = [CheckQuestion(check, text) for check in checks if check.covers([tool, *sharing])]
                yield _Item(questions, place, is_newest=at >= first_fresh)

    def _outcomes(self, questions: list[CheckQuestion]) -> Outcomes:
        tx, session = self._tx, self._run.session
        outcomes = {**stored_outcomes(tx, session, questions), **self._state.outcomes}
        if unanswered := [each for each in questions if each.key not in outcomes]:
            raise UnansweredError(unanswered)
        return outcomes

    def _wait(self) -> Wait | None:
        """None if there is no time left to wait."""
        tx, settings = self._tx, self._tx.settings.approvals
        deadline, expires_at = tx.now + min(settings.wait, settings.expires), tx.now + settings.expires
        hold = self._state.hold or Hold(self._run.id, NO_TURN, 0, deadline, expires_at)
        return Wait(hold, notice="") if tx.now < hold.deadline else None

    def _follow(self, item: _Item, verdict: Verdict) -> Objection | None:
        if verdict.effect is Effect.ALLOW or (item.place and not verdict.enforced):
            return None
        goes_on_unanswered = self._tx.settings.approvals.on_timeout is OnTimeout.STEER
        if item.place and (verdict.denies or goes_on_unanswered):
            self._withhold(item.place, item.text.tool, verdict)
            return None
        if verdict.effect is Effect.DENY:
            message = f"The message was refused {by_rules(verdict)}"
        else:
            message = f"The {item.text.of} needs a person's approval {by_rules(verdict)}"
            message += " Once a person approves, the same request will go through."
        limit = UNAPPROVED if verdict.asks else f"{CHECKS}{verdict.rules[0]}"
        return Objection(
            LimitViolation(StopReason.DENIED, limit, message, {"rules": list(verdict.rules)}), verdict.enforced
        )

    def _withhold(self, place: LocatedResult, tool: str, verdict: Verdict) -> None:
        tx, run = self._tx, self._run
        why = "It was denied" if verdict.denies else "Nobody gave the approval that is asked for"
        notice = f"[checkrein] The tool ran, but its result is withheld. {why} {by_rules(verdict)}"
        earlier = self._recorded_edits.get(place.key, Edit()).withheld
        tx.repo.save_edit(run.session, place.key, place.fingerprint, Edit(withheld=earlier or notice))
        if earlier:
            return
        details = {"tool": tool, "call_id": printable(place.result.call_id), "rules": list(verdict.rules)}
        run.record(EventType.OUTPUT_WITHHELD, tx.now, None, **details, reason=verdict.reason)


def _messages_in(prompt: Prompt, first_round: int) -> Iterator[tuple[list[str], bool]]:
    """The newest message whole, and then each earlier text alone, since a round does not say where its messages end."""
    rounds = [each for each in prompt.rounds[first_round:] if each.user_text]
    earlier, newest = [text for each in rounds for text in each.user_text], prompt.newest_message
    if rounds:
        newest = newest if newest and earlier[-len(newest) :] == newest else rounds[-1].user_text
        yield newest, rounds[-1] is prompt.newest
        yield from (([text], False) for text in earlier[: -len(newest)])
