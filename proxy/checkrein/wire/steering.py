"""What a dialect provides so that several replies of the model can reach the agent as one.

The replies before the last, with what we answered to them, are *hidden*. The agent never sees their calls, and the
provider sees them on every later request, in their place.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from checkrein.core.calls import Feedback
from checkrein.core.jsontext import Json


class EventMerger(ABC):
    """Rewrites the events of one reply after another into one stream."""

    def __init__(self) -> None:
        self.lines: list[str] = []  # Our status lines, to be sent as soon as the stream has opened.

    @abstractmethod
    def see(self, event: Json) -> list[Json]: ...

    @abstractmethod
    def break_off(self, held: list[Json]) -> list[Json]:
        """End the current reply. Returns the held events that close what the agent has seen opened."""

    @abstractmethod
    def with_lines(self, body: Json) -> Json:
        """Put our lines into a reply that is not streamed."""

    def _take_lines(self) -> str:
        text, self.lines = "".join(f"{line}\n\n" for line in self.lines), []
        return text


class TextMerger(EventMerger):
    """For a stream whose text is one string, so that our lines go in front of the next piece of it."""

    def __init__(self) -> None:
        super().__init__()
        self._has_text = self._needs_gap = False

    def break_off(self, held: list[Json]) -> list[Json]:
        self._needs_gap = self._has_text
        return []

    def _after_lines(self, piece: str) -> str:
        if not (piece or self.lines):
            return piece
        gap = "\n\n" if self._needs_gap else ""
        self._has_text, self._needs_gap = bool(piece), False
        return gap + self._take_lines() + piece


class SteeringFormat(ABC):
    """An *entry* is one member of a request's history: a message, an item or a content."""

    event_merger: type[EventMerger]

    @abstractmethod
    def entries(self, events: Sequence[Json], request: Json) -> list[Json]:
        """A reply as a faithful client would send it back. One that was not streamed is its only event."""

    @abstractmethod
    def results(self, entries: list[Json], answers: Sequence[Feedback]) -> list[Json]:
        """The entries that answer the calls in `entries`."""

    @abstractmethod
    def user_message(self, text: str) -> Json: ...

    @abstractmethod
    def as_resent(self, stored: list[Json], resent: list[Json]) -> list[Json]:
        """The last reply, with the client's own spelling of its calls, which its results refer to, and its markers."""

    def without_thinking(self, entries: list[Json]) -> list[Json]:
        return entries


def after_thinking(parts: list[Json], is_thinking: Callable[[Json], object], added: Json) -> list[Json]:
    """The parts of a reply with one added as early as it can be. Thinking has to stay first."""
    first = next((at for at, part in enumerate(parts) if not is_thinking(part)), len(parts))
    return [*parts[:first], added, *parts[first:]]


def swap_calls(stored: list[Json], resent: list[Json], is_call: Callable[[Json], object]) -> list[Json]:
    """Each stored call gives its place to the client's. One that the client dropped is dropped."""
    theirs = (each for each in resent if is_call(each))
    swapped = [next(theirs, None) if is_call(each) else each for each in stored]
    return [*filter(None, swapped), *theirs]
