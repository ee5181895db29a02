"""Kept-alive connections, and telling one that was already closed from a provider that failed."""

import time
from contextvars import ContextVar
from typing import Any

import aiohttp
from aiohttp.connector import Connection

# A close that crossed our request on the wire shows within a round trip. After that, the provider may have begun work.
STALE_WITHIN = 0.5
MOST_IDLE = 500  # For each host. When a crowd of streams ends, the rest would only hold memory and files.

# When this task's latest request was given a used connection. None if it got a new one.
_reused_at: ContextVar[float | None] = ContextVar("reused_at", default=None)


class ReusingConnector(aiohttp.TCPConnector):
    """aiohttp's tracing would tell of reuse too, at a cost to every request."""

    def __init__(self) -> None:
        super().__init__(limit=0)

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        _reused_at.set(None)
        connection = await super().connect(*arguments, **options)
        if getattr(connection.protocol, "was_used", False):
            _reused_at.set(time.monotonic())
        connection.protocol.was_used = True  # type: ignore[union-attr]
        return connection

    def _release(self, key: Any, protocol: Any, *, should_close: bool = False) -> None:
        super()._release(key, protocol, should_close=should_close or len(self._conns.get(key, ())) >= MOST_IDLE)


def was_stale(error: aiohttp.ClientConnectionError) -> bool:
    """Whether this task's request failed only because the server had finished with its connection."""
    # aiohttp puts the part of a reply that did come in place of the message.
    has_replied = isinstance(error, aiohttp.ServerDisconnectedError) and not isinstance(error.message, str)
    reused_at = _reused_at.get()
    return reused_at is not None and time.monotonic() - reused_at < STALE_WITHIN and not has_replied
