"""Who is at an address. One request tells, and it carries no key."""

import asyncio
import ipaddress
import json
import socket
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from yarl import URL

from checkrein.cli.admin_client import Json, reachable_host
from checkrein.core.errors import ProxyError, SetupError
from checkrein.core.origins import is_loopback
from checkrein.server.sockets import PortInUseError, http_url, listen, open_listener
from checkrein.upstream.client import NETWORK_ERRORS, ProviderClient, provider_failure, read_error
from checkrein.upstream.targets import Target
from checkrein.upstream.timeouts import Timeouts

TIMEOUT = 3

# An agent port refuses a web page before it looks at the route, so it never relays this to its own upstream.
_HEADERS = [("user-agent", "checkrein-doctor"), ("sec-fetch-site", "cross-site")]


class PortUser(Enum):
    NOBODY = auto()
    AGENT_PORT = auto()
    ADMIN_API = auto()
    OTHER = auto()


class ProbeResult(NamedTuple):
    status: int = 0
    body: bytes = b""
    location: str = ""
    failure: str = ""  # Why there was no answer.

    @property
    def health(self) -> Json:
        """Empty unless an admin port answered."""
        with suppress(ValueError, RecursionError):
            if isinstance(health := json.loads(self.body), dict) and isinstance(health.get("agent_port"), int):
                return health
        return {}

    @property
    def sender(self) -> PortUser:
        if self.health:
            return PortUser.ADMIN_API
        return PortUser.AGENT_PORT if self.status == 403 and b"[checkrein]" in self.body else PortUser.OTHER


class PortState(NamedTuple):
    user: PortUser
    health: Json
    fault: str = ""  # Why nobody can listen there.
    is_silent: bool = False


def probe(target: Target) -> ProbeResult:
    """Through the proxy's own client, so with its certificates and its outbound proxy."""
    return asyncio.run(_probe(replace(target, key="")))


async def _probe(target: Target) -> ProbeResult:
    client, url = ProviderClient(Timeouts(TIMEOUT, TIMEOUT)), target.base.origin().with_path("/healthz")
    try:
        async with asyncio.timeout(TIMEOUT), await client.send(target, "GET", url, _HEADERS, None, True) as response:
            location = response.headers.get("location", "")
            return ProbeResult(response.status, await read_error(response, target), location)
    except ProxyError as error:
        return ProbeResult(failure=error.message)
    except NETWORK_ERRORS as error:
        return ProbeResult(failure=provider_failure(target, error).message)
    finally:
        await client.close()


def port_state(host: str, port: int, flag: str) -> PortState:
    try:
        listen(host, port, flag).close()
    except PortInUseError:
        result = probe(Target("", URL(http_url(reachable_host(host), port)), None))
        return PortState(result.sender, result.health, is_silent=bool(result.failure))
    except SetupError as error:
        return PortState(PortUser.NOBODY, {}, str(error))
    return PortState(PortUser.NOBODY, {})


def leads_to(name: str, listening_on: str) -> bool:
    """Whether a connection to the host `name` arrives at a socket that listens on the other."""
    ours, theirs = _addresses(listening_on), set(map(reachable_host, _addresses(name)))
    if any(ipaddress.ip_address(each).is_unspecified for each in ours):
        return any(_is_on_this_machine(each) for each in theirs if (":" in each) == (":" in listening_on))
    return not ours.isdisjoint(theirs)


def _addresses(name: str) -> set[str]:
    try:
        return {str(each[4][0]) for each in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)}
    except (OSError, UnicodeError):
        return set()


def _is_on_this_machine(address: str) -> bool:
    with suppress(OSError), open_listener(address, 0):
        return True
    return is_loopback(address)
