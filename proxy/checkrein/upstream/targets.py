"""Which address a request goes to."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

from yarl import URL

from checkrein.core.errors import SetupError
from checkrein.core.yamlfile import suggestion
from checkrein.upstream.credentials import Headers, Signing
from checkrein.upstream.translation import PREFIX, Model
from checkrein.wire.dialect import Dialect
from checkrein.wire.routes import Purpose, Route, find_route, without_turn_ending

DEFAULT_PROVIDERS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
    "bedrock": "https://bedrock-runtime.amazonaws.com",  # Each request's region is put into it.
    "ollama": "http://127.0.0.1:11434",
}
# Their paths begin at the root, even where the same host has an OpenAI API under /v1.
_UNVERSIONED = ("bedrock", "ollama")
_ON_OLLAMAS_PORT = re.compile(r"https?://[^/]+:11434(/|$)")
_NAMED = re.compile(r"([\w.-]+)=(.*)", re.DOTALL)
_MODEL_IN_PATH = re.compile(r"/models/[^/:]+(?::|%3A)")
_VERSION = re.compile(r"/v\d+(?:(?:alpha|beta)\d*)?(?=/|$)")
_ENDS_IN_VERSION_OR_VERTEX = re.compile(rf"{_VERSION.pattern}($|/projects/|/publishers/)")


@dataclass(frozen=True)
class Target:
    name: str
    base: URL
    proxy: str | None
    key: str = field(default="", repr=False)  # The provider's key, if we hold it.
    model: Model | None = None  # For a litellm upstream.

    def __str__(self) -> str:
        return f"{PREFIX}{self.model}" if self.model else str(self.base.with_query(None))

    @property
    def can_spend(self) -> bool:
        """Whether a request to it may be paid for with a key that the agent did not bring."""
        return bool(self.key or self.model or any("key" in name.lower() for name in self.base.query))

    def translates(self, dialect: str) -> bool:
        return self.model is not None and dialect not in self.model.native.dialects

    def url_for(self, raw_path: str, raw_query: str, default_provider: str = "") -> URL:
        """`default_provider` is that of the request's dialect, which the path alone does not always tell."""
        query = "&".join(filter(None, [raw_query, *self._missing_parameters(raw_query)]))
        base = self.base
        if self.model:
            raw_path = _MODEL_IN_PATH.sub(lambda _: f"/models/{self.model and quote(self.model.name)}:", raw_path)
        path = _join_paths(
            base.raw_path.rstrip("/"),
            raw_path,
            default_provider or find_route("POST", raw_path, {}).dialect.default_provider,
        )
        return URL.build(scheme=base.scheme, authority=base.raw_authority, path=path, query_string=query, encoded=True)

    def _missing_parameters(self, raw_query: str) -> list[str]:
        given = {parameter.partition("=")[0] for parameter in raw_query.split("&")}
        return [each for each in self.base.raw_query_string.split("&") if each.partition("=")[0] not in given]


class RequestHead(NamedTuple):
    """Everything about a request but its body."""

    dialect: Dialect
    target: Target
    method: str
    raw_path: str
    raw_query: str
    headers: Headers
    signing: Signing = Signing()


def parse_targets(
    specs: Iterable[str], outbound_proxies: bool = True, keys: Mapping[str, str] | None = None
) -> dict[str, Target]:
    """Parse `URL`, which replaces every default provider, and `NAME=URL`, which wins over it."""
    addresses, named, keys = dict(DEFAULT_PROVIDERS), {}, keys or {}
    for spec in map(str.strip, specs):
        if match := _NAMED.fullmatch(spec):
            named[match[1].lower()] = match[2].strip()
        else:
            addresses = dict.fromkeys(DEFAULT_PROVIDERS, spec)
    if addresses["ollama"] == DEFAULT_PROVIDERS["ollama"] and _ON_OLLAMAS_PORT.match(named.get("openai", "")):
        addresses["ollama"] = named["openai"]  # One server has both APIs.
    addresses |= named
    for name in keys.keys() - addresses.keys():
        raise SetupError(f'There is a provider key for "{name}", which is no upstream. {suggestion(name, addresses)}')
    return {name: _upstream(name, address, outbound_proxies, keys.get(name, "")) for name, address in addresses.items()}


def upstream_names(specs: Iterable[str]) -> list[str]:
    named = (match[1].lower() for spec in specs if (match := _NAMED.fullmatch(spec.strip())))
    return list(dict.fromkeys([*DEFAULT_PROVIDERS, *named]))


def default_upstream(route: Route, user_agent: str, targets: Mapping[str, Target]) -> str:
    """An OpenAI client asks Ollama's side routes about its own server, which may be an Ollama on any port."""
    provider = route.dialect.default_provider
    if provider != "ollama" or route.purpose is Purpose.TURN or user_agent.startswith("ollama"):
        return provider
    is_a_whole_server = targets["openai"].base.path == "/" and not targets["openai"].model
    return "openai" if is_a_whole_server and str(targets["ollama"]) == DEFAULT_PROVIDERS["ollama"] else provider


def _upstream(name: str, address: str, outbound_proxies: bool, key: str) -> Target:
    if not address.startswith(PREFIX):
        return replace(parse_target(name, address, outbound_proxies), key=key)
    model = Model.parse(address)
    target = parse_target(name, model.native.base or "http://litellm", outbound_proxies)
    return replace(target, key=key or model.usual_key, model=model)


def parse_target(name: str, address: str, outbound_proxies: bool) -> Target:
    try:
        base = URL(address)
    except ValueError:
        base = URL()
    if base.user or base.password:
        raise SetupError(f"The URL for {name} has a password in it, which is not supported.")
    if base.scheme not in ("http", "https") or not base.host:
        raise SetupError(f'The address for {name}, "{address}", must be a URL that starts with http:// or https://.')
    # The proxy is looked up once. aiohttp would use a thread for each request, and send passwords from .netrc.
    proxies = getproxies() if outbound_proxies and not proxy_bypass(base.host_port_subcomponent or "") else {}
    proxy = proxies.get(base.scheme)
    return Target(name, base, f"http://{proxy}" if proxy and "://" not in proxy else proxy)


def _join_paths(pasted: str, path: str, default_provider: str) -> str:
    """Some SDKs put the version in their base URL and some in each path, so it may be in both or either."""
    base = without_turn_ending(pasted)
    if default_provider in _UNVERSIONED:
        base = base.removesuffix("/v1")
        return path if path.startswith(f"{base}/") else base + path
    unversioned = path[version.end() :] if (version := _VERSION.match(path)) else path
    if base + unversioned == pasted:
        return pasted
    if base.endswith("/v1") and _VERSION.search(path):
        base = base.removesuffix("/v1")
    elif not path.startswith(f"{base}/") and _takes_no_version(base, default_provider):
        path = unversioned
    return path if path.startswith(f"{base}/") else base + path


def _takes_no_version(base: str, default_provider: str) -> bool:
    if default_provider == "openai":
        return bool(_VERSION.search(base)) or "/deployments/" in base or base.endswith("/serving-endpoints")
    # These SDKs add a version to any base. One further up, as in /v1/ACCOUNT/GATEWAY/anthropic, is a gateway's own.
    return bool(_ENDS_IN_VERSION_OR_VERTEX.search(base))
