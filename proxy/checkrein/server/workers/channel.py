"""Messages and questions between the main process and one worker."""

import asyncio
import itertools
import logging
import pickle
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple, Self

from checkrein.core.errors import SetupError, StoreError

_LENGTH_BYTES = 4

Handle = Callable[[Any], Awaitable[Any]]

log = logging.getLogger("checkrein")


class ChannelClosedError(Exception):
    """The other process has ended, or could not answer."""


class _Asked(NamedTuple):
    number: int
    message: object


class _Answered(NamedTuple):
    number: int
    value: object = None
    error: Exception | None = None


class Channel:
    """Messages are handled in the order in which they were sent, each until it first waits.

    They are pickled, which is safe because the two ends of a socket pair have no address for anyone else to reach.
    """

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._numbers = itertools.count()
        self._unanswered: dict[int, asyncio.Future[_Answered]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @classmethod
    async def over(cls, end: socket.socket) -> Self:
        return cls(*await asyncio.open_connection(sock=end))

    def tell(self, message: object) -> None:
        if not self._writer.is_closing():
            data = pickle.dumps(message)
            self._writer.write(len(data).to_bytes(_LENGTH_BYTES) + data)

    async def ask(self, message: object) -> Any:
        """Raises ChannelClosedError, or the SetupError or StoreError that the other side's handler raised."""
        if self._writer.is_closing():
            raise ChannelClosedError
        number = next(self._numbers)
        self._unanswered[number] = asyncio.get_running_loop().create_future()
        try:
            self.tell(_Asked(number, message))
            answer = await self._unanswered[number]
        finally:
            del self._unanswered[number]
        if answer.error:
            raise answer.error
        return answer.value

    async def receive(self) -> Any:
        """For a message that must come before any is handled. Raises ChannelClosedError."""
        try:
            length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
            return pickle.loads(await self._reader.readexactly(length))
        except (asyncio.IncompleteReadError, OSError):
            raise ChannelClosedError from None

    async def serve(self, handle: Handle) -> None:
        """Until the other process ends."""
        try:
            while True:
                if isinstance(message := await self.receive(), _Answered):
                    self._settle(message)
                else:
                    self._tasks.add(task := asyncio.create_task(self._handle(handle, message)))
                    task.add_done_callback(self._tasks.discard)
        except ChannelClosedError:
            await asyncio.sleep(0)  # Its last words are handled first.
        finally:
            self._writer.close()
            for number in self._unanswered:
                self._settle(_Answered(number, error=ChannelClosedError()))

    async def close(self) -> None:
        """Once all that was told has been sent."""
        self._writer.close()
        with suppress(OSError):
            await self._writer.wait_closed()

    def _settle(self, answer: _Answered) -> None:
        if (waiting := self._unanswered.get(answer.number)) and not waiting.done():
            waiting.set_result(answer)

    async def _handle(self, handle: Handle, message: object) -> None:
        value = None
        failure: Exception | None = None
        try:
            value = await handle(message.message if isinstance(message, _Asked) else message)
        except (SetupError, StoreError) as error:
            # A subclass may take other arguments, and would then not unpickle.
            failure = SetupError(str(error)) if isinstance(error, SetupError) else StoreError(str(error))
        except Exception:  # Whoever asked must not wait for ever.
            log.exception("A message between processes was lost because of a fault in checkrein.")
            failure = ChannelClosedError()
        if isinstance(message, _Asked):
            self.tell(_Answered(message.number, value, failure))
