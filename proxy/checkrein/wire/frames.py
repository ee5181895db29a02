"""Cutting a reply's bytes into frames, and writing frames of our own in the same style."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import pairwise

from checkrein.core import jsontext
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json
from checkrein.wire.text_deltas import TextDeltas

DONE = b"[DONE]"
_CR = ord("\r")


def unreadable(what: str) -> ProxyError:
    return ProxyError(Cause.PROVIDER, f"The provider's reply was withheld because {what}.")


class Frame:
    """The bytes as they came, the JSON text among them, and that JSON parsed. `data` is empty if there is none."""

    __slots__ = ("_data", "_repeats_a_key", "payload", "raw")

    def __init__(self, raw: bytes, payload: bytes = b"") -> None:
        self.raw = raw
        self.payload = payload
        self._data: Json | None = self._parse()
        self._repeats_a_key: bool | None = None

    @property
    def data(self) -> Json:
        if self._data is None:
            self._data = self._parse()
        return self._data

    @data.setter
    def data(self, data: Json) -> None:
        self._data = data

    def forget_data(self) -> None:
        """It takes several times the memory of the bytes, and is parsed again if it is wanted."""
        self._data = None

    def repeats_a_key(self) -> bool:
        if self._repeats_a_key is None:
            try:
                jsontext.loads_strictly(self.payload.decode("utf-8-sig", errors="replace"))
                self._repeats_a_key = False
            except ValueError as error:
                self._repeats_a_key = isinstance(error, jsontext.RepeatedKeyError)
        return self._repeats_a_key

    def _parse(self) -> Json:
        # Without a brace there is no object, so no call: [DONE] and home-made heartbeats pass.
        if b"{" not in self.payload:
            return {}
        try:
            data = jsontext.loads(self.payload)
        except ValueError:
            raise unreadable("a part of it is not JSON") from None
        if not isinstance(data, dict):
            raise unreadable("a part of it is not a JSON object")
        return data


class Bare(dict[str, object]):
    """An error to write outside the stream's events: with no `data:` before it, or as an AWS exception."""


# A frame that is passed on untouched, or an object to write.
Outgoing = Frame | Json


class Framing(ABC):
    """One way in which a reply's bytes are divided. A dialect lists those that its providers use."""

    filler = b"\n"  # What every client skips, even before the first event. Empty if there is no such thing.

    def __init__(self) -> None:
        self._buffer = bytearray()

    @property
    def buffered(self) -> int:
        return len(self._buffer)

    @staticmethod
    @abstractmethod
    def fits(first_byte: bytes, streamed: bool) -> bool:
        """Whether a reply is of this kind, by its first byte after any white space and by what was asked for."""

    @abstractmethod
    def feed(self, chunk: bytes) -> list[Frame]: ...

    @abstractmethod
    def finish(self) -> list[Frame]:
        """The frames in whatever was left when the stream ended."""

    @abstractmethod
    def write(self, frames: Iterable[Outgoing], begun: bool) -> bytes:
        """A part of a stream. `begun` says whether any of it has been sent."""

    def write_ending(self, frames: Iterable[Outgoing], begun: bool) -> bytes:
        """The rest of a stream."""
        return self.write(frames, begun)

    def write_keepalive(self, event: Json | None) -> bytes:
        return self.write([event], begun=True) if event else self.filler

    def outside_events(self, frame: Frame) -> Outgoing | None:
        """What to write for a frame that is none of the reply's events, and None for one that is."""
        return None if frame.data else frame


