"""Following a reply, which each dialect does in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from checkrein.core import jsontext
from checkrein.core.calls import CUT_OFF, REPEATED_KEY, Call
from checkrein.core.conversation import Reply
from checkrein.core.errors import ProxyError
from checkrein.core.jsontext import Json
from checkrein.wire.frames import Frame, Outgoing
from checkrein.wire.text_deltas import TextDeltas


class TextPlace(NamedTuple):
    """Where an event or a whole body has some of the reply's text, which is `holder[key]`."""

    holder: Json
    key: str
    choice: int = 0
    is_copy: bool = False  # It repeats text that a stream also sends in pieces.


class Reader(ABC):
    """Follows one reply, and rewrites the part of it that was held."""

    # Set while frames wait only because their text might be the start of a call: how many of the latest still have to.
    undecided_frames: int | None = None

    def __init__(self) -> None:
        self._reply = Reply()
        self._text, self._reasoning = bytearray(), bytearray()  # A list of short strings takes ten times as much.
        self.ended = False  # The last frame that means anything has come.

    @abstractmethod
    def see(self, frame: Frame) -> bool:
        """Take in a frame of a stream. True if it holds any part of a call."""

    @abstractmethod
    def see_whole(self, frame: Frame) -> None:
        """Take in a reply that was not streamed."""

    def text_deltas(self) -> TextDeltas | None:
        """A quicker way to take in the server-sent events that only add text, for as long as nothing is held.

        A reader that has one must not count on a held frame's `data` staying the same object.
        """
        return None

    def reply(self) -> Reply:
        self._reply.text = self._text.decode("utf-8", "surrogatepass")
        self._reply.reasoning = self._reasoning.decode("utf-8", "surrogatepass")
        return self._with_calls()

    def _with_calls(self) -> Reply:
        self._reply.calls, self._reply.alternative_readings = self._assemble_calls()
        if self._reply.failed:  # More calls may have been meant to follow.
            for call in self._reply.calls:
                call.fault = CUT_OFF
        self._reply.alternative_readings = [
            alternative
            for alternative in self._reply.alternative_readings
            if not any(_same_reading(alternative, call) for call in self._reply.calls)
        ]
        return self._reply

    @abstractmethod
    def _assemble_calls(self) -> tuple[list[Call], list[Call]]:
        """The reply's calls, and the alternative readings of them that some client would run."""

    @abstractmethod
    def without_calls(self, held: list[Frame], notice: str) -> list[Outgoing]:
        """The held end of a stream, with the notice in place of the calls."""

    @abstractmethod
    def with_line_first(self, held: list[Frame], line: str) -> list[Outgoing]:
        """The held end of a stream, with a line of text before the calls if there is a place for one."""

    @abstractmethod
    def whole_without_calls(self, body: Json, notice: str) -> Json: ...

    @abstractmethod
    def failure(self, error: ProxyError) -> list[Outgoing]:
        """How to end a stream that has begun, so that clients show the error."""

    def text_places(self, event: Json, is_whole: bool) -> Iterable[TextPlace]:
        """Every place in an event or a whole body where a client reads the reply's text, but not its reasoning."""
        raise NotImplementedError

    def without_empty_text(self, events: list[Outgoing]) -> list[Outgoing]:
        """Drop the parts that lost all their text, if the provider would refuse them when they are sent back."""
        return events

    def breaking_off(self, held: list[Frame]) -> list[Json]:
        """The held events of a reply that is dropped, of which those that close an open part are still sent."""
        return [frame.data for frame in held]

    def keepalive(self) -> Json | None:
        """An event that says nothing. None is a blank line."""
        return None

    def hides(self, frame: Frame) -> bool:
        """Whether the frame answers something that we asked for and the agent did not."""
        return False

    def tidied(self, held: list[Frame]) -> list[Outgoing] | None:
        """The held frames made unambiguous, if clients could assemble them into other calls than were judged."""
        return None

    def _add_text(self, text: Any) -> None:
        if text and isinstance(text, str):
            self._text += text.encode("utf-8", "surrogatepass")
            self._reply.output_chars += len(text)

    def _add_reasoning(self, text: Any) -> None:
        if text and isinstance(text, str):
            self._reasoning += text.encode("utf-8", "surrogatepass")
            self._reply.output_chars += len(text)

    def _count_output(self, text: Any) -> None:
        if isinstance(text, str):
            self._reply.output_chars += len(text)

    def _after_text(self, notice: str) -> str:
        """Clients join a reply's texts with nothing between them."""
        return f"\n\n{notice}" if self._text else notice


def read_call(frame: Frame, id: Any, name: Any, arguments: Any, namespace: Any = "", kind: str = "") -> Call:
    """Parse a call whose fields were taken from `frame`."""
    call = Call.parse(jsontext.as_text(id), jsontext.as_text(name), arguments, jsontext.as_text(namespace), kind)
    # Arguments that came as an object lost any repeated key when the frame was parsed.
    if arguments and not isinstance(arguments, str) and frame.repeats_a_key():
        call.fault = REPEATED_KEY
    return call


def places_of(holders: Iterable[Json], key: str, choice: int = 0, is_copy: bool = False) -> Iterator[TextPlace]:
    return (TextPlace(each, key, choice, is_copy) for each in holders if isinstance(each.get(key), str))


def replace_calls(entries: Iterable[Any], is_call: Callable[[Json], bool], notice: Callable[[], Json]) -> list[Any]:
    """Put a notice for each stretch of calls. Merely removing them would join the reasoning on either side."""
    kept: list[Any] = []
    in_stretch = False
    for entry in entries:
        was_in_stretch, in_stretch = in_stretch, isinstance(entry, dict) and is_call(entry)
        if not in_stretch:
            kept.append(entry)
        elif not was_in_stretch:
            kept.append(notice())
    return kept


def _same_reading(one: Call, other: Call) -> bool:
    return (one.name, one.namespace, one.fault, one.digest) == (other.name, other.namespace, other.fault, other.digest)
