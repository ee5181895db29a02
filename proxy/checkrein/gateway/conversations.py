"""A conversation at the provider keeps every call, so its next turn has to answer those that were withheld."""

from checkrein.core.conversation import Withheld
from checkrein.gateway.context import RequestContext
from checkrein.guard.transactions import Transaction
from checkrein.runs.background import Conversation
from checkrein.runs.correlation import correlation_id_of_reply
from checkrein.runs.turns import Turn


def conversation_id(context: RequestContext) -> str:
    """The correlation id of the request's conversation. A request quotes it as it would a reply that it continues."""
    return correlation_id_of_reply(context.request.conversation, context.caller.key)


def point_conversation_at(tx: Transaction, context: RequestContext, turn: Turn) -> None:
    """The conversation's next request follows this turn."""
    if not _has_moved_past(tx, context, turn):
        tx.repo.remove_correlation_id(id := conversation_id(context))
        tx.repo.add_correlation_ids([id], tx.repo.run(turn.run), turn.number, tx.now)


def unanswered_in_conversation(tx: Transaction, context: RequestContext) -> list[Withheld]:
    known = tx.repo.conversation(conversation_id(context))
    return known.unanswered if known else []


def note_unanswered(tx: Transaction, context: RequestContext, turn: Turn, calls: list[Withheld]) -> None:
    """The provider has taken the turn's request, which answered the calls that were unanswered before it."""
    of_later_turns = unanswered_in_conversation(tx, context) if _has_moved_past(tx, context, turn) else []
    _save(tx, context, list({call.id: call for call in (*calls, *of_later_turns)}.values()))


def forget_refused_answers(tx: Transaction, context: RequestContext, error_message: str) -> None:
    """If the agent has deleted a withheld call, our answer to it would have every later turn refused."""
    calls = unanswered_in_conversation(tx, context)
    if len(kept := [call for call in calls if call.id not in error_message]) < len(calls):
        _save(tx, context, kept)


def _has_moved_past(tx: Transaction, context: RequestContext, turn: Turn) -> bool:
    """A background reply can be fetched after later turns have ended."""
    latest = tx.repo.find_correlation(conversation_id(context))
    return latest is not None and tx.repo.turn(latest.run, latest.turn).started_at > turn.started_at


def _save(tx: Transaction, context: RequestContext, unanswered: list[Withheld]) -> None:
    id = conversation_id(context)
    conversation = tx.repo.conversation(id) or Conversation(id, tx.now)
    conversation.used_at, conversation.unanswered = tx.now, unanswered
    tx.repo.save_conversation(conversation)
