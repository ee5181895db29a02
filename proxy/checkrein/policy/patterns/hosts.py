"""Patterns over hosts: a name, a glob, or a range of addresses, with or without a port."""

import ipaddress
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.hosts import ANY_HOST, OPEN_PAGE, canonical_host
from checkrein.policy.actions.model import Action
from checkrein.policy.patterns.paths import Site

OWN_AGENT_PORT, OWN_ADMIN_PORT = "$CHECKREIN_AGENT", "$CHECKREIN_ADMIN"

_LOOPBACK = ("localhost", "*.localhost", "127.*", "0.0.0.0", "[::1]")
_WRITTEN = lazy_regex(r"(?:[a-z*]+://)?(\[[^\]]+\]|[^/:\s]+)(?::(\d{1,5}))?/?\**", re.IGNORECASE)


class _Pattern(NamedTuple):
    matches: Callable[[str], bool]
    port: str


def check_host_pattern(written: str) -> None:
    if written in (OWN_AGENT_PORT, OWN_ADMIN_PORT):
        return
    if written.startswith("$"):
        raise ValueError(f'"{written}" is not known. A host may be {OWN_AGENT_PORT} or {OWN_ADMIN_PORT}.')
    parse_host_pattern(written)


def _spellings(written: str, site: Site) -> list[str]:
    port = {OWN_AGENT_PORT: site.agent_port, OWN_ADMIN_PORT: site.admin_port}.get(written)
    if port is None:
        return [written]
    names = list(_LOOPBACK)
    for name in site.host_names:
        with suppress(ValueError):  # Nothing can reach the proxy by a name that is not one.
            names.append(canonical_host(name.strip("[]")))
    return [f"{name}:{port}" for name in names]


def parse_host_pattern(written: str) -> _Pattern:
    if not re.fullmatch(r"domain:\d+", written):  # Otherwise it is a host of that name, with its port.
        written = written.removeprefix("domain:").lstrip()
    with suppress(ValueError):
        network = ipaddress.ip_network(written, strict=False)
        return _Pattern(lambda host: _is_in(host, network), "")
    try:
        if not (found := _WRITTEN.fullmatch(written)):
            raise ValueError
        host = re.sub(r"^\.", "*.", found[1].strip("[]"))
        # Each label goes through IDNA as a host's would, with its stars kept aside.
        glob = ".".join(_label(each) for each in host.rstrip(".").split(".")) if "*" in host else canonical_host(host)
    except ValueError:
        raise ValueError(
            f'"{written}" is not a host. Write it as in example.com, *.example.com, localhost:8080 or 10.0.0.0/8.'
        ) from None
    return _Pattern(lambda host: fnmatchcase(host, glob) if "*" in glob else host == glob, found[2] or "")


def _label(label: str) -> str:
    return label.lower() if re.fullmatch(r"[\w*-]+", label, re.ASCII) else canonical_host(label)


def _is_in(host: str, network: ipaddress.IPv4Network | ipaddress.IPv6Network) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")) in network
    except ValueError:
        return False


class HostPatterns:
    def __init__(self, written: Sequence[str], site: Site, of_uploads: bool) -> None:
        self._unknown = (ANY_HOST, OPEN_PAGE) if of_uploads else (ANY_HOST,)
        self._patterns = [parse_host_pattern(spelling) for each in written for spelling in _spellings(each, site)]
        self._is_every_host = bool({"*", "**", "domain:*"} & set(written))

    def covers(self, action: Action) -> bool:
        return self._is_every_host or self.touches(action) is True

    def touches(self, action: Action) -> bool | None:
        if action.target in self._unknown:
            return self._is_every_host or None
        host, _, port = action.target.rpartition(":")
        ports = {pattern.port for pattern in self._patterns if pattern.matches(host)}
        return True if ports & {"", port} else None if ports and not port else False
