"""Which run and thread a request belongs to, once its session is known. docs/runs.md has this as a table."""

from dataclasses import dataclass

from checkrein.core.conversation import Caller, Result, Round
from checkrein.core.text import digest, printable
from checkrein.runs.marks import plain_id
from checkrein.runs.model import ReleasedCall, Run, Turn
from checkrein.runs.states import StopReason


@dataclass(frozen=True)
class Parent:
    """The turn whose reply a request quotes."""

    run: Run
    turn: Turn
    calls: list[ReleasedCall]  # Empty unless it is the reply that the request responds to.


def words_of(newest: Round) -> str:
    return digest(*map(str.strip, newest.user_text))


def run_to_join(caller: Caller, newest: Round, request: str, parent: Parent | None, latest: Run | None) -> Run | None:
    """For a request that names no run. `latest` is the session's newest run, and None means a new one."""
    if parent and _carries_on(parent, newest):
        return parent.run
    if latest is None or latest.is_open:
        return latest
    if request in latest.refused:
        return latest
    # Nothing but a person's next message gets past a stop. A denial, though, is only its own thread's business.
    from_a_person = bool(newest.user_text or newest.attachments) and not caller.is_subagent
    if latest.refusal and latest.stop_reason is not StopReason.DENIED and not from_a_person:
        return latest
    return None


def _carries_on(parent: Parent, newest: Round) -> bool:
    if not (parent.calls and newest.results):
        return False
    if parent.run.stop_reason is StopReason.DENIED and parent.turn.thread != parent.run.main_thread:
        return False
    # Text that rides along with results is the client's. Text that is added to them afterwards is a person's.
    return not newest.user_text or parent.turn.answered_with in (None, words_of(newest))


def enter_thread(run: Run, caller: Caller, parent: Parent | None) -> int:
    """The thread of the turn that `run` has just counted, which becomes the main one if it has that claim."""
    thread = parent.turn.thread if parent and parent.run is run else run.turns
    if not (caller.is_side_request or caller.is_subagent):
        # A fresh history is a sub-agent if the main thread is waiting, and otherwise replaces it, as in a compaction.
        takes_over = thread == run.turns and not run.main_is_busy
        if run.main_thread is None or takes_over or caller.is_subagent is False:
            run.main_thread = thread
    if thread == run.main_thread:
        run.main_is_busy = True
    return thread


def pair_results(calls: list[ReleasedCall], results: list[Result]) -> list[ReleasedCall | None]:
    """The call that each result answers: by id, and where clients drop or invent ids, by name and order."""
    unpaired = list(calls)

    def take(matches: list[ReleasedCall]) -> ReleasedCall | None:
        if not matches:
            return None
        unpaired.remove(matches[0])
        return matches[0]

    by_id = [
        take([call for call in unpaired if call.call_id and plain_id(call.call_id) == plain_id(result.call_id)])
        for result in results
    ]
    return [
        call or take([call for call in unpaired if printable(result.tool) in ("", call.tool)])
        for call, result in zip(by_id, results, strict=True)
    ]
