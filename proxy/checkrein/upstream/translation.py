"""Upstreams that are a litellm model.

litellm takes seconds to import and milliseconds of CPU for each event, so it runs in a process of its own, to which
the proxy talks as to any provider. A dialect that the model's provider speaks itself does not go there.
"""

import asyncio
import os
import re
import secrets
import sys
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from yarl import URL

from checkrein.core import jsontext
from checkrein.core.errors import Cause, ProxyError, SetupError
from checkrein.core.jsontext import Json

PREFIX = "litellm:"
OPTIONS_HEADER, TOKEN_HEADER = "x-translator-order", "x-translator-token"
START_TIMEOUT = 120

_BUNDLED_FILES = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
# Without these it downloads files at import, reads any .env file, and fetches the images that a request names.
OFFLINE = {f"LITELLM_LOCAL_{name}": "True" for name in _BUNDLED_FILES} | {
    "LITELLM_MODE": "PRODUCTION",
    "MAX_IMAGE_URL_DOWNLOAD_SIZE_MB": "0",
    "HF_HUB_OFFLINE": "1",
}


class NativeApi(NamedTuple):
    dialects: tuple[str, ...]
    base: str


_NATIVE = {
    "openai": NativeApi(("chat", "responses"), "https://api.openai.com/v1"),
    "anthropic": NativeApi(("messages",), "https://api.anthropic.com"),
    "gemini": NativeApi(("gemini", "interactions"), "https://generativelanguage.googleapis.com"),
    "deepseek": NativeApi(("chat",), "https://api.deepseek.com/v1"),
    "groq": NativeApi(("chat",), "https://api.groq.com/openai/v1"),
    "mistral": NativeApi(("chat",), "https://api.mistral.ai/v1"),
    "openrouter": NativeApi(("chat",), "https://openrouter.ai/api/v1"),
    "xai": NativeApi(("chat",), "https://api.x.ai/v1"),
    "hosted_vllm": NativeApi(("chat",), ""),
    "ollama": NativeApi(("ollama",), "http://localhost:11434"),
    "ollama_chat": NativeApi(("ollama",), "http://localhost:11434"),
    "lm_studio": NativeApi(("chat",), ""),
}


class Model(NamedTuple):
    provider: str
    name: str
    options: Json

    @classmethod
    def parse(cls, spec: str) -> "Model":
        """`litellm:PROVIDER/MODEL`, with any of litellm's options as a query, such as `?api_base=URL`."""
        written, _, query = spec.removeprefix(PREFIX).strip().partition("?")
        provider, _, name = written.partition("/")
        if not name:
            providers = {r"gpt-|o\d": "openai", "claude-": "anthropic"}
            provider = next((each for start, each in providers.items() if re.match(start, written)), "")
            name = written
        if not (provider and name):
            raise SetupError(f'Name the model with its provider, as in {PREFIX}ollama_chat/qwen3, and not "{written}".')
        options = {option: _as_value(text) for option, text in parse_qsl(query)}
        if any(re.search("(key|token|password)$|secret", option) for option in options):
            raise SetupError(f"Give the key for {written} with --provider-key, or in its provider's usual variable.")
        return cls(provider, name, options)

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"

    @property
    def native(self) -> NativeApi:
        """The dialects that the provider speaks itself, and the address that litellm would use for it."""
        known, prefix = _NATIVE.get(self.provider, NativeApi((), "")), self.provider.upper()
        named = (
            self.options.get("api_base") or os.environ.get(f"{prefix}_API_BASE") or os.environ.get(f"{prefix}_BASE_URL")
        )
        return NativeApi(known.dialects if named or known.base else (), str(named or "") or known.base)

    @property
    def usual_key(self) -> str:
        return os.environ.get(f"{self.provider.upper()}_API_KEY", "").strip()


def _as_value(text: str) -> Any:
    try:
        return jsontext.loads(text)
    except ValueError:
        return text


class Translator:
    """The process that runs litellm. It is started again if it has died."""

    def __init__(self) -> None:
        self.token = secrets.token_hex(16)
        self._process: asyncio.subprocess.Process | None = None
        self._starting: asyncio.Task[URL] | None = None

    def start(self) -> asyncio.Task[URL]:
        has_failed = (
            self._starting and self._starting.done() and (not self._process or self._process.returncode is not None)
        )
        if self._starting is None or has_failed:
            self._starting = asyncio.create_task(self._start())
        return self._starting

    async def url(self) -> URL:
        return await asyncio.shield(self.start())

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
        if self._process and self._process.returncode is None:
            self._process.kill()
            await self._process.wait()

    async def _start(self) -> URL:
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("CHECKREIN_", "OTEL_"))
        }
        pipe = asyncio.subprocess.PIPE
        # In a session of its own, Ctrl-C does not cut its streams. It stops when its input closes, however we end.
        process = self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "checkrein.upstream.translator"),
            stdin=pipe,
            stdout=pipe,
            env=environment | OFFLINE,
            start_new_session=True,
        )
        assert process.stdin
        assert process.stdout
        process.stdin.write(f"{self.token}\n".encode())
        try:
            return URL(f"http://127.0.0.1:{int(await asyncio.wait_for(process.stdout.readline(), START_TIMEOUT))}")
        except (TimeoutError, ValueError):
            if process.returncode is None:
                process.kill()
            await process.wait()
            raise ProxyError(Cause.UNAVAILABLE, "litellm did not start. The proxy's log has the cause.") from None
