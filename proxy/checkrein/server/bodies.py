"""Reading a request's body, within limits that hold after decompression too, and with no stall for other requests."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from checkrein.core.errors import Cause, ProxyError
from checkrein.core.zstandard import zstd
from checkrein.server.memory import MemoryReservation
from checkrein.wire.sizes import BodySize, most_memory

T = TypeVar("T")

MAX_BODY_BYTES = 64 * 2**20
MAX_VALUES = 2_000_000
BODY_TIMEOUT = 120
# Up to this size, a body is parsed on the event loop, and its memory is guessed from its length.
SMALL_BODY_BYTES = 2**18
MEMORY_PER_SMALL_BYTE = 4
# Measuring a body takes longer than parsing it. Up to this size, it is given the most that it could need, if there is
# plenty of room.
UNMEASURED_BODY_BYTES = 2**22
# Up to this size, it has a thread of its own, so that it never waits behind a very large body.
MEDIUM_BODY_BYTES = 2**23

_DECOMPRESSORS: dict[str, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    "": lambda plain: plain,
    "identity": lambda plain: plain,
    "gzip": gzip.open,
    "x-gzip": gzip.open,
    "zstd": zstd.open,
}


class BodyReader:
    def __init__(self) -> None:
        # One thread for each size. More would be no faster, and each parse briefly takes extra memory.
        self._medium, self._large = ThreadPoolExecutor(1, "medium-bodies"), ThreadPoolExecutor(1, "large-bodies")

    async def read(
        self,
        chunks: AsyncIterator[bytes],
        headers: Mapping[str, str],
        reservation: MemoryReservation,
        parse: Callable[[bytes], T],
    ) -> T:
        """Receive, decompress and parse the body. `parse` may be called in another thread."""
        _check_length(int(headers.get("content-length", 0)))
        sent, encoding = await _receive(chunks, reservation), headers.get("content-encoding", "").strip().lower()
        return await self.parse(sent, encoding, reservation, parse)

    async def parse(self, sent: bytes, encoding: str, reservation: MemoryReservation, parse: Callable[[bytes], T]) -> T:
        if len(sent) <= SMALL_BODY_BYTES:
            length = len(_decompress(sent, encoding, SMALL_BODY_BYTES + 1))
            _check_length(length)
            if length <= SMALL_BODY_BYTES:
                await reservation.grow_to(length * MEMORY_PER_SMALL_BYTE)
                return parse(_decompress(sent, encoding, length))

        loop, thread = asyncio.get_running_loop(), self._medium
        if not encoding and len(sent) <= UNMEASURED_BODY_BYTES:
            values, memory = most_memory(sent)
            if values <= MAX_VALUES and reservation.can_spare(memory):
                await reservation.grow_to(memory)
                return await loop.run_in_executor(thread, parse, sent)

        size = await loop.run_in_executor(thread, _measure, sent, encoding, MEDIUM_BODY_BYTES, reservation.limit)
        if size.length > MEDIUM_BODY_BYTES:
            thread = self._large
            size = await loop.run_in_executor(thread, _measure, sent, encoding, MAX_BODY_BYTES, reservation.limit)
        await reservation.grow_to(size.memory)
        return await loop.run_in_executor(thread, lambda: parse(_decompress(sent, encoding, size.length)))

    def close(self) -> None:
        for thread in (self._medium, self._large):
            thread.shutdown(wait=False, cancel_futures=True)


async def _receive(chunks: AsyncIterator[bytes], reservation: MemoryReservation) -> bytes:
    """Memory is taken as bytes arrive, so a large Content-Length alone reserves nothing."""
    body = io.BytesIO()
    try:
        async with asyncio.timeout(BODY_TIMEOUT):
            async for chunk in chunks:
                body.write(chunk)
                _check_length(body.tell())
                await reservation.grow_to(body.tell())
    except TimeoutError:
        raise ProxyError(Cause.BAD_REQUEST, "The request's body did not arrive in time.") from None
    return body.getvalue()


def _measure(sent: bytes, encoding: str, stop_after: int, max_memory: int) -> BodySize:
    """Find the decompressed size without keeping the text. Stops once it is past `stop_after` bytes."""
    size = BodySize()
    with _decompressing(sent, encoding) as stream:
        while size.length <= stop_after and (piece := stream.read(SMALL_BODY_BYTES)):
            size.add(piece)
            _check_length(size.length)
            if size.values > MAX_VALUES:
                raise ProxyError(Cause.TOO_LARGE, f"The request has more than {MAX_VALUES:,} JSON values.")
            if size.text_memory > max_memory:
                raise ProxyError(Cause.TOO_LARGE, "The request's text takes more memory than --body-memory allows.")
    return size


def _decompress(sent: bytes, encoding: str, limit: int) -> bytes:
    if not encoding:
        return sent[:limit]
    with _decompressing(sent, encoding) as stream:
        return stream.read(limit)


@contextmanager
def _decompressing(sent: bytes, encoding: str) -> Iterator[io.BufferedIOBase]:
    if encoding not in _DECOMPRESSORS:
        raise ProxyError(Cause.BAD_REQUEST, "The request's Content-Encoding must be gzip or zstd, if it has one.")
    try:
        with _DECOMPRESSORS[encoding](io.BytesIO(sent)) as stream:
            yield stream
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        raise ProxyError(Cause.BAD_REQUEST, f"The request body is not valid {encoding}.") from None


def _check_length(length: int) -> None:
    if length > MAX_BODY_BYTES:
        raise ProxyError(Cause.TOO_LARGE, f"The request body is larger than {MAX_BODY_BYTES // 2**20} MiB.")
