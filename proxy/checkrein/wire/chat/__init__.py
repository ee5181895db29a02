"""OpenAI Chat Completions."""

from checkrein.wire.chat.request import ChatRequest
from checkrein.wire.chat.steering import ChatSteering
from checkrein.wire.dialect import Dialect
from checkrein.wire.frames import EventStream, WholeBody
from checkrein.wire.openai_shapes import openai_error

CHAT = Dialect(
    "chat",
    default_provider="openai",
    turns=r"/(chat|agents)/completions|/publishers/(mistralai|ai21)/models/[^/]+:(streamRaw|raw)Predict",
    request=ChatRequest,
    framings=(WholeBody, EventStream),
    error=openai_error,
    steering=ChatSteering(),
)
