"""Finding a request's session and run in the store."""

from collections.abc import Iterator
from itertools import islice

from checkrein.core.conversation import Caller
from checkrein.gateway.context import RequestContext
from checkrein.guard.labels import label_session
from checkrein.guard.launches.model import set_origin
from checkrein.guard.lifecycle import end_if_idle, end_run
from checkrein.guard.operators import SESSION_CANCELLED, cancel_run
from checkrein.guard.transactions import Transaction
from checkrein.runs.correlation import Quote
from checkrein.runs.joining import Parent, is_fork, results_for, run_to_join
from checkrein.runs.keys import scoped_to_key
from checkrein.runs.model import Run, new_id
from checkrein.runs.states import StopReason
from checkrein.store.switches import cancellation_of
from checkrein.wire.clients import is_notification

RETRY_WINDOW = 120.0
_QUOTES_IN_A_QUERY = 16


def find_run(tx: Transaction, context: RequestContext) -> tuple[Run, Parent | None]:
    """The request's run, which may be new or stopped, and the turn that the request follows."""
    caller, prompt = context.caller, context.request.prompt
    if context.is_retry:
        return same_run(tx, context, tx.repo.run(context.attempts.run))
    run = _named_run(tx, caller) if caller.run_name else None
    conversation = caller.session_name or ("" if caller.run_name else caller.client_session)
    session = (
        run.session
        if run
        else scoped_to_key(caller.key, conversation or (caller.run_name and f"run:{caller.run_name}"))
    )

    parent = _quoted_turn(tx, context, session, run)
    origin = None if session else _origin(tx, context, parent)
    is_new_session = not (session or origin)
    if not session:
        session, conversation = (
            (origin.session, origin.conversation) if origin else (scoped_to_key(caller.key, new_id("ses", tx.now)), "")
        )
    if parent and parent.run.session != session:
        tx.repo.inherit_edits(session, parent.run.session)
        tx.repo.inherit_memory(session, parent.run.session)
    if not (caller.run_name or is_new_session):
        run = _unnamed_run(tx, context, session, parent if parent and parent.run.session == session else None)

    if run and run.team != caller.team:  # Its key has been moved, and a run belongs to one team.
        if run.is_open:
            end_run(tx, run, run.last_outcome or StopReason.ABANDONED)
        run = None

    if run is None:
        after = "" if is_new_session else _latest_id(tx, caller, session)
        run = tx.repo.add_run(Run.start(session, tx.now, caller, prompt.model, conversation, after))
    elif run.can_resume:
        run.resume(tx.now)
    run.touch(tx.now)
    run.act_for(caller.end_user)
    if not run.turns:
        set_origin(tx, run, caller, prompt.model)
    if parent and parent.run.session != session:  # What a history has read goes where the history goes.
        label_session(tx, run, tx.repo.labels(parent.run.session))
    if run.is_open and not is_new_session and tx.repo.is_on(cancellation_of(session)):
        cancel_run(tx, run, "", SESSION_CANCELLED)
    return run, parent


def remember_refusal(tx: Transaction, run: Run, context: RequestContext) -> None:
    """If the request comes again, it is to find the run that refused it and not start a new one."""
    if run.refusal:
        run.remember_refused(_refusal_key(tx, run, context))


def _refusal_key(tx: Transaction, run: Run, context: RequestContext) -> str:
    """A denial stands only while the policy that gave it does."""
    request = context.correlation.request
    revisions = "".join(each.revision for each in tx.policy.members)
    return request + revisions if run.stop_reason is StopReason.DENIED else request


def _latest_id(tx: Transaction, caller: Caller, session: str) -> str:
    """A new run has to sort after this one, or the next request would not find it."""
    latest = tx.repo.latest_run(session), tx.repo.latest_run_named(caller.run_name, key=caller.key)
    return max((run.id for run in latest if run), default="")


def same_run(tx: Transaction, context: RequestContext, run: Run) -> tuple[Run, Parent | None]:
    """For a request that has found its run before."""
    if run.can_resume:
        run.resume(tx.now)
    run.touch(tx.now)
    run.act_for(context.caller.end_user)
    return run, _quoted_turn(tx, context, run.session, None, claims=False)


def _named_run(tx: Transaction, caller: Caller) -> Run | None:
    run = tx.repo.latest_run_named(caller.run_name, scoped_to_key(caller.key, caller.session_name), caller.key)
    if run is None:  # The id from an earlier reply's header does as well as a name.
        run = tx.repo.find_run(caller.run_name)
        return run if run and run.can_be_joined and run.key == caller.key else None
    end_if_idle(tx, run)
    return run if run.is_open or (run.refusal and not run.is_idle(tx.now, tx.settings.limits.idle)) else None


def _unnamed_run(tx: Transaction, context: RequestContext, session: str, parent: Parent | None) -> Run | None:
    caller, latest = context.caller, tx.repo.latest_run(session)
    if latest and caller.is_subagent and latest.main_thread is None and latest.resumed_at is None:
        # A run that only a side request has opened is no way around the stop before it.
        earlier = tx.repo.latest_run(session, before=latest.id)
        latest = earlier if earlier and earlier.refusal else latest
    is_recent = was_refused = False
    if latest:
        end_if_idle(tx, latest)
        is_recent = not latest.is_idle(tx.now, tx.settings.limits.idle)
        was_refused = is_recent and bool(latest.refused) and _refusal_key(tx, latest, context) in latest.refused
    newest = context.request.prompt.newest
    is_background = caller.is_subagent or is_notification(caller, newest)
    return run_to_join(
        newest, parent, latest, is_recent=is_recent, was_refused=was_refused, is_background=is_background
    )


def _quoted_turn(
    tx: Transaction, context: RequestContext, session: str, run: Run | None, claims: bool = True
) -> Parent | None:
    repo = tx.repo
    for quote in _worth_trying(tx, context.correlation.quoted()):
        own = repo.find_correlation(quote.id, session=session, run=run.id if run else None)
        # A history can move to another name, and its edits must move with it.
        if row := own or (repo.find_correlation(quote.id) if session else None):
            turn = repo.turn(row.run, row.turn)
            calls = repo.calls_of_turn(turn)
            results = results_for(calls, context.request.prompt.rounds, quote.replies_since)
            is_latest = results is not None
            if own and is_latest and claims:
                repo.claim(row)
            return Parent(
                repo.run(row.run), turn, is_latest, calls if is_latest else [], results or [], quote.replies_since
            )
    return None


def _worth_trying(tx: Transaction, quotes: Iterator[Quote]) -> Iterator[Quote]:
    """If the newest reply is not ours, the older ones seldom are either, so one query rules out many."""
    for quote in quotes:
        if not quote.replies_since:
            yield quote
            continue
        older = [quote, *islice(quotes, _QUOTES_IN_A_QUERY - 1)]
        known = tx.repo.known_correlation_ids([each.id for each in older])
        yield from (each for each in older if each.id in known)


def _origin(tx: Transaction, context: RequestContext, parent: Parent | None) -> Run | None:
    """A run of the session that a request with no name belongs to."""
    if parent:
        # A request for a summary follows an old answer with words of its own, yet is no other conversation.
        forks = is_fork(parent, context.request.prompt.newest) and not context.caller.is_side_request
        return None if forks and tx.repo.open_runs(parent.run.session) else parent.run
    # An opening request quotes nothing. It is a retry only if one just like it has met a provider's failure.
    row = tx.repo.find_correlation(context.correlation.request)
    if row is None or not row.unclaimed or tx.now - row.at > RETRY_WINDOW:
        return None
    tx.repo.claim(row)
    return tx.repo.run(row.run)
