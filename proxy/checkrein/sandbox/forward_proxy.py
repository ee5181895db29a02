"""A sandbox's way to other hosts: an HTTP proxy that gives each connection to the guard."""

import asyncio
import errno
import json
import os
import socket
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from http import HTTPStatus

from checkrein.core.errors import ProxyError, StoreError
from checkrein.core.text import printable
from checkrein.guard.launches.connections import RefusedConnectionError
from checkrein.sandbox.proxy_requests import ProxyRequest, closing, is_informational, read_request
from checkrein.sandbox.tunnels import Stream, dial, join

HEAD_TIMEOUT = 30
LINGER_SECONDS = 2
_END_OF_HEAD = b"\r\n\r\n"

# Gives the addresses that may be dialled for a host and port, or raises RefusedConnectionError.
Decide = Callable[[str, int], Awaitable[list[str]]]


class _RefusedError(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        self.status, self.reason = status, reason


class ForwardProxy:
    def __init__(self, decide: Decide, own_ports: Collection[int]) -> None:
        """`own_ports` are checkrein's, which no rule or approval opens."""
        self._decide, self._own_ports = decide, own_ports

    async def serve(self, client: Stream) -> None:
        try:
            request = await _read(client)
            server = await self._connect(request)
        except _RefusedError as refusal:
            await _refuse(client, refusal)
            return
        if request.head:
            server.writer.write(request.head)
            await join(client, server, partial(_pass_on_head, server, client))
        else:
            client.writer.write(b"HTTP/1.1 200 Connection established" + _END_OF_HEAD)
            await join(client, server)

    async def _connect(self, request: ProxyRequest) -> Stream:
        host, port, _ = request
        try:
            addresses = await self._decide(host, port)
            self._refuse_own_port(addresses, port)
            # By address, since the name might resolve to another the second time.
            return await dial(addresses, port)
        except RefusedConnectionError as error:
            raise _RefusedError(HTTPStatus.FORBIDDEN, str(error)) from None
        except (ProxyError, StoreError):
            raise _RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "The connection could not be checked.") from None
        except OSError as error:
            raise _RefusedError(HTTPStatus.BAD_GATEWAY, f"Cannot reach {host}:{port}: {_cause(error)}.") from None

    def _refuse_own_port(self, addresses: Sequence[str], port: int) -> None:
        """The guard knows the loopback addresses, but the proxy may listen on this machine's others too."""
        if port in self._own_ports and any(map(_is_own_address, addresses)):
            raise _RefusedError(HTTPStatus.FORBIDDEN, f"Port {port} is checkrein's own, and no policy key opens it.")


async def _read(client: Stream) -> ProxyRequest:
    try:
        async with asyncio.timeout(HEAD_TIMEOUT):
            return read_request(await client.reader.readuntil(_END_OF_HEAD))
    except asyncio.LimitOverrunError:
        raise _RefusedError(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, "The request's head is too large.") from None
    except ValueError as error:
        raise _RefusedError(HTTPStatus.BAD_REQUEST, str(error)) from None


async def resolve(host: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except UnicodeError:
        raise socket.gaierror from None
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def _is_own_address(host: str) -> bool:
    """Only an address of its own can be bound. A name is never looked up."""
    try:
        family, kind, _, _, address = socket.getaddrinfo(host.strip("[]"), 0, flags=socket.AI_NUMERICHOST)[0]
    except (OSError, UnicodeError):
        return False
    try:
        with socket.socket(family, kind) as trial:
            trial.bind(address)
    except OSError as error:
        return error.errno != errno.EADDRNOTAVAIL
    return True


def _cause(error: OSError) -> str:
    if isinstance(error, socket.gaierror):
        return "the name is not known"
    return os.strerror(error.errno) if error.errno else "it does not answer"


async def _pass_on_head(server: Stream, client: Stream) -> None:
    while is_informational(head := await server.reader.readuntil(_END_OF_HEAD)):
        client.writer.write(head)
        await client.writer.drain()
        if head[9:12] == b"101":
            return
    client.writer.write(closing(head))


async def _refuse(client: Stream, refusal: _RefusedError) -> None:
    """The reason is in the status line too, since that is all that most programs show of a refused tunnel."""
    message = f"[checkrein] {printable(refusal.reason, 500)}"
    body = json.dumps({"error": message}).encode()
    head = f"HTTP/1.1 {refusal.status.value} {message}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    client.writer.write(closing(head.encode("ascii", "replace")) + body)
    # Closing with input unread resets the connection, and the client would lose our answer.
    async with asyncio.timeout(LINGER_SECONDS):
        while await client.reader.read(2**16):
            pass
