"""Taking a worker's share of the connections that wait on the common socket.

Left alone, whichever worker woke first would take a whole crowd, and agents keep their connections for minutes. So one
that has more than another waits a moment for that one, and accepts after all if it is too busy or stuck.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvicorn

from checkrein.server.workers.load_table import NOT_ACCEPTING, LoadTable

PAUSE, MOST_PAUSES = 0.001, 10
MOST_AT_ONCE = 64
PAUSE_WITHOUT_FILES = 0.1


class _ReportingSet(set[Any]):
    """uvicorn's protocols add themselves to a set, and take themselves out."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        super().__init__()
        self._on_change = on_change

    def discard(self, connection: object) -> None:
        super().discard(connection)
        self._on_change()

    def remove(self, connection: object) -> None:
        self.discard(connection)


class FairAcceptor:
    def __init__(self, server: uvicorn.Server, listener: socket.socket, table: LoadTable, row: int) -> None:
        self._server, self._listener, self._counts, self._row = server, listener, table.connections, row
        self._loop = asyncio.get_running_loop()
        self._open = server.server_state.connections = _ReportingSet(self._publish)
        self._opening: set[asyncio.Task[None]] = set()
        self._is_accepting = False
        self._pauses = self._least = 0
        self._out_of_turn = 1  # How many it takes after waiting in vain. It doubles while that goes on.

    def start(self) -> None:
        self._listener.setblocking(False)
        self._is_accepting = True
        self._publish()
        self._listen()

    def stop(self) -> None:
        if self._is_accepting:
            self._is_accepting = False
            self._loop.remove_reader(self._listener)
        self._publish()
        self._listener.close()

    def _listen(self) -> None:
        if self._is_accepting:
            self._loop.add_reader(self._listener, self._take_share)

    def _pause(self, seconds: float) -> None:
        self._loop.remove_reader(self._listener)
        self._loop.call_later(seconds, self._listen)

    def _take_share(self) -> None:
        if not self._is_ahead():
            self._pauses, self._out_of_turn = 0, 1
            for _ in range(MOST_AT_ONCE):
                if not self._accept() or self._is_ahead():
                    return
        elif self._is_passed_over():
            for _ in range(self._out_of_turn):
                if not self._accept():
                    break
            self._pauses, self._out_of_turn = 0, min(2 * self._out_of_turn, MOST_AT_ONCE)
        else:
            self._pause(PAUSE)

    def _is_ahead(self) -> bool:
        return self._counts[self._row] > min(self._counts)

    def _is_passed_over(self) -> bool:
        """Whether those behind have taken nothing through all our pauses."""
        least, self._least = self._least, min(self._counts)
        if least != self._least:
            self._pauses, self._out_of_turn = 0, 1
        self._pauses += 1
        return self._pauses > MOST_PAUSES

    def _accept(self) -> bool:
        try:
            connection, _ = self._listener.accept()
        except (BlockingIOError, ConnectionError):  # Another worker was quicker, or the client gave up.
            return False
        except OSError:  # Out of files or memory, and the socket stays readable.
            self._pause(PAUSE_WITHOUT_FILES)
            return False
        self._opening.add(task := self._loop.create_task(self._serve(connection)))
        task.add_done_callback(self._opened)
        self._publish()
        return True

    async def _serve(self, connection: socket.socket) -> None:
        config: Any = self._server.config
        state = self._server.server_state
        with suppress(OSError):
            await self._loop.connect_accepted_socket(
                lambda: config.http_protocol_class(config=config, server_state=state, app_state={}), connection
            )

    def _opened(self, task: asyncio.Task[None]) -> None:
        self._opening.discard(task)
        self._publish()

    def _publish(self) -> None:
        self._counts[self._row] = len(self._open) + len(self._opening) if self._is_accepting else NOT_ACCEPTING
