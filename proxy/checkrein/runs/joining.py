"""Which run and thread a request belongs to, once its session is known. docs/reference/runs.md has this as a table."""

from collections import defaultdict
from dataclasses import dataclass

from checkrein.core.conversation import Result, Round
from checkrein.core.text import digest, printable
from checkrein.runs.correlation import plain_id
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason
from checkrein.runs.turns import CallState, ReleasedCall, Turn


@dataclass(frozen=True)
class Parent:
    """The turn whose reply a request quotes."""

    run: Run
    turn: Turn
    is_latest: bool  # It is the reply that the request responds to. If not, the two lists are empty.
    calls: list[ReleasedCall]
    results: list[Result]
    replies_since: int


def results_for(calls: list[ReleasedCall], rounds: list[Round], replies_since: int) -> list[Result] | None:
    """The results that respond to a quoted reply, or None if the conversation has moved past it."""
    # Some agents list parallel calls as call, result, call, result, which reads as several rounds.
    trailing = rounds[-len(calls) :] if 1 < len(calls) < len(rounds) else []
    if trailing and all(len(each.results) == 1 for each in trailing):
        results = [each.results[0] for each in trailing]
        same_ids = [plain_id(each.call_id) for each in results] == [plain_id(each.call_id) for each in calls]
        if replies_since == len(calls) - 1 or (same_ids and not replies_since and calls[0].call_id):
            return results
    if not replies_since:
        return rounds[-1].results
    # A text agent may put words of its own in the model's mouth, such as a plan, after results that are still new.
    first, *later = rounds[-1 - replies_since :]
    is_unanswered = any(call.state is not CallState.ANSWERED for call in calls)
    is_new = is_unanswered and _has_text_results(first) and not any(each.results for each in later)
    return first.results if is_new else None


def is_fork(parent: Parent, newest: Round) -> bool:
    """Whether the request follows an answer that has already been followed by other words."""
    return parent.is_latest and not parent.calls and parent.turn.answered_with not in (None, user_text_digest(newest))


def user_text_digest(newest: Round) -> str:
    return digest(*map(str.strip, newest.user_text))


def run_to_join(
    newest: Round, parent: Parent | None, latest: Run | None, *, is_recent: bool, was_refused: bool, is_background: bool
) -> Run | None:
    """The run for a request that names none, or None to start a new one. `latest` is the session's newest run.

    A background request is a sub-agent's, or the client's own word that something it started has ended.
    """
    if parent and _continues_parent_run(parent, newest):
        return parent.run
    if latest is None or latest.is_open:
        return latest
    if was_refused:
        return latest
    if is_background and is_recent and latest.can_resume:  # It has outlasted the answer of the thread that began it.
        return latest
    # Nothing but a person's next message gets past a stop. A denial, though, is only its own thread's business.
    from_a_person = bool(newest.user_text or newest.attachments) and not is_background
    if latest.refusal and latest.stop_reason is not StopReason.DENIED and not from_a_person:
        return latest
    return None


def _continues_parent_run(parent: Parent, newest: Round) -> bool:
    # A text agent also answers a reply that called nothing, as when it finds no code in it.
    if not ((parent.calls and newest.results) or (_has_text_results(newest) and not newest.user_text)):
        return False
    run = parent.run
    if not run.can_be_joined:
        return False
    if run.stop_reason is StopReason.DENIED and parent.turn.thread != run.main_thread:
        return False
    # Text that rides along with results is the client's. Text that is added to them afterwards is a person's.
    return not newest.user_text or parent.turn.answered_with in (None, user_text_digest(newest))


def _has_text_results(said: Round) -> bool:
    return any(result.stretches for result in said.results)


def pair_results(calls: list[ReleasedCall], results: list[Result]) -> list[ReleasedCall | None]:
    """The call that each result answers: by id, and where clients drop or invent ids, by name and order."""
    paired: set[int] = set()

    def take(positions: list[int]) -> ReleasedCall | None:
        while positions:
            if (position := positions.pop()) not in paired:
                paired.add(position)
                return calls[position]
        return None

    # The earliest call is last in each list. A result that names no tool can answer any call.
    by_id: defaultdict[str, list[int]] = defaultdict(list)
    by_tool: defaultdict[str, list[int]] = defaultdict(list)
    for position, call in reversed(list(enumerate(calls))):
        if call.call_id:
            by_id[plain_id(call.call_id)].append(position)
        by_tool[call.tool].append(position)
        by_tool[""].append(position)
    named = [take(by_id[plain_id(result.call_id)]) for result in results]
    return [
        call or take(by_tool["" if result.stretches else printable(result.tool)])
        for call, result in zip(named, results, strict=True)
    ]
