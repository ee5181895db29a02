"""Anthropic Messages."""

from checkrein.wire.dialect import Dialect
from checkrein.wire.frames import NamedEventStream, WholeBody
from checkrein.wire.messages.reply import messages_error
from checkrein.wire.messages.request import MessagesRequest
from checkrein.wire.messages.steering import MessagesSteering

MESSAGES = Dialect(
    "messages",
    default_provider="anthropic",
    turns=r"/messages|/publishers/anthropic/models/[^/]+:(streamRaw|raw)Predict",
    request=MessagesRequest,
    framings=(WholeBody, NamedEventStream),
    error=messages_error,
    steering=MessagesSteering(),
)
