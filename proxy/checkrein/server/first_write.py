"""Sending a response's head and the start of its body in one system call. uvicorn would make one for each."""

import asyncio

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle


class FirstWrite:
    """Stands in for a response's transport until the second write, or until the writer waits for anything."""

    def __init__(self, cycle: RequestResponseCycle) -> None:
        self._cycle, self._transport = cycle, cycle.transport
        self._held: list[bytes] = []
        self.is_closing = self._transport.is_closing

    def write(self, data: bytes) -> None:
        self._held.append(data)
        if len(self._held) == 1:
            asyncio.get_running_loop().call_soon(self._flush)
        else:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        self._cycle.transport = self._transport
        if self._held and not self.is_closing():
            self._transport.write(b"".join(self._held))
        self._held.clear()
