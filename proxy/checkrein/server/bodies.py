"""Reading a request's body, within a limit that holds after decompression too."""

import asyncio
import gzip
import io
import sys
import zlib
from collections.abc import AsyncIterator, Callable, Mapping

from checkrein.core.errors import Cause, RefusalError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BODY_BYTES = 64 * 2**20
BODY_PATIENCE = 120

_OPENERS: dict[str, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    "gzip": gzip.open,
    "x-gzip": gzip.open,
    "zstd": zstd.open,
}


async def read_body(chunks: AsyncIterator[bytes], headers: Mapping[str, str]) -> bytes:
    _check_size(int(headers.get("content-length", 0)))
    parts, size = [], 0
    try:
        async with asyncio.timeout(BODY_PATIENCE):
            async for chunk in chunks:
                parts.append(chunk)
                _check_size(size := size + len(chunk))
    except TimeoutError:
        raise RefusalError(Cause.BAD_REQUEST, "The request's body did not arrive in time.") from None
    return _decompress(b"".join(parts), headers.get("content-encoding", "").strip().lower())


def _decompress(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return body
    if encoding not in _OPENERS:
        raise RefusalError(Cause.BAD_REQUEST, "The request's Content-Encoding must be gzip or zstd, if it has one.")
    try:
        with _OPENERS[encoding](io.BytesIO(body)) as stream:
            plain = stream.read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        raise RefusalError(Cause.BAD_REQUEST, f"The request body is not valid {encoding}.") from None
    _check_size(len(plain))
    return plain


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise RefusalError(Cause.TOO_LARGE, f"The request body is larger than {MAX_BODY_BYTES // 2**20} MiB.")
