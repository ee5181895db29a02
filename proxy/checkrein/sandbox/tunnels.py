"""Accepting a sandbox's connections, and carrying their bytes."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

# Of one sandbox. Each takes two of the proxy's descriptors, which it shares with every other agent.
MAX_CONNECTIONS = 512
MAX_HEAD_BYTES = 2**16
CONNECT_TIMEOUT = 10
_CHUNK_BYTES = 2**16

log = logging.getLogger("checkrein")


class Stream(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


Handler = Callable[[Stream], Awaitable[None]]


class Acceptor:
    """Connections beyond the limit wait in the kernel's queue."""

    def __init__(self) -> None:
        self._places = asyncio.Semaphore(MAX_CONNECTIONS)
        self._tasks: set[asyncio.Task[None]] = set()

    def serve(self, listener: socket.socket, handler: Handler) -> None:
        listener.setblocking(False)
        self._start(self._accept(listener, handler))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, work: Awaitable[None]) -> None:
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._tasks.discard)

    async def _accept(self, listener: socket.socket, handler: Handler) -> None:
        while True:
            await self._places.acquire()
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # Most likely the process is out of descriptors, for now.
                self._places.release()
                await asyncio.sleep(0.1)
            else:
                self._start(self._handle(connection, handler))

    async def _handle(self, connection: socket.socket, handler: Handler) -> None:
        try:
            client = Stream(*await asyncio.open_connection(sock=connection, limit=MAX_HEAD_BYTES))
            try:
                await handler(client)
            finally:
                client.writer.close()
        except (OSError, EOFError):
            pass
        except Exception:
            log.exception("a sandbox's connection failed")
        finally:
            self._places.release()


async def dial(addresses: Sequence[str], port: int) -> Stream:
    """To the first of the addresses that answers. Raises OSError."""
    failure: OSError = socket.gaierror()
    for address in addresses:
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                return Stream(*await asyncio.open_connection(address, port, limit=MAX_HEAD_BYTES))
        except OSError as error:
            failure = error
    raise failure


async def join(client: Stream, server: Stream, before_replies: Callable[[], Awaitable[None]] | None = None) -> None:
    """Until both have finished sending, or either fails."""

    async def carry_replies() -> None:
        if before_replies:
            await before_replies()
        await _carry(server.reader, client.writer)

    try:
        async with asyncio.TaskGroup() as both:
            both.create_task(_carry(client.reader, server.writer))
            both.create_task(carry_replies())
    except* (OSError, EOFError, asyncio.LimitOverrunError):
        pass
    finally:
        server.writer.close()


async def to_host_port(port: int, client: Stream) -> None:
    await join(client, await dial(("127.0.0.1", "::1"), port))


async def _carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    while data := await source.read(_CHUNK_BYTES):
        if sink.is_closing():
            raise ConnectionResetError
        sink.write(data)
        await sink.drain()
    with suppress(RuntimeError):  # uvloop's word for a connection that has closed.
        sink.write_eof()
