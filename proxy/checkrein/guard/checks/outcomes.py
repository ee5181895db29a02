"""Recording what the judges said, and making verdicts of it."""

from collections.abc import Iterable, Mapping
from enum import StrEnum, auto
from urllib.parse import urlsplit

from checkrein.core.calls import Effect, Verdict
from checkrein.core.events import EventType
from checkrein.guard.checks.judges import CheckAnswer, CheckQuestion
from checkrein.guard.side_requests import charge_side_requests
from checkrein.guard.transactions import Transaction
from checkrein.policy.checks import strictest
from checkrein.runs.model import Run


class CheckOutcome(StrEnum):
    PASSED = auto()
    FIRED = auto()
    FAILED = auto()  # It counts as fired.

    @classmethod
    def of(cls, fired: bool, failure: str = "") -> "CheckOutcome":
        if failure:
            return cls.FAILED
        return cls.FIRED if fired else cls.PASSED


Outcomes = Mapping[str, CheckOutcome]  # By the question's key.


def outcomes_of(answers: Iterable[CheckAnswer]) -> dict[str, CheckOutcome]:
    return {each.question.key: CheckOutcome.of(each.fired, each.failure) for each in answers}


def stored_outcomes(tx: Transaction, session: str, questions: Iterable[CheckQuestion]) -> dict[str, CheckOutcome]:
    stored = tx.repo.check_answers(session, (each.key for each in questions))
    return {key: CheckOutcome.of(fired) for key, fired in stored.items()}


def record_answer(tx: Transaction, run: Run, answer: CheckAnswer, user: str | None = None, **place: int) -> None:
    """A failure is not kept as the answer, so that the same text can pass once the judge is back."""
    active, text = answer.question.check, answer.question.text
    check = active.written
    if not answer.failure:
        tx.repo.save_check_answer(run.session, answer.question.key, answer.fired)
    judge = {"host": urlsplit(check.url).hostname} if check.url else {"model": _model_asked(answer)}
    run.record(
        EventType.CHECK_COMPLETED,
        tx.now,
        {"text": answer.sent},
        **place,
        check=active.id,
        of=check.of,
        tool=text.tool,
        outcome=CheckOutcome.of(answer.fired, answer.failure),
        failure=answer.failure,
        effect=active.effect,
        labels=list(active.labels),
        enforced=active.enforced,
        requests=len(answer.uses),
        started_at=answer.started_at,
        ended_at=answer.ended_at,
        **judge,
        **charge_side_requests(tx, run, answer.uses, user),
    )


def _model_asked(answer: CheckAnswer) -> str:
    """A litellm upstream has one model, whatever the check calls it."""
    written = (answer.question.check.written.model or "").partition("/")[2]
    return next((each.asked_model for each in answer.uses if each.asked_model), written)


def verdict_on(questions: Iterable[CheckQuestion], outcomes: Outcomes, revision: str) -> Verdict:
    """For the questions about one text. One that was never asked counts as failed."""
    verdicts = [
        each.check.verdict(revision, has_failed=outcome is CheckOutcome.FAILED)
        for each in questions
        if (outcome := outcomes.get(each.key, CheckOutcome.FAILED)) is not CheckOutcome.PASSED
    ]
    return strictest(Verdict(Effect.ALLOW, (), "", revision), *verdicts)
