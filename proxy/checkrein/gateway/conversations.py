"""A conversation at the provider keeps every call, so its next turn has to answer those that were withheld."""

from checkrein.core.conversation import Withheld
from checkrein.gateway.context import RequestContext
from checkrein.guard.transactions import Transaction
from checkrein.runs.background import Conversation
from checkrein.runs.correlation import correlation_id_of_reply


def conversation_id(context: RequestContext) -> str:
    """The correlation id of the request's conversation. A request quotes it as it would a reply that it continues."""
    return correlation_id_of_reply(context.request.conversation, context.caller.key)


def unanswered_in_conversation(tx: Transaction, context: RequestContext) -> list[Withheld]:
    known = tx.repo.conversation(conversation_id(context))
    return known.unanswered if known else []


def set_unanswered(tx: Transaction, context: RequestContext, calls: list[Withheld]) -> None:
    id = conversation_id(context)
    conversation = tx.repo.conversation(id) or Conversation(id, tx.now)
    conversation.used_at, conversation.unanswered = tx.now, calls
    tx.repo.save_conversation(conversation)


def forget_refused_answers(tx: Transaction, context: RequestContext, error_message: str) -> None:
    """If the agent has deleted a withheld call, our answer to it would have every later turn refused."""
    calls = unanswered_in_conversation(tx, context)
    if len(kept := [call for call in calls if call.id not in error_message]) < len(calls):
        set_unanswered(tx, context, kept)
