"""Ollama's own chat API."""

from checkrein.wire.dialect import Dialect, Purpose
from checkrein.wire.frames import JsonLines, WholeBody
from checkrein.wire.ollama.reply import ollama_error
from checkrein.wire.ollama.request import OllamaRequest
from checkrein.wire.ollama.steering import OllamaSteering

OLLAMA = Dialect(
    "ollama",
    default_provider="ollama",
    turns=r"/api/(chat|generate)",  # Only its body shows that the second may be relayed.
    request=OllamaRequest,
    framings=(JsonLines, WholeBody),
    error=ollama_error,
    steering=OllamaSteering(),
    other_routes={
        r"^(GET|HEAD) .*/api/(tags|version|ps)$": Purpose.RELAY,
        r"^POST .*/api/(show|embed)$": Purpose.RELAY,
        r"^POST .*/api/(pull|push|create|copy)$|^DELETE .*/api/delete$": Purpose.STORAGE,
        r"^(HEAD|POST) .*/api/blobs/[^/]+$": Purpose.STORAGE,
    },
)
