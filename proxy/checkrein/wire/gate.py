"""Text flows, calls wait. The gate takes a reply's bytes and says which may go on to the agent. It does no I/O."""

from checkrein.core.conversation import Reply
from checkrein.core.errors import ProxyError
from checkrein.core.jsontext import Json, as_object, as_text
from checkrein.wire.dialect import Dialect
from checkrein.wire.frames import EventStream, Frame, Framing, Outgoing, WholeBody, unreadable
from checkrein.wire.request import Request
from checkrein.wire.sent_bytes import SentBytes
from checkrein.wire.text_deltas import TextDeltas

MAX_HELD_BYTES = 64 * 2**20
MAX_HELD_FRAMES = 300_000
_TOO_LARGE = "it is too large to hold"
_BEFORE_CONTENT = b" \t\r\n\xef\xbb\xbf"


class Gate:
    def __init__(self, dialect: Dialect, request: Request, holds_answers: bool = False) -> None:
        """With `holds_answers`, text waits too until the reply turns out to have a call."""
        self._dialect, self._request = dialect, request
        self._reader = request.reader()
        self._text_deltas: TextDeltas | None = None
        self._has_content = False  # Something other than white space has come, and has decided the framing.
        self.framing: Framing = WholeBody()
        self._leading_bytes = bytearray()
        self._sent, self._unsent = SentBytes(), bytearray()  # Together, everything before the first call.
        self.held: list[Frame] = []
        self._size_held = 0
        self._holds_answers = holds_answers
        self._finished: Reply | None = None

    @property
    def is_stream(self) -> bool:
        return not isinstance(self.framing, WholeBody)

    @property
    def sent(self) -> bytes:
        return bytes(self._sent)

    @property
    def error_message(self) -> str:
        """The provider's error message. Ollama's error is a text, and Bedrock's is the body itself."""
        errors = (frame.data.get("error", frame.data) for frame in self.held)
        return "".join(as_text(error) or as_text(as_object(error).get("message")) for error in errors)

    @property
    def holding(self) -> bool:
        return bool(self.held or self._unsent)

    @property
    def ended(self) -> bool:
        return self._reader.ended

    def feed(self, chunk: bytes) -> bytes:
        """The bytes that may be sent now. Raises ProxyError for a reply that cannot be read."""
        if not self._has_content:
            self._leading_bytes += chunk
            self._check_size(len(self._leading_bytes))
            if not (content := chunk.lstrip(_BEFORE_CONTENT)):
                return b""
            self.framing, self._has_content = self._framing_for(content[:1]), True
            if isinstance(self.framing, EventStream):
                self._text_deltas = self._reader.text_deltas()
            chunk, self._leading_bytes = bytes(self._leading_bytes), bytearray()
        framing, text, start = self.framing, self._text_deltas, 0
        while text and not self.held and start < len(chunk) and isinstance(framing, EventStream):
            end = framing.skip_text(chunk, start, text)
            if end - start == len(chunk) and not (self._unsent or self._holds_answers):  # As nearly always.
                if self._sent.add(chunk) > MAX_HELD_BYTES:
                    raise unreadable(_TOO_LARGE)
                return chunk
            self._unsent += chunk[start:end]
            if (start := end) < len(chunk):
                start = framing.end_of_event(chunk, end)
                self._pass_or_hold(framing.feed(chunk[end:start]))
        if start < len(chunk):
            self._pass_or_hold(framing.feed(chunk[start:]))
        self._check_size(self._sent.size + len(self._unsent) + self._size_held + framing.buffered)
        return b"" if self._holds_answers else self._take_unsent()

    def finish(self) -> None:
        """The provider has sent everything. Raises ProxyError if that is not a whole reply."""
        if not self._has_content:
            raise unreadable("it is empty")
        frames = self.framing.finish()
        if self.is_stream:
            self._pass_or_hold(frames, last=True)
        else:
            self._reader.see_whole(frames[0])
            self.held = frames
        reply = self._finished = self._reader.reply()
        if (reply.calls or reply.alternative_readings) and not reply.complete:
            raise unreadable("it was cut off")

    def finish_error(self, body: bytes) -> None:
        """The provider answered with an error status and this body, which may echo a call."""
        self.framing, self._has_content = WholeBody(), True
        try:
            self.held = [Frame(body, body)]
        except ProxyError:
            self.held = [Frame(body)]
        self._reader.see_whole(self.held[0])
        self._finished = self._reader.reply()

    def reply(self) -> Reply:
        """The reply, or as much of it as has come."""
        return self._finished or self._reader.reply()

    def whole(self) -> bytes:
        """The bytes of a finished reply, from which a new gate can pick up where this one is."""
        return self.sent + self._unsent + b"".join(frame.raw for frame in self.held)

    def keepalive(self) -> bytes:
        # Most clients take no event before the one that opens the stream.
        needs_event = self._sent.size or not self.framing.filler
        return self.framing.write_keepalive(self._reader.keepalive() if needs_event else None)

    def with_status_line(self, line: str) -> tuple["Gate", bytes]:
        """A gate for this finished stream with a line of text before its calls, and the bytes to send now."""
        ending = self.framing.write_ending(self._reader.with_line_first(self.held, line), self._has_passed)
        gate = Gate(self._dialect, self._request)
        free = gate.feed(self.sent + self._unsent + ending)
        gate.finish()
        return gate, free[self._sent.size :]

    def release(self) -> bytes:
        """The rest of the reply, calls and all."""
        if tidied := self._reader.tidied(self.held):
            return self._end_with(tidied)
        return self._take_unsent() + b"".join(frame.raw for frame in self.held)

    def withhold(self, notice: str) -> bytes:
        """The rest of the reply, with the notice in place of every call."""
        if self.is_stream:
            return self._end_with(self._reader.without_calls(self.held, notice))
        return self._end_with([self._reader.whole_without_calls(self.held[0].data, notice)])

    def breaking_off(self) -> list[Json]:
        """The held events of a reply that is dropped, with no call in those that close an open part."""
        return self._reader.breaking_off(self.held)

    def fail(self, error: ProxyError) -> bytes:
        """An ending for a stream that has begun, with nothing of what was held."""
        return self.framing.write_ending(self._reader.failure(error), begun=bool(self._sent.size))

    @property
    def _has_passed(self) -> bool:
        return bool(self._sent.size or self._unsent)

    def _framing_for(self, first_byte: bytes) -> Framing:
        # Hosts label streams as JSON and JSON as streams, so the body decides.
        for framing in self._dialect.framings:
            if framing.fits(first_byte, self._request.prompt.streamed):
                return framing()
        raise unreadable("it is neither JSON nor an event stream")

    def _pass_or_hold(self, frames: list[Frame], last: bool = False) -> None:
        reader = self._reader
        for frame in frames:
            has_call = reader.see(frame)
            if reader.hides(frame):
                continue
            # The closing frame waits as well: the agent's next request must find this turn committed.
            if has_call or self.held or reader.ended or last:
                self.held.append(frame)
                self._size_held += len(frame.raw)
                if self._text_deltas:
                    frame.forget_data()  # Most replies are released as they came.
                if reader.undecided_frames is None:
                    self._holds_answers &= not has_call
                elif not (reader.ended or last):
                    self._pass_all_but(reader.undecided_frames)
            else:
                self._unsent += frame.raw

    def _pass_all_but(self, count: int) -> None:
        """The text of the other held frames turned out to begin no call."""
        cleared = len(self.held) - count
        for frame in self.held[:cleared]:
            self._unsent += frame.raw
            self._size_held -= len(frame.raw)
        del self.held[:cleared]

    def _take_unsent(self) -> bytes:
        if unsent := bytes(self._unsent):
            self._unsent.clear()
            self._sent.add(unsent)
        return unsent

    def _end_with(self, frames: list[Outgoing]) -> bytes:
        ending = self.framing.write_ending(frames, begun=self._has_passed)
        return self._take_unsent() + ending

    def _check_size(self, size: int) -> None:
        if size > MAX_HELD_BYTES or len(self.held) > MAX_HELD_FRAMES:
            raise unreadable(_TOO_LARGE)
