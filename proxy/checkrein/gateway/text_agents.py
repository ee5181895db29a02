"""What the store has to know about a text agent, and about one whose calls we cannot read."""

from checkrein.core.conversation import Reply
from checkrein.gateway.context import RequestContext
from checkrein.guard.transactions import Transaction
from checkrein.runs.correlation import correlation_id_of_reply
from checkrein.runs.model import Run
from checkrein.store.sessions import SessionNote


def recall_text_protocol(tx: Transaction, context: RequestContext) -> None:
    """For a request that continues a stored reply, and so need not repeat its prompt or quote its call."""
    request = context.request
    if request.prompt.tool_count or tx.settings.text_calls.is_off:
        return
    row = tx.repo.find_correlation(correlation_id_of_reply(request.prompt.continues, context.caller.key))
    if row and (saved := tx.repo.note(row.session, SessionNote.TEXT_PROTOCOL)):
        calls = tx.repo.calls_of_turn(tx.repo.turn(row.run, row.turn))
        if not any(call.call_id for call in calls):  # Another thread of the session may make native calls.
            request.use_text_protocol(saved, follows_a_call=bool(calls))


def note_text_reply(tx: Transaction, run: Run, context: RequestContext, reply: Reply, turn: int) -> None:
    """Call this once the reply has been checked as an answer, and before its run could end with it."""
    request = context.request
    if request.text_protocol:
        if reply.resumable:
            tx.repo.set_note(run.session, SessionNote.TEXT_PROTOCOL, request.saved_text_protocol)
    elif reason := request.unread_action(reply):
        run.mark_unguarded(tx.now, reason)
        reply.unfinished = True  # The run stays open for the result, so that its limits hold.
        tx.repo.add_correlation_ids(context.correlation.of_reply_in_a_message(reply), run, turn, tx.now)
