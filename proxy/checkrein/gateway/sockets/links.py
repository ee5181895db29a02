"""The provider's side of an agent's socket: one socket to each upstream that its turns are routed to."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from checkrein.gateway.sockets.link import Link
from checkrein.gateway.sources import Incoming
from checkrein.upstream.client import ProviderClient
from checkrein.upstream.credentials import Headers
from checkrein.upstream.sockets import ProviderSocket
from checkrein.upstream.targets import RequestHead
from checkrein.wire.responses.socket import ProviderMessage


class Links:
    def __init__(
        self,
        providers: ProviderClient,
        on_unasked: Callable[[ProviderMessage], None],
        on_hang_up: Callable[[int | None], None],
    ) -> None:
        self._providers, self._on_unasked, self._on_hang_up = providers, on_unasked, on_hang_up
        self._by_upstream: dict[str, Link] = {}
        self._opening = asyncio.Lock()
        self.headers: Headers = []  # The provider's, from the latest handshake.

    async def to(self, head: RequestHead) -> Link:
        """A link that we dropped, to stop a reply, is opened again."""
        async with self._opening:
            link = self._by_upstream.get(head.target.name)
            if link and not link.is_dropped:
                return link
            if link:
                await link.close()
            socket = await ProviderSocket.open(self._providers, head)
            link = Link(socket, head.target.key, self._on_unasked, self._on_hang_up)
            self._by_upstream[head.target.name], self.headers = link, socket.headers
            return link

    async def close(self) -> None:
        for link in self._by_upstream.values():
            await link.close()


class LaneSource(NamedTuple):
    links: Links
    lane: str
    on_id: Callable[[str], None]  # It gets the id of each reply that was read to its end.

    @asynccontextmanager
    async def ask(self, head: RequestHead, body: bytes) -> AsyncIterator[Incoming]:
        link = await self.links.to(head)
        async with link.ask(self.lane, body, self.on_id) as incoming:
            yield incoming
