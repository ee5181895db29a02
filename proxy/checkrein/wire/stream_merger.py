"""One reply for the agent out of several from the model. Each goes through a gate of its own first."""

from checkrein.core import jsontext
from checkrein.core.jsontext import Json
from checkrein.wire.dialect import Dialect
from checkrein.wire.frames import Frame, Outgoing
from checkrein.wire.gate import Gate


class StreamMerger:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect, self._events = dialect, dialect.steering.event_merger()
        self.shown = bytearray()  # All that the agent has been given.

    def break_off(self, gate: Gate, lines: list[str]) -> bytes:
        """The bytes that close the part of a reply that the agent has seen. The rest of that reply is dropped."""
        if not self.shown and gate.sent:  # The first reply, which went out untouched.
            self.shown += gate.sent
            for event in events_in(gate.sent, gate):
                self._events.see(event)
        closing = self._events.break_off(gate.breaking_off() if self.shown else [])
        self._events.lines += lines
        return self._write(list(closing), gate, is_last=False)

    def pass_on(self, data: bytes, gate: Gate, is_last: bool) -> bytes:
        """`data` is what the gate of the current reply has let through."""
        if not gate.is_stream:
            is_reply = self._events.lines and not gate.reply().failed
            whole = jsontext.dumps(self._events.with_lines(jsontext.loads(data))) if is_reply else data
            self.shown += whole
            return whole
        outgoing: list[Outgoing] = []
        for frame in _frames(data, gate):
            other = gate.framing.outside_events(frame)
            outgoing += self._events.see(frame.data) if other is None else [other]
        return self._write(outgoing, gate, is_last)

    def _write(self, outgoing: list[Outgoing], gate: Gate, is_last: bool) -> bytes:
        write = gate.framing.write_ending if is_last else gate.framing.write
        written = write(outgoing, begun=bool(self.shown))
        self.shown += written
        return written


def events_in(data: bytes, gate: Gate) -> list[Json]:
    """The events in bytes that the gate has let through."""
    if not gate.is_stream:
        return [jsontext.as_object(jsontext.loads(data))] if data.strip() else []
    return [frame.data for frame in _frames(data, gate) if frame.data]


def _frames(data: bytes, gate: Gate) -> list[Frame]:
    framing = type(gate.framing)()
    return framing.feed(data) + framing.finish()
