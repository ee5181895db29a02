"""Taking a reply's body in the socket's callback. aiohttp would wake a task for every piece.

aiohttp has no hook for this, so all that we assume of its insides is here: the connector's `_factory`, a handler's
`_payload`, a reader's `_protocol` and `_buffer`, and the methods that its parser calls on a reader. pyproject.toml
bounds its version for that reason.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.http_exceptions import HttpProcessingError

# A few compressed bytes can come to any size. Past this, aiohttp's own flow control takes over.
MAX_PIECE_BYTES = 2**18

Take = Callable[[bytes], bool]  # Given a piece, says whether it will take another.


def allow_taps(connector: aiohttp.BaseConnector) -> None:
    connector._factory = partial(_TappableHandler, loop=asyncio.get_running_loop())  # type: ignore[assignment]


async def tap(response: aiohttp.ClientResponse, take: Take) -> bool:
    """Give `take` each piece as it comes. True once it wants no more, and False once the rest has to be read."""
    handler, content = response.connection and response.connection.protocol, response.content
    if not isinstance(handler, _TappableHandler) or handler.has_paused or not handler.connected:
        return False
    if type(content) is not aiohttp.StreamReader or content._buffer or content.is_eof() or content.exception():
        return False
    running = handler.tap = _Tap(handler, content, take, "content-encoding" in response.headers)
    content.__class__ = _TappedReader  # The parser keeps the object that it made.
    try:
        return await running.ended
    finally:
        running.end(has_enough=False)
        if running.error:  # The future could not carry it: a timeout in the same instant would take its place.
            raise running.error


class _Tap:
    __slots__ = ("content", "ended", "error", "handler", "is_between_chunks", "is_compressed", "piece", "take")

    def __init__(
        self, handler: "_TappableHandler", content: aiohttp.StreamReader, take: Take, is_compressed: bool
    ) -> None:
        self.handler, self.content, self.take = handler, content, take
        self.piece = bytearray()  # What one read of the socket has given, which may be many HTTP chunks.
        self.is_between_chunks, self.is_compressed = False, is_compressed
        self.error: Exception | None = None
        self.ended: asyncio.Future[bool] = asyncio.get_running_loop().create_future()

    def end(self, has_enough: bool) -> None:
        """The reader is aiohttp's again, and gets whatever was not taken."""
        if self.handler.tap is self:
            self.handler.tap, self.content.__class__ = None, aiohttp.StreamReader
            self.content.feed_data(bytes(self.piece))
        if not self.ended.done():
            self.ended.set_result(has_enough)


class _TappableHandler(ResponseHandler):
    tap: _Tap | None = None
    # For this reply. The parser may then have input left over, which only reading in aiohttp's own way gets out.
    has_paused = False

    def data_received(self, data: bytes) -> None:
        if not (tap := self.tap):
            super().data_received(data)
            return
        size, _, rest = data.partition(b"\r\n") if tap.is_between_chunks else (b"", b"", b"")
        # One whole HTTP chunk, as a provider's pace nearly always gives, would leave the parser as it found it.
        if not ((piece := rest[:-2]) and size == b"%x" % len(piece) and rest[-2:] == b"\r\n"):
            piece = self._parse(tap, data)
        if not piece:
            return
        try:
            if tap.ended.done():  # Its task has just been cancelled.
                tap.piece += piece
                tap.end(has_enough=False)
            elif not tap.take(piece):
                tap.end(has_enough=True)
        except Exception as error:
            tap.error = error
            tap.end(has_enough=True)

    def _parse(self, tap: _Tap, data: bytes) -> bytes:
        tap.is_between_chunks = False
        super().data_received(data)
        if self.tap is not tap:
            return b""
        # After the end of a chunk, the parser may have been given a part of the next one's size.
        tap.is_between_chunks &= data.endswith(b"\n\r\n") and not tap.is_compressed
        piece, tap.piece = bytes(tap.piece), bytearray()
        return piece

    def connection_lost(self, exc: BaseException | None) -> None:
        content, was_malformed = self._payload, isinstance(self.exception(), HttpProcessingError)
        super().connection_lost(exc)
        # After a malformed chunk, aiohttp tells the reader nothing, and it would wait until our timeout.
        if content and (was_malformed or self.tap) and not (content.is_eof() or content.exception()):
            content.set_exception(aiohttp.ClientPayloadError())

    def set_response_params(self, **params: Any) -> None:
        self.has_paused = False
        super().set_response_params(**params)

    def pause_reading(self) -> None:
        self.has_paused = True
        super().pause_reading()

    def resume_reading(self, resume_parser: bool = True) -> None:
        if self.has_paused:  # The reader asks after every HTTP chunk.
            super().resume_reading(resume_parser)


class _TappedReader(aiohttp.StreamReader):
    __slots__ = ()
    _protocol: Any

    def feed_data(self, data: bytes, size: int = 0) -> bool:
        tap = self._protocol.tap
        tap.piece += data
        tap.is_between_chunks = False
        if len(tap.piece) > MAX_PIECE_BYTES:
            tap.end(has_enough=False)
        return False

    def end_http_chunk_receiving(self) -> None:
        self._protocol.tap.is_between_chunks = True

    def feed_eof(self) -> None:
        self._protocol.tap.end(has_enough=False)
        self.feed_eof()

    def set_exception(self, *error: Any) -> None:
        self._protocol.tap.end(has_enough=False)
        self.set_exception(*error)
