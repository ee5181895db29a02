"""WebSockets to the providers."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial
from typing import Literal, Self

import aiohttp

from checkrein.core.errors import Cause, ProxyError
from checkrein.upstream.client import (
    BODY_HEADERS,
    CONNECT_TIMEOUT,
    NETWORK_ERRORS,
    ProviderClient,
    provider_failure,
    reply_headers,
)
from checkrein.upstream.credentials import Headers
from checkrein.upstream.endpoints import endpoint_of
from checkrein.upstream.targets import RequestHead
from checkrein.wire.gate import MAX_HELD_BYTES

CLOSE_TIMEOUT = 2
# These belong to one handshake, and each side of the proxy has its own.
_HANDSHAKE_HEADERS = BODY_HEADERS | {
    f"sec-websocket-{name}" for name in ("accept", "extensions", "key", "protocol", "version")
}


class ProviderSocket:
    _socket: "aiohttp.ClientWebSocketResponse[Literal[False]]"

    def __init__(self) -> None:
        self.headers: Headers = []  # Of the provider's answer to the handshake.
        self.endpoint = ""
        self._opened = AsyncExitStack()

    @classmethod
    async def open(cls, providers: ProviderClient, head: RequestHead) -> Self:
        """Whatever goes wrong is a 426. The agent then uses HTTP, where it gets the provider's own error."""
        if head.target.translates(head.dialect.name):
            raise _use_http("A WebSocket cannot be translated.")
        socket = cls()
        try:
            await socket._connect(providers, head)
        except aiohttp.WSServerHandshakeError as error:
            raise _use_http(f"The provider answered the request for a WebSocket with status {error.status}.") from None
        except NETWORK_ERRORS as error:
            raise _use_http(provider_failure(head.target, error).message) from None
        return socket

    async def send(self, message: bytes) -> None:
        await self._socket.send_frame(message, aiohttp.WSMsgType.TEXT)

    async def receive(self) -> bytes | None:
        """None once the socket has closed, or has brought something other than text. Pings are answered meanwhile."""
        message = await self._socket.receive()
        return message.data if message.type is aiohttp.WSMsgType.TEXT else None

    @property
    def close_code(self) -> int | None:
        return self._socket.close_code

    async def close(self) -> None:
        await self._opened.aclose()

    async def _connect(self, providers: ProviderClient, head: RequestHead) -> None:
        url, headers = providers.addressed(head, _HANDSHAKE_HEADERS)
        async with AsyncExitStack() as stack, asyncio.timeout(CONNECT_TIMEOUT):
            session = aiohttp.ClientSession(
                cookie_jar=aiohttp.DummyCookieJar(),
                middlewares=[partial(self._see_handshake, head)],
                skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent"),
                max_field_size=2**16,
            )
            await stack.enter_async_context(session)
            self._socket = await session.ws_connect(
                url,
                headers=headers,
                proxy=head.target.proxy,
                ssl=providers.tls_for(head.target),
                timeout=aiohttp.ClientWSTimeout(ws_close=CLOSE_TIMEOUT),
                max_msg_size=MAX_HELD_BYTES,
                decode_text=False,
            )
            stack.push_async_callback(self._socket.close)
            self._opened = stack.pop_all()

    async def _see_handshake(
        self, head: RequestHead, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """aiohttp would follow a redirect, and take the key along."""
        response = await send(request)
        if response.status != 101:
            response.close()
            raise aiohttp.WSServerHandshakeError(response.request_info, (), status=response.status)
        self.headers, self.endpoint = reply_headers(response, without=_HANDSHAKE_HEADERS), endpoint_of(head, response)
        return response


def _use_http(cause: str) -> ProxyError:
    return ProxyError(Cause.UPGRADE, f"{cause} Use HTTP.")
