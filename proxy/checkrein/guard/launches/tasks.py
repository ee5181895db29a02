"""Judging a task of `checkrein eval` while its answer is at hand, so that no answer has to be stored."""

import re
from functools import lru_cache

from checkrein.core.conversation import ResultStatus
from checkrein.core.events import EventType
from checkrein.guard.decisions import Decision, Release, Retry, RetryCause
from checkrein.guard.facts import counters_of
from checkrein.guard.transactions import Transaction
from checkrein.policy.conditions import OVER_AN_ANSWER, Condition
from checkrein.runs.model import Run
from checkrein.runs.tasks import Acceptance, TaskAttempt
from checkrein.store.repository import Repository
from checkrein.store.sessions import SessionNote

_MOST_CHARS_TOLD = 1000
_ASKS_ABOUT_CALLS = re.compile(r"\brun\.(called|succeeded)\b")
_ACCEPTANCE = {True: Acceptance.ACCEPTED, False: Acceptance.REJECTED, None: Acceptance.UNDECIDED}


def save_attempt(repo: Repository, session: str, attempt: TaskAttempt) -> None:
    """`session` is the name that `eval` chose, without any key's."""
    repo.set_note(session, SessionNote.TASK, vars(attempt))


def find_attempt(repo: Repository, session: str) -> TaskAttempt | None:
    note = repo.note(session, SessionNote.TASK)
    return TaskAttempt(**note) if note else None


@lru_cache(maxsize=32)
def accept_condition(source: str) -> Condition:
    """Raises ValueError."""
    return Condition(source, OVER_AN_ANSWER)


def follow_task(tx: Transaction, run: Run, decision: Decision, answer: str | None, is_main_turn: bool) -> None:
    """Nobody knows which reply will be the last, so each is judged as if it were. It changes no decision."""
    if not (attempt := find_attempt(tx.repo, run.conversation)):
        return
    match decision:
        case Retry(cause=RetryCause.SIMULATED, feedback=feedback):
            tools = [each.call.tool for each in feedback if not each.is_error]
            attempt.add_simulated(run.id, [spelling for tool in tools for spelling in tool.spellings])
        case Release() if is_main_turn and answer is not None:
            attempt.acceptance = _ACCEPTANCE[_is_met(tx, run, attempt, answer)]
            content = {"answer": tx.policy.masker.mask(answer)[:_MOST_CHARS_TOLD]}
            run.record(EventType.TASK_JUDGED, tx.now, content, acceptance=attempt.acceptance)
        case Release(calls=calls) if is_main_turn:
            # Some agents end on a call. That passes only a task that asks what was called, and needs no answer.
            is_met = bool(calls) and _ASKS_ABOUT_CALLS.search(attempt.accept) and _is_met(tx, run, attempt, None)
            attempt.acceptance = Acceptance.ACCEPTED if is_met else Acceptance.NO_ANSWER
    save_attempt(tx.repo, run.conversation, attempt)


def _is_met(tx: Transaction, run: Run, attempt: TaskAttempt, answer: str | None) -> bool | None:
    results = dict.fromkeys(attempt.simulated.get(run.id, ()), ResultStatus.OK) | tx.repo.latest_statuses(run.id)
    succeeded = [tool for tool, status in results.items() if status in (ResultStatus.OK, ResultStatus.EMPTY)]
    scope = tx.policy.answer_scope(answer, counters_of(run), list(results), succeeded, tx.repo.facts(run.session))
    return accept_condition(attempt.accept).evaluate(scope)