class EventStream(Framing):
    """Server-sent events."""

    name_key = ""  # The field of an event that its `event:` line repeats, if it has such a line.

    # Lines end at LF, CRLF or CR and nowhere else: U+2028 may stand inside a JSON string.
    _BLANK_LINE = re.compile(rb"(?:\r\n|\n|\r(?!\n))(?:\r\n|\n|\r(?=[^\n]))|\r\r")
    _BLANK_LINE_WITHOUT_CR = re.compile(rb"\n\n")
    _LIKELY_END = re.compile(rb"\n\r?\n")
    _FIELDS_WITHOUT_DATA = (b":", b"event:", b"id:", b"retry:")
    # An event with one line of data. A search for CR is quicker after the match than as a part of it.
    _ONE_LINE = re.compile(rb"(?:event: [a-z_.]+\n)?data: (\{.*)\n\n")
    _ONE_LINE_WITH_CR = re.compile(rb"(?:event: [a-z_.]+\r\n)?data: (\{.*)\r\n\r\n")

    def __init__(self) -> None:
        super().__init__()
        self._has_cr = False

    @staticmethod
    def fits(first_byte: bytes, streamed: bool) -> bool:
        return first_byte in b":deir"  # A comment, or the first letter of a field.

    def feed(self, chunk: bytes) -> list[Frame]:
        self._has_cr = self._has_cr or b"\r" in chunk
        if not (self._has_cr or self._buffer) and chunk.endswith(b"\n\n"):  # Whole events, as nearly always.
            *events, rest = chunk.split(b"\n\n")
            self._buffer += rest
            return [self._read(event + b"\n\n") for event in events]
        # Only new bytes are searched, so an event that comes in many pieces is not searched many times.
        search_from = max(0, len(self._buffer) - 3)
        self._buffer += chunk
        blank_line = self._BLANK_LINE if self._has_cr else self._BLANK_LINE_WITHOUT_CR
        if not (ends := [blank.end() for blank in blank_line.finditer(self._buffer, search_from)]):
            return []
        whole = bytes(self._buffer[: ends[-1]])
        del self._buffer[: ends[-1]]
        return [self._read(whole[start:end]) for start, end in pairwise([0, *ends])]

    def skip_text(self, chunk: bytes, start: int, text: TextDeltas) -> int:
        """Has `text` see the whole text events that begin at `start`, and says where they end. Feed the rest."""
        if self._buffer:
            return start
        match, (decode, see) = (self._ONE_LINE_WITH_CR if self._has_cr else self._ONE_LINE).match, text
        while (event := match(chunk, start)) and _CR not in (payload := event[1]):
            try:
                decoded = decode(payload)
            except (ValueError, RecursionError):
                break
            if not see(decoded):
                break
            start = event.end()
        return start

    def end_of_event(self, chunk: bytes, start: int) -> int:
        """The next place at which `skip_text` may be worth another try."""
        blank_line = self._LIKELY_END.search(chunk, start)
        return blank_line.end() if blank_line else len(chunk)

    def finish(self) -> list[Frame]:
        return [self._read(bytes(self._buffer))] if self._buffer else []

    def write(self, frames: Iterable[Outgoing], begun: bool) -> bytes:
        return b"".join(
            self._with_blank_line(frame.raw) if isinstance(frame, Frame) else self._write(frame) for frame in frames
        )

    def outside_events(self, frame: Frame) -> Outgoing | None:
        return Bare(frame.data) if frame.data and b"data:" not in frame.raw else super().outside_events(frame)

    def _read(self, raw: bytes) -> Frame:
        if not self._has_cr and raw.startswith(b"data: {") and raw.find(b"\n") == len(raw) - 2:  # Nearly every event.
            return Frame(raw, raw[6:])
        payload = []
        for line in raw.removeprefix(b"\xef\xbb\xbf").splitlines():
            if line.startswith(b"data:"):
                payload.append(line[5:])
            elif line and not line.startswith(self._FIELDS_WITHOUT_DATA):
                payload.append(line)  # Google's SDK reads a bare line as JSON too.
        return Frame(raw, b"\n".join(payload).strip())

    def _write(self, event: Json) -> bytes:
        newline = b"\r\n" if self._has_cr else b"\n"
        if isinstance(event, Bare):
            return jsontext.dumps(event) + newline
        is_named = self.name_key and self.name_key in event
        name = f"event: {event[self.name_key]}".encode() + newline if is_named else b""
        return name + b"data: " + jsontext.dumps(event) + newline * 2

    @staticmethod
    def _with_blank_line(raw: bytes) -> bytes:
        """A stream's last event may lack its blank line, and would run into what we write after it."""
        return raw if raw.endswith((b"\n\n", b"\r\n\r\n", b"\r\r")) else raw + b"\n\n"


