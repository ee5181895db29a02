"""Gemini generateContent."""

from checkrein.wire.dialect import Dialect
from checkrein.wire.frames import EventStream, JsonArray, WholeBody
from checkrein.wire.gemini.reply import gemini_error
from checkrein.wire.gemini.request import GeminiRequest
from checkrein.wire.gemini.steering import GeminiSteering

GEMINI = Dialect(
    "gemini",
    default_provider="gemini",
    turns=r":(generate|streamGenerate)Content",
    request=GeminiRequest,
    framings=(WholeBody, JsonArray, EventStream),
    error=gemini_error,
    steering=GeminiSteering(),
)
