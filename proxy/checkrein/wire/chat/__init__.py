"""OpenAI Chat Completions."""

from checkrein.wire.chat.detours import ChatDetours
from checkrein.wire.chat.request import ChatRequest
from checkrein.wire.dialect import Dialect
from checkrein.wire.openai_shapes import openai_error

CHAT = Dialect("chat", maker="openai", request=ChatRequest, error=openai_error, detours=ChatDetours())
