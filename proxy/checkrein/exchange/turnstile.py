"""Of a crowd of transactions, one runs in each round of the event loop, so that text flows between them."""

import asyncio


class Turnstile:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    async def pass_through(self) -> None:
        await self._lock.acquire()
        asyncio.get_running_loop().call_soon(self._lock.release)
