"""The messages of a WebSocket as a stream of bytes, which a gate can read and a store can keep like any other."""

from collections.abc import Iterable

from checkrein.core import jsontext
from checkrein.core.jsontext import Json
from checkrein.wire.frames import Frame, Framing, Outgoing

END = b"\xff"  # It follows each message. A message is UTF-8, which never has this byte.


class SocketMessages(Framing):
    filler = b'{"type":"keepalive"}' + END

    @staticmethod
    def fits(first_byte: bytes, streamed: bool) -> bool:
        return True

    def feed(self, chunk: bytes) -> list[Frame]:
        *messages, rest = (bytes(self._buffer) + chunk).split(END)
        self._buffer[:] = rest
        return [Frame(message + END, message) for message in messages]

    def finish(self) -> list[Frame]:
        return []

    def write(self, frames: Iterable[Outgoing], begun: bool) -> bytes:
        return b"".join(frame.raw if isinstance(frame, Frame) else jsontext.dumps(frame) + END for frame in frames)

    def write_keepalive(self, event: Json | None) -> bytes:
        return self.filler


def messages_in(data: bytes) -> list[bytes]:
    """An error's body has no end mark, and is one message."""
    return data.removesuffix(END).split(END) if data else []
