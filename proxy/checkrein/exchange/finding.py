"""Finding a request's session and run in the store."""

from checkrein.core.text import printable
from checkrein.exchange.endings import end_if_idle
from checkrein.exchange.parties import Arrival
from checkrein.runs.joining import Parent, run_to_join
from checkrein.runs.model import Run, new_id
from checkrein.store.ledger import Ledger, MarkRow

RETRY_WINDOW = 120.0


def find_run(ledger: Ledger, arrival: Arrival, idle: float, now: float) -> tuple[Run, Parent | None]:
    """The request's run, which may be new or stopped, and the turn that the request follows."""
    caller, prompt = arrival.caller, arrival.request.prompt
    run = _named_run(ledger, caller.run_name, idle, now) if caller.run_name else None
    conversation = caller.session_name or ("" if caller.run_name else caller.client_session)
    session = run.session if run else conversation or (caller.run_name and f"run:{caller.run_name}")

    parent = _quoted_turn(ledger, arrival, session, run)
    if not session:
        origin = parent.run if parent else _run_being_retried(ledger, arrival, now)
        session, conversation = (origin.session, origin.conversation) if origin else (new_id("ses", now), "")
    elif parent and parent.run.session != session:
        ledger.inherit_edits(session, parent.run.session)

    if not caller.run_name:
        if latest := ledger.latest_run(session):
            end_if_idle(ledger, latest, idle, now)
        own_parent = parent if parent and parent.run.session == session else None
        run = run_to_join(caller, prompt.newest, arrival.marks.request, own_parent, latest)

    if run is None:
        name, model = caller.run_name or None, printable(prompt.model)
        run = Run.start(session, now, name=name, conversation=conversation, agent=caller.agent_name, model=model)
    elif not run.is_open and not run.refusal:
        run.resume(now)
    run.updated_at = now
    return ledger.changing(run), parent


def _named_run(ledger: Ledger, name: str, idle: float, now: float) -> Run | None:
    run = ledger.latest_run_named(name)
    if run is None:
        return ledger.run(name)  # The id from an earlier reply's header does as well as a name.
    end_if_idle(ledger, run, idle, now)
    return run if run.is_open or (run.refusal and not run.is_idle(now, idle)) else None


def _quoted_turn(ledger: Ledger, arrival: Arrival, session: str, run: Run | None) -> Parent | None:
    marks = arrival.marks
    continued = marks.continued()
    for mark, is_latest in [(continued, True)] if continued else marks.quoted():
        own = ledger.find_mark(mark, session=session, run=run.id if run else None)
        # A history can move to another name, and its edits must move with it.
        if row := own or (ledger.find_mark(mark) if session else None):
            if own and is_latest:
                ledger.claim(row)
            turn = ledger.turn(row.run, row.turn)
            return Parent(_run_of(ledger, row), turn, ledger.calls_of_turn(turn) if is_latest else [])
    return None


def _run_being_retried(ledger: Ledger, arrival: Arrival, now: float) -> Run | None:
    """An opening request quotes nothing. It is a retry only if one just like it has met a provider's failure."""
    row = ledger.find_mark(arrival.marks.request)
    if row is None or not row.unclaimed or now - row.at > RETRY_WINDOW:
        return None
    ledger.claim(row)
    return _run_of(ledger, row)


def _run_of(ledger: Ledger, row: MarkRow) -> Run:
    run = ledger.run(row.run)
    assert run is not None
    return run
