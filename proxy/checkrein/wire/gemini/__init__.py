"""Gemini generateContent."""

from checkrein.wire.dialect import Dialect
from checkrein.wire.gemini.detours import GeminiDetours
from checkrein.wire.gemini.reply import gemini_error
from checkrein.wire.gemini.request import GeminiRequest

GEMINI = Dialect(
    "gemini", maker="gemini", request=GeminiRequest, error=gemini_error, detours=GeminiDetours(), streams_arrays=True
)
