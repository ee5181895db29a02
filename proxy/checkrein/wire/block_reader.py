"""Reading calls that are streamed as numbered blocks, and taking them out without leaving a gap in the numbers."""

from abc import abstractmethod
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any, ClassVar

from checkrein.core import jsontext
from checkrein.core.calls import CUT_OFF, NOT_JSON, Call
from checkrein.core.jsontext import Json
from checkrein.wire.blocks import BlockFormat
from checkrein.wire.frames import Frame, Outgoing
from checkrein.wire.reader import Reader


@dataclass
class _StreamedCall:
    opening: Call  # The call as its block's start has it, which may already be all of it.
    pieces: list[str] = field(default_factory=list)
    # Some clients ignore the numbers, and add each piece to the call that started last.
    pieces_by_order: list[str] = field(default_factory=list)
    closed: bool = False
    grew_after_closing: bool = False

    def reading(self, pieces: list[str]) -> Call:
        call, written = self.opening, "".join(pieces)
        return Call.parse(call.id, call.name, written, call.namespace, call.kind) if written.strip() else call


class BlockReader(Reader):
    blocks: ClassVar[BlockFormat]

    def __init__(self) -> None:
        super().__init__()
        self._streamed: list[_StreamedCall] = []
        self._by_index: dict[int, _StreamedCall] = {}
        self._listed: list[Call] = []  # Calls that came whole, in a list of the reply's parts.
        self._next_index = 0
        self._openings: dict[int, Frame] = {}  # The first frame of each block.
        self._hit_limit = False  # The reply was ended by a limit on its tokens.

    def with_line_first(self, held: list[Frame], line: str) -> list[Outgoing]:
        if not self._by_index:
            return list(held)
        first = min(self._by_index)
        unsent = self.blocks.text_events(first, self._after_text(line))
        frames: list[Outgoing] = []
        for frame in held:
            if (index := self.blocks.index_of(frame.data)) is None or index < first:
                frames.append(frame)
            else:
                frames += [*unsent, self.blocks.moved(frame.data, index + 1)]
                unsent = []
        return frames

    def without_calls(self, held: list[Frame], notice: str) -> list[Outgoing]:
        """The first call of each stretch gives its number to a notice, and later blocks move up."""
        text = self._after_text(notice)
        vacated = sorted(index for index in self._by_index if index - 1 in self._by_index)
        awaiting_notice = set(self._by_index).difference(vacated)
        closing_notice = [] if self._by_index else self.blocks.text_events(self._next_index, text)
        frames: list[Outgoing] = []
        for frame in held:
            if (index := self.blocks.index_of(frame.data)) is None:
                if self._is_ending(frame):
                    frames += closing_notice
                    closing_notice = []
                frames += self._without_traces_of_calls(frame)
            elif index in awaiting_notice:
                awaiting_notice.remove(index)
                frames += self.blocks.text_events(index - bisect_left(vacated, index), text)
            elif index not in self._by_index:
                frames.append(self.blocks.moved(frame.data, index - bisect_left(vacated, index)))
        return [*frames, *closing_notice]

    @property
    def _has_calls(self) -> bool:
        return bool(self._streamed or self._listed)

    def _without_empty_blocks(self, events: list[Outgoing]) -> list[Outgoing]:
        """The end of a stream, less the blocks that begin in it and have nothing in them."""
        data = [each.data if isinstance(each, Frame) else each for each in events]
        indices = [self.blocks.index_of(event) for event in data]
        present = set(map(id, data))
        empty = {index for index, opening in self._openings.items() if id(opening.data) in present}
        empty -= {index for index, event in zip(indices, data, strict=True) if self._has_content(event)}
        vacated = sorted(empty)
        return [
            each if index is None else self.blocks.moved(event, index - bisect_left(vacated, index))
            for each, event, index in zip(events, data, indices, strict=True)
            if index not in empty
        ]

    def _see_block(self, index: int, frame: Frame) -> None:
        self._openings.setdefault(index, frame)
        self._next_index = max(self._next_index, index + 1)

    def _start_call(self, index: int, opening: Call) -> None:
        self._by_index[index] = _StreamedCall(opening)
        self._streamed.append(self._by_index[index])

    def _add_arguments(self, index: int, piece: Any) -> None:
        if index not in self._by_index:
            self._start_call(index, Call("", "", {}))
        text = piece if isinstance(piece, str) else "" if piece is None else jsontext.dumps(piece).decode()
        call = self._by_index[index]
        call.grew_after_closing |= call.closed and bool(text.strip())
        call.pieces.append(text)
        self._streamed[-1].pieces_by_order.append(text)

    def _stop_block(self, index: int) -> None:
        if index in self._by_index:
            self._by_index[index].closed = True

    def _assemble_calls(self) -> tuple[list[Call], list[Call]]:
        if not self._streamed:
            return self._listed, []
        last = self._by_index.get(self._next_index - 1)
        calls, alternative_readings = [], list(self._listed)
        for each in self._streamed:
            call = each.reading(each.pieces)
            may_be_cut = not each.closed or (self._hit_limit and each is last)
            if may_be_cut and (call.fault or call is each.opening):
                call.fault = CUT_OFF
            elif each.grew_after_closing:  # A client may have run it at its stop.
                call.fault = NOT_JSON
            calls.append(call)
            if each.opening.args:
                alternative_readings.append(each.opening)
            if each.pieces_by_order and each.pieces_by_order != each.pieces:
                by_order = each.reading(each.pieces_by_order)
                alternative_readings += [] if by_order.fault == NOT_JSON else [by_order]
        return calls, alternative_readings

    @abstractmethod
    def _has_content(self, event: Json) -> bool:
        """Whether an event of a block gives it anything but an empty text."""

    @abstractmethod
    def _is_ending(self, frame: Frame) -> bool:
        """Whether no block may follow this frame."""

    @abstractmethod
    def _without_traces_of_calls(self, frame: Frame) -> list[Outgoing]:
        """What becomes of a held frame that belongs to no block. One of an unknown kind is dropped."""
