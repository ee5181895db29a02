"""Pointing an agent at the proxy from outside."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from checkrein.cli.exec.commands import program_name, program_position
from checkrein.core.errors import SetupError

# The variable that each provider's SDK reads, and what it expects the URL to end in.
BASE_URLS = {
    "openai": ("OPENAI_BASE_URL", "/v1"),
    "anthropic": ("ANTHROPIC_BASE_URL", ""),
    "gemini": ("GOOGLE_GEMINI_BASE_URL", ""),
}
# The variables that point each provider's clients at it.
_VARIABLES = {provider_name: (variable,) for provider_name, (variable, _) in BASE_URLS.items()} | {
    "bedrock": ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL"),
    "ollama": ("OLLAMA_HOST",),
}
_OLD_OPENAI_VARIABLE = "OPENAI_API_BASE"
_ANY_AWS_SERVICE = "AWS_ENDPOINT_URL"
_OLLAMA_PORT = 11434
_OPENCODE_CONFIG = "OPENCODE_CONFIG_CONTENT"
# OpenCode's name for each provider, and what it expects the URL to end in.
_IN_OPENCODE = {"openai": ("openai", "/v1"), "anthropic": ("anthropic", "/v1"), "gemini": ("google", "/v1beta")}
_OTHER_AGENTS = ("claude", "claude-code", "gemini", "gemini-cli", "opencode", "opencode-ai")
_NAMES_CODEX = re.compile(r"(?<![\w.-])codex(\.(js|exe|cmd))?(?![\w./-])")


class UsersUrl(NamedTuple):
    variable: str
    url: str


class BaseUrl(NamedTuple):
    variable: str
    provider: str
    url: str
    ending: str = ""  # What its clients expect it to end in.


def base_urls_in(environment: Mapping[str, str]) -> Iterator[BaseUrl]:
    """Of all that `redirected_environment` sets, those that are set already."""
    for provider, variables in (_VARIABLES | {"openai": (*_VARIABLES["openai"], _OLD_OPENAI_VARIABLE)}).items():
        for variable in filter(environment.get, variables):
            url = _ollama_url(environment[variable]) if provider == "ollama" else environment[variable]
            yield BaseUrl(variable, provider, url, BASE_URLS.get(provider, ("", ""))[1])
    for provider, (name, ending) in _IN_OPENCODE.items():
        with suppress(ValueError, LookupError, TypeError):
            url = str(json.loads(environment[_OPENCODE_CONFIG])["provider"][name]["options"]["baseURL"])
            yield BaseUrl(f"{name}'s baseURL in {_OPENCODE_CONFIG}", provider, url, ending)


def users_base_urls(environment: Mapping[str, str], proxy_port: int) -> dict[str, UsersUrl]:
    """By provider, where the agent would go without us. One that already points at the proxy is left out."""
    found = {}
    for provider_name, variables in (_VARIABLES | {"bedrock": (*_VARIABLES["bedrock"], _ANY_AWS_SERVICE)}).items():
        if variable := next(filter(environment.get, variables), ""):
            url = _ollama_url(environment[variable]) if provider_name == "ollama" else environment[variable]
            if not urlsplit(url).netloc.endswith(f":{proxy_port}"):
                found[provider_name] = UsersUrl(variable, url)
    return found


def still_to_follow(users_urls: Mapping[str, UsersUrl], upstreams: Sequence[str]) -> dict[str, UsersUrl]:
    """The user's URLs that the given upstreams leave in force. Naming another provider's does not move these two."""
    names = [spec.partition("=")[0].strip().lower() for spec in upstreams]
    if not names:
        return dict(users_urls)
    if any(":" in name for name in names):  # One address for every provider.
        return {}
    return {name: users_urls[name] for name in ("bedrock", "ollama") if name in users_urls and name not in names}


def _ollama_url(host: str) -> str:
    """The same variable tells Ollama's server where to listen, so it may be as little as `0.0.0.0` or `:8080`."""
    host = host.strip().strip("\"'")
    if "://" not in host:
        address, slash, path = host.partition("/")
        address = f"[{address}]" if address.count(":") > 1 and "[" not in address else address
        port = "" if re.search(r":\d+$", address) else f":{_OLLAMA_PORT}"
        host = f"http://{address}{port}{slash}{path}"
    return re.sub(r"://(0\.0\.0\.0|\[::]|)(?=[:/]|$)", "://127.0.0.1", host, count=1)


