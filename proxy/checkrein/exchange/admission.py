"""The transaction before the provider is called: find the run, record results, check limits, reserve."""

from dataclasses import dataclass, field

from checkrein.core.conversation import CHARS_PER_TOKEN, Result, Withheld
from checkrein.core.errors import RefusalError
from checkrein.core.events import EventType
from checkrein.core.text import printable
from checkrein.exchange.endings import enforce, refuse
from checkrein.exchange.finding import find_run
from checkrein.exchange.parties import Arrival
from checkrein.exchange.results import take_results
from checkrein.policy.decider import Policy
from checkrein.runs.edits import Edit
from checkrein.runs.joining import Parent, enter_thread
from checkrein.runs.limits import check_budget, reservation
from checkrein.runs.model import Run, Turn
from checkrein.runs.states import State
from checkrein.store.ledger import Ledger


@dataclass(frozen=True)
class Admission:
    run_id: str
    turn: Turn | RefusalError  # A refusal is returned and not raised, so that the stop behind it commits.
    edits: list[tuple[Result, Edit]] = field(default_factory=list)
    withheld: list[Withheld] = field(default_factory=list)


def admit(ledger: Ledger, arrival: Arrival, policy: Policy, now: float) -> Admission:
    prompt = arrival.request.prompt
    run, parent = find_run(ledger, arrival, policy.limits.idle, now)
    intake = take_results(ledger, run, parent, prompt, policy, now)

    continued = parent.turn if parent and prompt.continues else None
    estimated_input = _estimate_input(prompt.estimated_tokens, intake.edits, continued)
    for breach in (intake.loop, check_budget(run, policy.limits.run, estimated_input)):
        if breach:
            enforce(ledger, run, breach, policy.enforced, now)
    if run.refusal:
        return Admission(run.id, refuse(run, arrival.marks.request))

    turn = _open_turn(run, arrival, parent, estimated_input, intake.trail, now)
    ledger.save_turn(turn)
    return Admission(run.id, turn, intake.edits, continued.withheld if continued else [])


def _estimate_input(as_sent: int, edits: list[tuple[Result, Edit]], continued: Turn | None) -> int:
    cut_chars = sum(
        max(0, sum(map(len, result.texts)) - edit.max_chars) for result, edit in edits if edit.max_chars is not None
    )
    return as_sent - cut_chars // CHARS_PER_TOKEN + (continued.context_tokens if continued else 0)


def _open_turn(
    run: Run, arrival: Arrival, parent: Parent | None, estimated_input: int, trail: list[str], now: float
) -> Turn:
    prompt, envelope = arrival.request.prompt, arrival.envelope
    reserved = reservation(prompt, estimated_input)
    run.move_to(State.RUNNING)
    run.turns += 1
    run.open_turns += 1
    run.reserved_tokens += reserved
    thread = enter_thread(run, arrival.caller, parent)
    content = {"prompt": prompt.newest.user_text}
    if thread == run.turns:
        content["instructions"] = prompt.instructions
    run.record(
        EventType.TURN_STARTED,
        now,
        content,
        turn=run.turns,
        thread=thread,
        dialect=envelope.dialect.name,
        upstream=envelope.target.name,
        model=printable(prompt.model),
        reserved_tokens=reserved,
    )
    return Turn(run.id, run.turns, thread, now, now, estimated_input, reserved, trail)
