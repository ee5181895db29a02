"""Streams that number the parts of a reply, as Messages, Converse and Interactions do. Such a part is a *block*."""

from abc import ABC, abstractmethod
from typing import ClassVar

from checkrein.core.jsontext import Json
from checkrein.wire.steering import EventMerger


class BlockFormat(ABC):
    """How a dialect spells the events of a block."""

    @abstractmethod
    def index_of(self, event: Json) -> int | None:
        """None for an event about the whole reply."""

    @abstractmethod
    def moved(self, event: Json, index: int) -> Json: ...

    @abstractmethod
    def is_stop(self, event: Json) -> bool: ...

    @abstractmethod
    def stop_event(self, index: int) -> Json: ...

    @abstractmethod
    def text_events(self, index: int, text: str) -> list[Json]:
        """A whole block of text."""


class BlockMerger(EventMerger):
    """Numbers the blocks of each reply after those that the agent has seen."""

    blocks: ClassVar[BlockFormat]

    def __init__(self) -> None:
        super().__init__()
        self._is_open = False
        self._blocks_shown = self._offset = 0
        self._unclosed: set[int] = set()

    def break_off(self, held: list[Json]) -> list[Json]:
        unclosed, self._unclosed = sorted(self._unclosed), set()
        closing = [self.blocks.stop_event(self._offset + index) for index in unclosed]
        self._offset = self._blocks_shown
        return closing

    def _renumbered(self, event: Json, index: int) -> Json:
        if self.blocks.is_stop(event):
            self._unclosed.discard(index)
        else:
            self._unclosed.add(index)
        self._blocks_shown = max(self._blocks_shown, self._offset + index + 1)
        return self.blocks.moved(event, self._offset + index)

    def _open_reply(self, opening: Json) -> list[Json]:
        """The event that opens a reply, if it is the first, and then a block with any lines of ours."""
        events = [] if self._is_open else [opening]
        if self.lines:
            gap = "\n\n" if self._blocks_shown else ""
            events += self.blocks.text_events(self._blocks_shown, gap + self._take_lines())
            self._blocks_shown += 1
        self._is_open, self._offset = True, self._blocks_shown
        return events
