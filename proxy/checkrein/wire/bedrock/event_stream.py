"""AWS's binary event streams.

A message is its length, the length of its headers, a checksum of those two, the headers, a payload, and a checksum of
all that.
"""

import struct
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import lru_cache
from zlib import crc32

from checkrein.core import jsontext
from checkrein.core.jsontext import Json, as_object, as_text
from checkrein.wire.frames import Bare, Frame, Framing, Outgoing, unreadable

# The SDKs refuse anything larger.
MAX_HEADERS_BYTES = 128 * 2**10
MAX_PAYLOAD_BYTES = 24 * 2**20

_PRELUDE = struct.Struct(">III")
_CHECKSUM_BYTES = 4
_BYTES, _STRING = 6, 7
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # Of a header's value, by its type.


def _message(kind: str, name: str, payload: Json) -> bytes:
    named = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", _STRING, len(value.encode())) + value.encode()
        for key, value in named.items()
    )
    content = headers + jsontext.dumps(payload)
    lengths = struct.pack(">II", _PRELUDE.size + len(content) + _CHECKSUM_BYTES, len(headers))
    return _with_checksum(_with_checksum(lengths) + content)


def _with_checksum(data: bytes) -> bytes:
    return data + crc32(data).to_bytes(_CHECKSUM_BYTES)


class AwsEventStream(Framing):
    """An exception is read as `{"error": {"type", "message"}}`. A subclass says how an event is read."""

    filler = _message("event", "keepAlive", {})  # The SDKs skip an event of a type that they do not know.

    @staticmethod
    def fits(first_byte: bytes, streamed: bool) -> bool:
        return streamed or first_byte == b"\0"

    def feed(self, chunk: bytes) -> list[Frame]:
        self._buffer += chunk
        frames = []
        while len(self._buffer) >= _PRELUDE.size:
            length, headers_length = self._read_prelude()
            if len(self._buffer) < length:
                break
            frames.append(self._read_message(bytes(self._buffer[:length]), headers_length))
            del self._buffer[:length]
        return frames

    def finish(self) -> list[Frame]:
        if self._buffer:
            raise unreadable("it was cut off")
        return []

    def write(self, frames: Iterable[Outgoing], begun: bool) -> bytes:
        return b"".join(map(self._write, frames))

    def outside_events(self, frame: Frame) -> Outgoing | None:
        return frame if "error" in frame.data else super().outside_events(frame)

    def _read_prelude(self) -> tuple[int, int]:
        length, headers_length, checksum = _PRELUDE.unpack_from(self._buffer)
        if crc32(self._buffer[: _PRELUDE.size - _CHECKSUM_BYTES]) != checksum:
            raise unreadable("a frame of it has a wrong checksum")
        payload_length = length - _PRELUDE.size - headers_length - _CHECKSUM_BYTES
        if headers_length > MAX_HEADERS_BYTES or payload_length > MAX_PAYLOAD_BYTES:
            raise unreadable("a frame of it is too large")
        if payload_length < 0:
            raise unreadable("a frame of it is shorter than its headers")
        return length, headers_length

    def _read_message(self, raw: bytes, headers_length: int) -> Frame:
        if crc32(raw[:-_CHECKSUM_BYTES]).to_bytes(_CHECKSUM_BYTES) != raw[-_CHECKSUM_BYTES:]:
            raise unreadable("a frame of it has a wrong checksum")
        headers_end = _PRELUDE.size + headers_length
        headers = _read_headers(raw[_PRELUDE.size : headers_end])
        frame = Frame(raw, raw[headers_end:-_CHECKSUM_BYTES])
        if headers.get(":message-type") not in ("exception", "error"):
            return self._read_event(headers.get(":event-type", ""), frame)
        said = frame.data.get("message") or frame.data.get("Message") or headers.get(":error-message")
        name = headers.get(":exception-type") or headers.get(":error-code")
        frame.data = {"type": "error", "error": {"type": as_text(name), "message": as_text(said)}}
        return frame

    def _write(self, frame: Outgoing) -> bytes:
        if isinstance(frame, Frame):
            return frame.raw
        if isinstance(frame, Bare):
            error = as_object(frame["error"])
            return _message("exception", error["type"], {"message": error["message"]})
        return _message("event", *self._write_event(frame))

    @abstractmethod
    def _read_event(self, name: str, frame: Frame) -> Frame:
        """`frame` has the message's payload."""

    @abstractmethod
    def _write_event(self, event: Json) -> tuple[str, Json]:
        """The event's type and its payload."""


@lru_cache(maxsize=16)  # A stream repeats the same few.
def _read_headers(written: bytes) -> Mapping[str, str]:
    """A value that is no string is read as an empty one."""
    headers: dict[str, str] = {}
    at = 0
    try:
        while at < len(written):
            name_end = at + 1 + written[at]
            name, kind, at = written[at + 1 : name_end].decode(), written[name_end], name_end + 1
            if kind in (_BYTES, _STRING):
                size, at = int.from_bytes(written[at : at + 2]), at + 2
            else:
                size = _FIXED_SIZES[kind]
            if name in headers or at + size > len(written):
                raise ValueError(name)
            headers[name], at = written[at : at + size].decode() if kind == _STRING else "", at + size
    except (LookupError, ValueError):
        raise unreadable("a frame of it has headers that cannot be read") from None
    return headers
