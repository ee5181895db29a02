"""A Responses reply. A stream gives each call up to four times, and clients differ on which version they run."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from checkrein.core.calls import CUT_OFF, Call
from checkrein.core.errors import ProxyError
from checkrein.core.jsontext import Json, as_object, as_objects, as_text
from checkrein.wire.errors import error_message
from checkrein.wire.frames import Frame, Outgoing
from checkrein.wire.history import split_content
from checkrein.wire.reader import Reader, TextPlace, places_of, read_call
from checkrein.wire.responses import items
from checkrein.wire.responses.rewriting import TERMINAL, CallRemover, with_message_first
from checkrein.wire.responses.text_deltas import ResponseTextDelta, decode_text_delta
from checkrein.wire.responses.usage import read_usage
from checkrein.wire.text_deltas import TextDeltas

_REASONING_DELTAS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_CALL_EVENTS = ("function_call", "custom_tool_call", "shell_call", "apply_patch_call")


@dataclass
class _CallVersions:
    """Every version of one call in a stream: its opening, its fragments, and each copy that claims to be whole."""

    item: Json = field(default_factory=dict)
    opening: Call | None = None
    pieces: list[str] = field(default_factory=list)
    whole: list[Call] = field(default_factory=list)

    def with_payload(self, payload: str) -> Call:
        arguments = {"input": payload} if items.kind_of(self.item) == "custom_tool_call" else payload
        opening = self.opening or Call("", "", {})
        return Call.parse(opening.id, opening.name, arguments, opening.namespace, opening.kind)

    def readings(self) -> list[Call]:
        """Every way that a client could read the call, the most final first."""
        readings = self.whole[::-1]
        if self.pieces and (self.opening or not readings):
            # Some clients add the fragments to what the opening held, and some start afresh.
            payloads = dict.fromkeys([_payload(self.item) + "".join(self.pieces), "".join(self.pieces)])
            joined = list(map(self.with_payload, payloads))
            readings += [call for call in joined if not call.fault] or joined[:1]
        opening = self.opening
        if opening and not readings:
            readings.append(opening)
        elif (
            opening and opening.name and (opening.name, opening.namespace) != (readings[0].name, readings[0].namespace)
        ):
            readings.append(Call(opening.id, opening.name, readings[0].args, opening.namespace, opening.kind))
        return readings or [Call("", "", {})]


class ResponsesReader(Reader):
    def __init__(self, resumable: bool) -> None:
        super().__init__()
        self._reply.resumable = resumable
        self._calls: dict[int, _CallVersions] = {}
        self._callers: dict[str, Json] = {}  # By the call's id.
        self._indices: dict[str, int] = {}
        self._item_count = 0
        self._call_frames: set[Frame] = set()
        self._opened: Json = {}  # The response object that the client has, and the number of its last event.
        self._sequence_number: int | None = None

    def see(self, frame: Frame) -> bool:
        event = frame.data
        kind = as_text(event.get("type"))
        if kind == "response.output_text.delta":
            self._add_text(event.get("delta"))
        elif kind in _REASONING_DELTAS:
            self._add_reasoning(event.get("delta"))
        elif isinstance(event.get("response"), dict):
            self._see_response(event["response"], frame, final=kind in TERMINAL)
            self.ended |= kind in TERMINAL
        elif kind == "error" or event.get("error"):
            self._reply.failed = self._reply.complete = True
        elif event:
            self._see_item_event(kind, frame)
        if not self._calls and not self.ended:
            self._opened = as_object(event.get("response")) or self._opened
            if isinstance(event.get("sequence_number"), int):
                self._sequence_number = event["sequence_number"]
        return bool(self._calls)

    def see_whole(self, frame: Frame) -> None:
        self._see_response(frame.data, frame, final=True)
        self._reply.unfinished = frame.data.get("object") == "response.compaction"

    def text_deltas(self) -> TextDeltas:
        return TextDeltas(decode_text_delta, self._see_text_delta)

    def text_places(self, event: Json, is_whole: bool) -> Iterator[TextPlace]:
        kind = as_text(event.get("type"))
        if kind == "response.output_text.delta":
            yield from places_of([event], "delta")
        elif kind == "response.output_text.done":
            yield from places_of([event], "text", is_copy=True)
        elif kind.startswith("response.content_part.") and as_object(event.get("part")).get("type") != "reasoning_text":
            yield from places_of(as_objects(event.get("part")), "text", is_copy=True)
        response = as_object(event.get("response")) or event
        for item in as_objects(event.get("item") or response.get("output")):
            if items.kind_of(item) == "message":
                yield from places_of(as_objects(item.get("content")), "text", is_copy=not is_whole)
        yield from places_of([response], "output_text", is_copy=True)  # Some hosts add what the SDKs compute.

    def keepalive(self) -> Json | None:
        # The SDK takes no event before response.created.
        return self._numbered({"type": "response.in_progress", "response": self._opened}, 0) if self._opened else None

    def failure(self, error: ProxyError) -> list[Outgoing]:
        # Codex shows invalid_prompt and stops. It retries every other code.
        details = {
            "code": "server_error" if error.cause.retryable else "invalid_prompt",
            "message": error_message(error),
        }
        response = self._opened or {"id": self._reply.id, "object": "response", "output": []}
        failed = {"type": "response.failed", "response": response | {"status": "failed", "error": details}}
        opening: list[Outgoing] = [] if self._opened else [{"type": "response.created", "response": response}]
        return [*opening, self._numbered(failed, 1)]

    def whole_without_calls(self, body: Json, notice: str) -> Json:
        return CallRemover(self._after_text(notice), self._reply.id).from_response(body)

    def without_calls(self, held: list[Frame], notice: str) -> list[Outgoing]:
        remover = CallRemover(self._after_text(notice), self._reply.id)
        return self._renumbered(remover.from_stream(held, self._call_frames, min(self._calls)))

    def with_line_first(self, held: list[Frame], line: str) -> list[Outgoing]:
        if not self._opened:
            return list(held)
        return self._renumbered(with_message_first(held, min(self._calls), self._after_text(line), self._reply.id))

    def _renumbered(self, events: list[Outgoing]) -> list[Outgoing]:
        return [
            each if isinstance(each, Frame) else self._numbered(each, ahead) for ahead, each in enumerate(events, 1)
        ]

    def _assemble_calls(self) -> tuple[list[Call], list[Call]]:
        calls, alternative_readings = [], []
        for _, versions in sorted(self._calls.items()):
            call, *others = versions.readings()
            is_whole_json = bool(versions.pieces) and not call.fault and call.kind == "function_call"
            # A built-in tool's fragments are not assembled, so only a whole version shows what they came to.
            is_assembled = (
                call.kind in ("function_call", "custom_tool_call") and self._reply.finish_reason == "completed"
            )
            if not (versions.whole or is_assembled or is_whole_json):
                call.fault = CUT_OFF
            if caller := self._callers.get(call.id):
                call.caller = caller
            calls.append(call)
            alternative_readings += others
        return calls, alternative_readings

    def _numbered(self, event: Json, ahead: int) -> Json:
        if self._sequence_number is None:
            return event
        return event | {"sequence_number": self._sequence_number + ahead}

    def _see_item_event(self, kind: str, frame: Frame) -> None:
        event = frame.data
        item = as_object(event.get("item"))
        index = self._index_of(event, item, opens=kind.endswith("item.added"))
        is_stray = not item and index >= self._item_count and any(name in kind for name in _CALL_EVENTS)
        if item:
            self._item_count = max(self._item_count, index + 1)
        if not (items.is_call(item) or is_stray or (index in self._calls and not item)):
            self._count_output(event.get("delta"))
            return
        self._call_frames.add(frame)
        self._see_caller(item)
        versions = self._calls.setdefault(index, _CallVersions())
        if item and kind.endswith("item.added") and versions.opening is None:
            versions.item, versions.opening = item, _read(item, frame)
        elif item:
            versions.whole.append(_read(item, frame))
        elif kind.endswith(("_arguments.delta", "_input.delta")):
            versions.pieces.append(as_text(event.get("delta")))
        elif kind.endswith(("_arguments.done", "_input.done")) and versions.opening and _payload(event):
            versions.whole.append(versions.with_payload(_payload(event)))

    def _see_caller(self, item: Json) -> None:
        if caller := as_object(item.get("caller")):
            self._callers[items.call_id(item)] = caller

    def _index_of(self, event: Json, item: Json, opens: bool) -> int:
        """Ids change between events on some hosts, so they place an event only if it has no index."""
        item_id = as_text(item.get("id") or event.get("item_id"))
        index = event.get("output_index")
        if not isinstance(index, int):
            is_new = opens or (bool(item) and bool(item_id))
            index = self._indices.get(item_id, self._item_count if is_new else max(self._item_count - 1, 0))
        if item_id:
            self._indices[item_id] = index
        return index

    def _see_text_delta(self, event: ResponseTextDelta) -> bool:
        if event.type in _REASONING_DELTAS:
            self._add_reasoning(event.delta)
        else:
            self._add_text(event.delta)
        if event.sequence_number is not None:
            self._sequence_number = event.sequence_number
        return True

    def _see_response(self, response: Json, frame: Frame, final: bool) -> None:
        reply = self._reply
        reply.id, reply.model = as_text(response.get("id")), as_text(response.get("model"))
        reply.usage = read_usage(response) or reply.usage
        output = as_objects(response.get("output"))
        unmatched = sorted(self._calls)
        for position, item in enumerate(output):
            if items.is_call(item):
                self._see_caller(item)
                # Calls are matched in order, as a final list may leave out items that were streamed.
                index = unmatched.pop(0) if unmatched else max([position, *(known + 1 for known in self._calls)])
                versions = self._calls.setdefault(index, _CallVersions(item))
                if final or versions.opening or versions.whole or item.get("status") != "in_progress":
                    versions.whole.append(_read(item, frame))
                else:
                    versions.opening = _read(item, frame)
        if not final:
            return
        reply.complete, reply.finish_reason = True, as_text(response.get("status"))
        reply.failed |= bool(response.get("error"))
        reply.item_ids = [as_text(item.get("id")) for item in output]
        if not self._reasoning:
            for item in output:
                if items.kind_of(item) == "reasoning":
                    self._add_reasoning("\n\n".join(split_content(item.get("summary") or item.get("content"))[0]))
        if not self._text:
            for item in output:
                if items.kind_of(item) == "message":
                    self._add_text("".join(split_content(item.get("content"))[0]))


def _read(item: Json, frame: Frame) -> Call:
    namespace = item.get("namespace") or item.get("server_label")
    name, arguments = items.call_name(item), items.call_arguments(item)
    call = read_call(frame, items.call_id(item), name, arguments, namespace, items.kind_of(item))
    if item.get("status") == "incomplete" and (call.fault or not as_text(item.get("arguments"))):
        call.fault = CUT_OFF
    return call


def _payload(holder: Json) -> str:
    return as_text(holder.get("arguments") or holder.get("input"))