def base_urls(session_url: str, users_openai_url: str) -> dict[str, str]:
    """By provider. If the user's own OpenAI URL does not end in /v1, ours must not either, or the path would change."""
    urls = dict.fromkeys(_VARIABLES, session_url)
    urls |= {provider_name: session_url + ending for provider_name, (_, ending) in BASE_URLS.items()}
    if users_openai_url and not urlsplit(users_openai_url).path.rstrip("/").endswith("/v1"):
        urls["openai"] = session_url
    return urls


def redirected_environment(environment: Mapping[str, str], urls: Mapping[str, str], host: str) -> dict[str, str]:
    """Without checkrein's own variables, among which is the admin token."""
    kept = {name: value for name, value in environment.items() if not name.startswith("CHECKREIN_")}
    no_proxy = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), host]))
    return (
        kept
        | {variable: urls[provider_name] for provider_name, variables in _VARIABLES.items() for variable in variables}
        | {_OLD_OPENAI_VARIABLE: urls["openai"], "NO_PROXY": no_proxy, "no_proxy": no_proxy}
        | {_OPENCODE_CONFIG: _opencode_config(kept.get(_OPENCODE_CONFIG, ""), urls)}
    )


def redirected_command(command: Sequence[str], urls: Mapping[str, str]) -> list[str]:
    """Codex takes its base URL from its configuration and not from a variable."""
    after = program_position(command) + 1
    if program_name(command[after - 1]) != "codex":
        return list(command)
    return [*command[:after], "-c", f"openai_base_url={json.dumps(urls['openai'])}", *command[after:]]


def redirection_warning(command: Sequence[str]) -> str:
    """Why the agent may not come through the proxy, if the command shows a reason."""
    position = program_position(command)
    program, launchers, line = program_name(command[position]), command[:position], " ".join(command)
    if program == "codex":
        return ""
    if program not in _OTHER_AGENTS and _NAMES_CODEX.search(line) and "openai_base_url" not in line:
        return (
            "Codex is not redirected inside this command, so it would run unguarded. "
            'Start it there as: codex -c openai_base_url="$OPENAI_BASE_URL"'
        )
    if _drops_base_urls(launchers):
        return (
            "this command clears or replaces the variables that point an agent at the proxy, so it may run unguarded."
        )
    return ""


def _drops_base_urls(launchers: Sequence[str]) -> bool:
    names, variables = set(map(program_name, launchers)), {each for group in _VARIABLES.values() for each in group}
    return (
        ("env" in names and not {"-", "-i", "--ignore-environment"}.isdisjoint(launchers))
        or ("sudo" in names and {"-E", "--preserve-env"}.isdisjoint(launchers))
        or any(word.partition("=")[0] in variables for word in launchers)
    )


def _opencode_config(written: str, urls: Mapping[str, str]) -> str:
    try:
        config: dict[str, Any] = json.loads(written or "{}")
        for provider, (name, ending) in _IN_OPENCODE.items():
            options = config.setdefault("provider", {}).setdefault(name, {}).setdefault("options", {})
            options["baseURL"] = urls[provider] + ("" if provider == "openai" else ending)  # OpenAI's has its own.
    except (ValueError, AttributeError, TypeError):
        raise SetupError(f"{_OPENCODE_CONFIG} must be a JSON object, so that base URLs can be added to it.") from None
    return json.dumps(config)