class NamedEventStream(EventStream):
    name_key = "type"


class JsonArray(Framing):
    """One array, written element by element. Each frame's bytes begin with the bracket or comma before it."""

    _STRUCTURE = re.compile(rb'[{}"]')
    _IN_STRING = re.compile(rb'["\\]')

    def __init__(self) -> None:
        super().__init__()
        self._scanned = self._depth = self._opening = 0
        self._in_string = False

    @staticmethod
    def fits(first_byte: bytes, streamed: bool) -> bool:
        return first_byte == b"["

    def feed(self, chunk: bytes) -> list[Frame]:
        self._buffer += chunk
        frames = []
        while match := (self._IN_STRING if self._in_string else self._STRUCTURE).search(self._buffer, self._scanned):
            symbol, self._scanned = bytes(match[0]), match.end()
            if symbol == b"\\":
                self._scanned += 1
            elif symbol == b'"':
                self._in_string = not self._in_string
            elif symbol == b"{":
                if not self._depth:
                    self._opening = match.start()
                self._depth += 1
            else:
                self._depth -= 1
                if self._depth <= 0:
                    frames.append(self._take_element())
        self._scanned = max(self._scanned, len(self._buffer))
        return frames

    def finish(self) -> list[Frame]:
        if self._buffer.strip(b"[], \t\r\n"):
            raise unreadable("it was cut off")
        return [Frame(bytes(self._buffer))]

    def write(self, frames: Iterable[Outgoing], begun: bool) -> bytes:
        objects = (frame.data if isinstance(frame, Frame) else frame for frame in frames)
        elements = b",".join(jsontext.dumps(each) for each in objects if each)
        return (b"," if begun else b"[") + elements if elements else b""

    def write_ending(self, frames: Iterable[Outgoing], begun: bool) -> bytes:
        elements = self.write(frames, begun)
        return elements + b"]" if elements or begun else b"[]"

    def write_keepalive(self, event: Json | None) -> bytes:
        return self.filler

    def _take_element(self) -> Frame:
        raw = bytes(self._buffer[: self._scanned])
        if self._depth < 0:
            raise unreadable("a part of it is not JSON")
        del self._buffer[: self._scanned]
        self._scanned = 0
        return Frame(raw, raw[self._opening :])


class JsonLines(Framing):
    """One object to a line. It begins as a whole body does, so only the request tells the two apart."""

    filler = b""  # Clients parse even a blank line.

    @staticmethod
    def fits(first_byte: bytes, streamed: bool) -> bool:
        return streamed and first_byte == b"{"

    def feed(self, chunk: bytes) -> list[Frame]:
        self._buffer += chunk
        if b"\n" not in chunk:
            return []
        *lines, rest = bytes(self._buffer).split(b"\n")
        self._buffer = bytearray(rest)
        return [Frame(line + b"\n", line) for line in lines]

    def finish(self) -> list[Frame]:
        rest = bytes(self._buffer)
        return [Frame(rest, rest)] if rest else []

    def write(self, frames: Iterable[Outgoing], begun: bool) -> bytes:
        lines = (
            frame.raw.removesuffix(b"\n") if isinstance(frame, Frame) else jsontext.dumps(frame) for frame in frames
        )
        return b"".join(line + b"\n" for line in lines)


class WholeBody(Framing):
    """A reply that is not streamed: a single frame, once it has all come."""

    @staticmethod
    def fits(first_byte: bytes, streamed: bool) -> bool:
        return first_byte == b"{"

    def feed(self, chunk: bytes) -> list[Frame]:
        self._buffer += chunk
        return []

    def finish(self) -> list[Frame]:
        raw = bytes(self._buffer)
        return [Frame(raw, raw)]

    def write(self, frames: Iterable[Outgoing], begun: bool) -> bytes:
        return b"".join(frame.raw if isinstance(frame, Frame) else jsontext.dumps(frame) for frame in frames)
