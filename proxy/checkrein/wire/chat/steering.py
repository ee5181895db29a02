"""Several Chat replies as one."""

from collections.abc import Sequence

from checkrein.core.calls import Call, Feedback
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.core.text import digest
from checkrein.wire.chat.assembly import LEGACY, Assembly
from checkrein.wire.frames import Frame
from checkrein.wire.history import split_content
from checkrein.wire.steering import SteeringFormat, TextMerger

# Some hosts want these fields sent back. Others refuse a field that they only write, such as `reasoning`.
_TEXTS = ("content", "reasoning_content", "reasoning_opaque")
_DETAILS = ("reasoning_details", "thinking_blocks")
_STREAMED_IN_DETAILS = ("text", "summary", "thinking", "signature", "data")


class _ChatMerger(TextMerger):
    def __init__(self) -> None:
        super().__init__()
        self._first_reply_fields: Json = {}
        self._is_later_reply = False

    def see(self, event: Json) -> list[Json]:
        if not self._first_reply_fields and event.get("id"):
            self._first_reply_fields = {key: event[key] for key in ("id", "created") if key in event}
        for choice in as_objects(event.get("choices")):
            delta = choice["delta"] = as_object(choice.get("delta"))
            if self._is_later_reply:  # The SDK would join a second role to the first.
                delta.pop("role", None)
            if isinstance(content := delta.get("content") or "", str) and (content or self.lines):
                delta["content"] = self._after_lines(content)
        return [event | self._first_reply_fields if "choices" in event else event]

    def break_off(self, held: list[Json]) -> list[Json]:
        self._is_later_reply = bool(self._first_reply_fields)
        return super().break_off(held)

    def with_lines(self, body: Json) -> Json:
        for choice in as_objects(body.get("choices"))[:1]:
            message = choice["message"] = as_object(choice.get("message"))
            content, lines = message.get("content"), self._take_lines()
            if isinstance(content, list):
                message["content"] = [{"type": "text", "text": lines}, *as_objects(content)]
            else:
                message["content"] = lines + as_text(content)
        return body


class ChatSteering(SteeringFormat):
    event_merger = _ChatMerger

    def entries(self, events: Sequence[Json], request: Json) -> list[Json]:
        message: Json = {"role": "assistant", "content": None}
        choices = [choice for event in events for choice in as_objects(event.get("choices"))[:1]]
        is_streamed, assembly = any(choice.get("delta") for choice in choices), Assembly()
        for choice in choices:
            piece = as_object(choice.get("delta" if is_streamed else "message"))
            if is_streamed:
                assembly.add_delta(piece, Frame(b""))
            else:
                assembly.add_message(piece, Frame(b""))
            _add_piece(message, piece)
        message |= assembly.as_one_delta()
        for position, call in enumerate(message.get("tool_calls", [])):
            del call["index"]
            call["id"] = call["id"] or digest(str(events[0]), str(position))[:9]
            _repair_arguments(as_object(call.get("function")))
        _repair_arguments(as_object(message.get(LEGACY)))
        # DeepSeek refuses a call without this field, even if the model did not think.
        said = [as_object(choice.get("delta") or choice.get("message")) for choice in choices]
        if any(
            isinstance(each.get("reasoning_content"), str) for each in (*said, *as_objects(request.get("messages")))
        ):
            message.setdefault("reasoning_content", "")
        return [message] if message["content"] or "tool_calls" in message or LEGACY in message else []

    def results(self, entries: list[Json], answers: Sequence[Feedback]) -> list[Json]:
        ids = iter(call["id"] for call in entries[0].get("tool_calls", []))
        return [
            {"role": "function", "name": call.name, "content": text}
            if call.kind == LEGACY
            else {"role": "tool", "tool_call_id": next(ids), "content": text}
            for call, text, _ in answers
        ]

    def user_message(self, text: str) -> Json:
        return {"role": "user", "content": text}

    def as_resent(self, stored: list[Json], resent: list[Json]) -> list[Json]:
        if not stored:
            return []
        message = {key: value for key, value in stored[0].items() if key not in ("tool_calls", LEGACY)}
        for theirs in resent:
            message |= {key: theirs[key] for key in (LEGACY, "cache_control", "name") if theirs.get(key)}
            if calls := as_objects(theirs.get("tool_calls")):
                message["tool_calls"] = [*message.get("tool_calls", []), *calls]
            for part in as_objects(theirs.get("content")):
                if "cache_control" in part and (text := stored[0]["content"]):
                    message["content"] = [{"type": "text", "text": text, "cache_control": part["cache_control"]}]
        return [message] if message["content"] or "tool_calls" in message or LEGACY in message else []

    def without_thinking(self, entries: list[Json]) -> list[Json]:
        return [{key: value for key, value in each.items() if key not in _DETAILS} for each in entries]


def _add_piece(message: Json, piece: Json) -> None:
    for key in _TEXTS:
        if text := "".join(split_content(piece.get(key))[0]):
            message[key] = (message.get(key) or "") + text
    if piece.get("extra_content"):
        message["extra_content"] = piece["extra_content"]
    for key in _DETAILS:
        for detail in as_objects(piece.get(key)):
            _add_detail(message.setdefault(key, []), detail)


def _add_detail(details: list[Json], detail: Json) -> None:
    """Reasoning comes in fragments, of which the last has the signature."""
    last = details[-1] if details else {}
    is_same = (last.get("type"), as_count(last.get("index"))) == (detail.get("type"), as_count(detail.get("index")))
    if not (details and is_same) or last.get("signature") or "data" in last:
        details.append(dict(detail))
        return
    for key, value in detail.items():
        last[key] = as_text(last.get(key)) + as_text(value) if key in _STREAMED_IN_DETAILS else last.get(key) or value


def _repair_arguments(function: Json) -> None:
    """Most hosts refuse a history whose arguments are not JSON."""
    if function and (not function["arguments"] or Call.parse("", "any", function["arguments"]).fault):
        function["arguments"] = "{}"
