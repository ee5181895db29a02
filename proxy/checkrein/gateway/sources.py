"""Where a reply's bytes come from: an HTTP request of its own, unless the turn is given another source."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import NamedTuple, Protocol

from checkrein.core.errors import Cause, ProxyError
from checkrein.upstream.client import BODY_HEADERS, ProviderClient, read_error, reply_headers
from checkrein.upstream.credentials import Headers
from checkrein.upstream.endpoints import endpoint_of
from checkrein.upstream.tap import Take, tap
from checkrein.upstream.targets import RequestHead

Read = Callable[[], Awaitable[bytes]]


class Incoming(NamedTuple):
    status: int
    headers: Headers
    endpoint: str  # Where it was served, if that bears on its price.
    read: Read  # The next piece of the reply, and b"" at its end. An error comes in one piece.
    # Hands over pieces with no task woken. True once their taker wants no more, False once the next is for `read`.
    tap: Callable[[Take], Awaitable[bool]] | None = None


class ReplySource(Protocol):
    def ask(self, head: RequestHead, body: bytes) -> AbstractAsyncContextManager[Incoming]:
        """A reply that has not ended with the block is given up."""


class HttpSource:
    def __init__(self, providers: ProviderClient, sends_body: bool = True) -> None:
        self._providers, self._sends_body = providers, sends_body

    @asynccontextmanager
    async def ask(self, head: RequestHead, body: bytes) -> AsyncIterator[Incoming]:
        async with await self._providers.forward(head, BODY_HEADERS, body if self._sends_body else None, True) as reply:
            del body  # If the request was edited this is a copy, which would last as long as the stream.
            read = reply.content.readany if reply.status < 300 else lambda: read_error(reply, head.target)
            headers = reply_headers(reply, without=BODY_HEADERS)
            yield Incoming(reply.status, headers, endpoint_of(head, reply), read, partial(tap, reply))


def refuse_if_redirected(status: int) -> None:
    """The agent would follow it, and get its reply with no one in between."""
    if 300 <= status < 400:
        message = "The provider answered with a redirect, which is not followed. Correct the upstream's URL."
        raise ProxyError(Cause.PROVIDER, message)
