"""Which address a request goes to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.request import getproxies, proxy_bypass

from yarl import URL

from checkrein.core.errors import SetupError
from checkrein.wire.routes import without_turn_ending

MAKERS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
}
_NAMED = re.compile(r"([\w.-]+)=(.*)", re.DOTALL)
_VERSION = re.compile(r"/v\d+(?:(?:alpha|beta)\d*)?(?=/|$)")


@dataclass(frozen=True)
class Target:
    name: str
    base: URL
    proxy: str | None

    def url_for(self, raw_path: str, raw_query: str) -> URL:
        query = "&".join(filter(None, [raw_query, *self._missing_parameters(raw_query)]))
        base = self.base
        path = _join(without_turn_ending(base.raw_path.rstrip("/")), raw_path)
        return URL.build(scheme=base.scheme, authority=base.raw_authority, path=path, query_string=query, encoded=True)

    def _missing_parameters(self, raw_query: str) -> list[str]:
        given = {parameter.partition("=")[0] for parameter in raw_query.split("&")}
        return [each for each in self.base.raw_query_string.split("&") if each.partition("=")[0] not in given]


def parse_targets(specs: Iterable[str], outbound_proxies: bool = True) -> dict[str, Target]:
    """From `URL`, which stands for every maker, and `NAME=URL`, which wins over it."""
    addresses, named = dict(MAKERS), {}
    for spec in map(str.strip, specs):
        if found := _NAMED.fullmatch(spec):
            named[found[1].lower()] = found[2].strip()
        else:
            addresses = dict.fromkeys(MAKERS, spec)
    return {name: parse_target(name, address, outbound_proxies) for name, address in (addresses | named).items()}


def parse_target(name: str, address: str, outbound_proxies: bool) -> Target:
    try:
        base = URL(address)
    except ValueError:
        base = URL()
    if base.user or base.password:
        raise SetupError(f"The URL for {name} has a password in it, which is not supported.")
    if base.scheme not in ("http", "https") or not base.host:
        raise SetupError(f'The address for {name}, "{address}", must be a URL that starts with http:// or https://.')
    # Looked up once. Left to aiohttp, it costs a thread for each request and also sends passwords from .netrc.
    proxies = getproxies() if outbound_proxies and not proxy_bypass(base.host_port_subcomponent or "") else {}
    proxy = proxies.get(base.scheme)
    return Target(name, base, f"http://{proxy}" if proxy and "://" not in proxy else proxy)


def _join(base: str, path: str) -> str:
    """Some SDKs put the version in their base URL and some in each path, so it may be in both or either."""
    if base.endswith("/v1") and _VERSION.search(path):
        base = base.removesuffix("/v1")
    elif base and not path.startswith(f"{base}/") and (_VERSION.search(base) or "/deployments/" in base):
        path = path[version.end() :] if (version := _VERSION.match(path)) else path
    return path if path.startswith(f"{base}/") else base + path
