"""Ollama's own chat API."""

from checkrein.wire.dialect import Dialect, Purpose
from checkrein.wire.frames import JsonLines, WholeBody
from checkrein.wire.ollama.reply import ollama_error
from checkrein.wire.ollama.request import OllamaRequest
from checkrein.wire.ollama.steering import OllamaSteering

OLLAMA = Dialect(
    "ollama",
    default_provider="ollama",
    turns=r"/api/chat",
    request=OllamaRequest,
    framings=(JsonLines, WholeBody),
    error=ollama_error,
    steering=OllamaSteering(),
    other_routes={
        r"^(GET|HEAD) .*/api/(tags|version|ps)$": Purpose.RELAY,
        r"^POST .*/api/(show|embed|generate)$": Purpose.RELAY,
        r"^POST .*/api/pull$": Purpose.STORAGE,
        # These carry no calls either, and --relay opens them. But a copy would get around a rule about models,
        # a push sends files to any registry, and Ollama asks for no key before it deletes.
        r"/api/(create|copy|push|delete|blobs/[^/]+)$": Purpose.UNCHECKABLE,
    },
)
