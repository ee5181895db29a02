"""Anthropic Messages."""

from checkrein.wire.dialect import Dialect
from checkrein.wire.messages.detours import MessagesDetours
from checkrein.wire.messages.reply import messages_error
from checkrein.wire.messages.request import MessagesRequest

MESSAGES = Dialect(
    "messages",
    maker="anthropic",
    request=MessagesRequest,
    error=messages_error,
    detours=MessagesDetours(),
    named_events=True,
)
