"""A Messages reply."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from checkrein.core.calls import CUT_OFF, Call
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.wire.errors import STATUS, error_message
from checkrein.wire.frames import Frame, Outgoing
from checkrein.wire.messages.blocks import text_events, without_empty_blocks
from checkrein.wire.messages.text_deltas import BlockTextDelta, decode_text_delta
from checkrein.wire.messages.usage import read_usage
from checkrein.wire.reader import Reader, TextPlace, places_of, read_call, replace_calls
from checkrein.wire.text_deltas import TextDeltas

_CUT_SHORT = ("max_tokens", "model_context_window_exceeded")
# Claude Code retries a 400 three times, rewriting the history as it goes, but takes 402 and 403 at their word.
_STATUS = STATUS | {Cause.DENIED: 403, Cause.STOPPED: 402}
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


def messages_error(error: ProxyError) -> tuple[int, Json]:
    status = _STATUS[error.cause]
    kind = _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    return status, {"type": "error", "error": {"type": kind, "message": error_message(error)}}


@dataclass
class _PartialToolUse:
    opening: Call  # The call as its block's start has it, which may already be all of it.
    pieces: list[str] = field(default_factory=list)
    closed: bool = False
    incomplete: bool = False  # The provider has said that it is not to be run.


class MessagesReader(Reader):
    def __init__(self, resumable: bool) -> None:
        super().__init__()
        self._reply.resumable = resumable
        self._partials: list[_PartialToolUse] = []
        self._open: dict[int, _PartialToolUse] = {}
        self._ends_in_call = False
        self._usage: Json = {}
        self._stop_details: Json = {}

    def see(self, frame: Frame) -> bool:
        event = frame.data
        index = as_count(event.get("index"))
        match event.get("type"):
            case "content_block_delta":
                delta = as_object(event.get("delta"))
                if index in self._open:
                    self._open[index].pieces.append(as_text(delta.get("partial_json")))
                self._add_text(delta.get("text"))
                self._add_reasoning(delta.get("thinking"))
            case "message_start":
                self._see_message(as_object(event.get("message")), frame)
            case "content_block_start":
                self._open.pop(index, None)
                self._see_block(as_object(event.get("content_block")), index, frame, closed=False)
            case "content_block_stop" if index in self._open:
                partial = self._open[index]
                partial.incomplete = bool(event.get("incomplete"))
                partial.closed = not partial.incomplete
            case "message_delta":
                self._see_ending(as_object(event.get("delta")), event.get("usage"))
            case "message_stop":
                self.ended = self._reply.complete = True
            case "error":
                self._reply.failed = self._reply.complete = True
            case _ if "content" in event or "content_block" in event:
                # The SDKs take the type from the event's name if the data has none.
                self._see_message(event, frame)
                self._see_block(as_object(event.get("content_block")), index, frame, closed=False)
        return bool(self._partials)

    def see_whole(self, frame: Frame) -> None:
        self._see_message(frame.data, frame)
        self._reply.complete = True
        self._reply.failed = frame.data.get("type") == "error"

    def text_deltas(self) -> TextDeltas:
        return TextDeltas(decode_text_delta, self._see_text_delta)

    def text_places(self, event: Json, is_whole: bool) -> Iterator[TextPlace]:
        message = as_object(event.get("message")) or event
        holders = (message.get("content"), event.get("content_block"), event.get("delta"))
        return places_of((each for holder in holders for each in as_objects(holder)), "text")

    def without_empty_text(self, events: list[Outgoing]) -> list[Outgoing]:
        """Nor can the reply be resumed, since its text has changed."""
        kept = without_empty_blocks([each.data if isinstance(each, Frame) else each for each in events])
        for ending in (as_object(event.get("delta")) or event for event in kept):
            if as_object(ending.get("stop_details")).get("resumption"):
                ending |= self._ending_without_calls()
        return [*kept]

    def keepalive(self) -> Json:
        return {"type": "ping"}

    def failure(self, error: ProxyError) -> list[Outgoing]:
        return [messages_error(error)[1]]

    def whole_without_calls(self, body: Json, notice: str) -> Json:
        blocks = [*as_objects(body.get("content")), *filter(_is_call, as_objects(body.get("incomplete_content")))]
        body["content"] = replace_calls(blocks, _is_call, lambda: {"type": "text", "text": self._after_text(notice)})
        if body.get("incomplete_content"):
            body["incomplete_content"] = []
        return body | self._ending_without_calls()

    def tidied(self, held: list[Frame]) -> list[Outgoing] | None:
        """A call that was cut off and will be written again is left out, since it was not judged."""
        if not any(map(self._will_be_resent, self._partials)):
            return None
        kept: list[Outgoing] = []
        cut: set[int] = set()
        for frame in reversed(held):  # Only a block's last event says that it is incomplete.
            event, index = frame.data, as_count(frame.data.get("index"))
            if event.get("type") == "content_block_stop" and event.get("incomplete"):
                cut.add(index)
            if index in cut and as_text(event.get("type")).startswith("content_block"):
                if event["type"] == "content_block_start":
                    cut.remove(index)
            elif as_object(event.get("message")).get("incomplete_content"):
                kept.append(event | {"message": _without_cut_calls(event["message"])})
            else:
                kept.append(_without_cut_calls(event) if event.get("incomplete_content") else frame)
        return kept[::-1]

    def with_line_first(self, held: list[Frame], line: str) -> list[Outgoing]:
        if held[0].data.get("type") != "content_block_start":
            return list(held)
        first = as_count(held[0].data.get("index"))
        moved = (
            frame.data | {"index": index + 1}
            if isinstance(index := frame.data.get("index"), int) and index >= first
            else frame
            for frame in held
        )
        return [*text_events(first, self._after_text(line)), *moved]

    def without_calls(self, held: list[Frame], notice: str) -> list[Outgoing]:
        blocks = _Renumbering(self._after_text(notice))
        frames: list[Outgoing] = []
        sent_stop_reason = False
        for frame in held:
            event = frame.data
            match event.get("type"):
                case "message_start":
                    frames += blocks.start_message(event)
                case "content_block_start":
                    frames += blocks.start(event)
                case "content_block_delta" | "content_block_stop":
                    frames += blocks.continue_block(event)
                case "message_delta":
                    frames.append(event | {"delta": as_object(event.get("delta")) | self._ending_without_calls()})
                    sent_stop_reason = True
                case "message_stop" if not sent_stop_reason:
                    delta = self._ending_without_calls() | {"stop_sequence": None}
                    frames += [{"type": "message_delta", "delta": delta, "usage": self._usage}, frame]
                case "message_stop" | "ping" | "error":
                    frames.append(frame)
                # Any other event among the calls is dropped, as it may be about them.
        return frames

    def _assemble_calls(self) -> tuple[list[Call], list[Call]]:
        calls, alternative_readings = [], []
        for partial in self._partials:
            if self._will_be_resent(partial):
                continue
            call, streamed = partial.opening, "".join(partial.pieces)
            if streamed.strip():
                if call.args:
                    alternative_readings.append(call)
                call = Call.parse(call.id, call.name, streamed, call.namespace)
            hit_limit = self._reply.finish_reason in _CUT_SHORT and self._ends_in_call and partial is self._partials[-1]
            # Unless it can resume, the provider mends an unstreamed call that the limit cut, so that it looks whole.
            hit_limit &= not self._reply.resume_token
            if (hit_limit or not partial.closed) and (call.fault or not streamed.strip()):
                call.fault = CUT_OFF
            calls.append(call)
        return calls, alternative_readings

    def _will_be_resent(self, partial: _PartialToolUse) -> bool:
        return partial.incomplete and bool(self._reply.resume_token)

    def _see_text_delta(self, event: BlockTextDelta) -> bool:
        self._add_text(event.delta.text)
        if event.delta.thinking:
            self._add_reasoning(event.delta.thinking)
        return True

    def _see_message(self, message: Json, frame: Frame) -> None:
        self._reply.id, self._reply.model = as_text(message.get("id")), as_text(message.get("model"))
        for index, block in enumerate(as_objects(message.get("content"))):
            self._see_block(block, index, frame, closed=True)
        for block in as_objects(message.get("incomplete_content")):
            self._see_block(block | {"id": block.get("tool_use_id")}, -1, frame, closed=False)
            if _is_call(block):
                self._partials[-1].incomplete = True
        self._see_ending(message, message.get("usage"))

    def _see_block(self, block: Json, index: int, frame: Frame, closed: bool) -> None:
        self._ends_in_call = _is_call(block)
        self._add_text(block.get("text"))
        self._add_reasoning(block.get("thinking"))
        if self._ends_in_call:
            call = read_call(frame, block.get("id"), block.get("name"), block.get("input"), block.get("toolset_name"))
            self._open[index] = _PartialToolUse(call, closed=closed)
            self._partials.append(self._open[index])

    def _see_ending(self, ending: Json, usage: object) -> None:
        reply = self._reply
        reply.container = as_text(as_object(ending.get("container")).get("id")) or reply.container
        if stop_reason := ending.get("stop_reason"):
            reply.finish_reason, reply.complete = as_text(stop_reason), True
            self._stop_details = as_object(ending.get("stop_details"))
            resumption = as_object(self._stop_details.get("resumption"))
            reply.resume_token = as_text(resumption.get("token")) if resumption.get("type") == "available" else ""
            reply.unfinished = stop_reason in ("pause_turn", "compaction") or bool(reply.resume_token)
        # Counts are running totals, and one that a later event leaves out still stands.
        self._usage |= {key: value for key, value in as_object(usage).items() if value is not None}
        if self._usage:
            reply.usage = read_usage(self._usage)

    def _ending_without_calls(self) -> Json:
        """The stop reason of a reply whose calls were removed. It cannot resume, since its blocks have changed."""
        reason = self._reply.finish_reason
        keeps_reason = reason in (*_CUT_SHORT, "refusal")
        ending: Json = {"stop_reason": reason if keeps_reason else "end_turn"}
        if self._stop_details.get("resumption"):
            ending["stop_details"] = (
                self._stop_details | {"resumption": {"type": "unavailable"}} if keeps_reason else None
            )
        return ending


class _Renumbering:
    """Swaps each stretch of calls in a stream for a notice, leaving no gap in the blocks' indices."""

    def __init__(self, notice: str) -> None:
        self._notice = notice
        self._next: int | None = None
        self._moved: dict[int, int | None] = {}
        self._after_call = False

    def start_message(self, event: Json) -> list[Outgoing]:
        """With programmatic tool calling, the calls and the stop reason can be here already."""
        message = as_object(event.get("message"))
        blocks = as_objects(message.get("content"))
        kept = [block for block in blocks if not _is_call(block)]
        self._moved = {index: None for index, block in enumerate(blocks) if _is_call(block)}
        self._next = len(kept)
        emptied: Json = {"content": kept, "stop_reason": None}
        if "stop_details" in message:
            emptied["stop_details"] = None
        if "incomplete_content" in message:
            emptied["incomplete_content"] = []
        return [event | {"message": message | emptied}, *self._notice_block()]

    def start(self, event: Json) -> list[Outgoing]:
        index = as_count(event.get("index"))
        self._next = index if self._next is None else self._next
        if _is_call(as_object(event.get("content_block"))):
            self._moved[index] = None
            return [] if self._after_call else self._notice_block()
        self._after_call = False
        self._moved[index] = self._take_index()
        return self.continue_block(event)

    def continue_block(self, event: Json) -> list[Outgoing]:
        index = as_count(event.get("index"))
        moved = self._moved.get(index, index)
        if moved is None:
            return []
        if event.get("incomplete"):  # The client discards the block, so its index is free again.
            self._next = moved
        return [event | {"index": moved}]

    def _notice_block(self) -> list[Outgoing]:
        self._after_call = True
        return [*text_events(self._take_index(), self._notice)]

    def _take_index(self) -> int:
        index = self._next or 0
        self._next = index + 1
        return index


def _without_cut_calls(message: Json) -> Json:
    return message | {
        "incomplete_content": [each for each in as_objects(message["incomplete_content"]) if not _is_call(each)]
    }


def _is_call(block: Json) -> bool:
    return block.get("type") in ("tool_use", "incomplete_tool_use")
