"""Pointing an agent at the proxy from outside."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from checkrein.core.errors import SetupError

# The variable that each maker's SDK reads, and what it expects the URL to end in.
BASE_URLS = {
    "openai": ("OPENAI_BASE_URL", "/v1"),
    "anthropic": ("ANTHROPIC_BASE_URL", ""),
    "gemini": ("GOOGLE_GEMINI_BASE_URL", ""),
}
_OPENCODE_CONFIG = "OPENCODE_CONFIG_CONTENT"


def redirected_environment(environment: Mapping[str, str], base: str, host: str) -> dict[str, str]:
    """Without checkrein's own variables, among which is the admin token."""
    kept = {name: value for name, value in environment.items() if not name.startswith("CHECKREIN_")}
    no_proxy = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), host]))
    return (
        kept
        | {variable: base + ending for variable, ending in BASE_URLS.values()}
        | {"OPENAI_API_BASE": f"{base}/v1", "NO_PROXY": no_proxy, "no_proxy": no_proxy}
        | {_OPENCODE_CONFIG: _opencode_config(kept.get(_OPENCODE_CONFIG, ""), base)}
    )


def redirected_command(command: Sequence[str], base: str) -> list[str]:
    """Codex takes its base URL from its configuration and not from a variable."""
    program, *arguments = command
    override = ["-c", f"openai_base_url={json.dumps(f'{base}/v1')}"] if Path(program).stem == "codex" else []
    return [program, *override, *arguments]


def _opencode_config(written: str, base: str) -> str:
    try:
        config: dict[str, Any] = json.loads(written or "{}")
        for provider, version in {"openai": "v1", "anthropic": "v1", "google": "v1beta"}.items():
            options = config.setdefault("provider", {}).setdefault(provider, {}).setdefault("options", {})
            options["baseURL"] = f"{base}/{version}"
    except (ValueError, AttributeError, TypeError):
        raise SetupError(f"{_OPENCODE_CONFIG} must be a JSON object, so that base URLs can be added to it.") from None
    return json.dumps(config)
