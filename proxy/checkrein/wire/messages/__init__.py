"""Anthropic Messages."""

from checkrein.wire.dialect import Dialect
from checkrein.wire.messages.reply import messages_error
from checkrein.wire.messages.request import MessagesRequest

MESSAGES = Dialect("messages", maker="anthropic", request=MessagesRequest, error=messages_error, named_events=True)
