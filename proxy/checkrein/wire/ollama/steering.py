"""Several replies of Ollama's as one."""

from collections.abc import Sequence

from checkrein.core.calls import Call, Feedback
from checkrein.core.jsontext import Json, as_object, as_objects, as_text
from checkrein.wire.steering import SteeringFormat, TextMerger


class _OllamaMerger(TextMerger):
    def see(self, event: Json) -> list[Json]:
        if message := as_object(event.get("message")):
            message["content"] = self._after_lines(as_text(message.get("content")))
        return [event]

    def with_lines(self, body: Json) -> Json:
        return self.see(body)[0]


class OllamaSteering(SteeringFormat):
    event_merger = _OllamaMerger

    def entries(self, events: Sequence[Json], request: Json) -> list[Json]:
        """The calls have no ids, since Ollama's own client drops them and a later request has to match."""
        pieces = [as_object(event.get("message")) for event in events]
        message: Json = {key: "".join(as_text(each.get(key)) for each in pieces) for key in ("content", "thinking")}
        functions = [as_object(call.get("function")) for each in pieces for call in as_objects(each.get("tool_calls"))]
        message["tool_calls"] = [{"function": _whole(function)} for function in functions]
        return _as_entries(message)

    def results(self, entries: list[Json], answers: Sequence[Feedback]) -> list[Json]:
        return [{"role": "tool", "content": text, "tool_name": call.name} for call, text, _ in answers]

    def user_message(self, text: str) -> Json:
        return {"role": "user", "content": text}

    def as_resent(self, stored: list[Json], resent: list[Json]) -> list[Json]:
        theirs = [call for message in resent for call in as_objects(message.get("tool_calls"))]
        return _as_entries((stored[0] if stored else {}) | {"tool_calls": theirs})


def _whole(function: Json) -> Json:
    """Ollama refuses arguments that are not an object."""
    arguments = Call.parse("", "any", function.get("arguments")).args
    return {"name": function.get("name"), "arguments": as_object(arguments)}


def _as_entries(message: Json) -> list[Json]:
    filled = {key: value for key, value in message.items() if value}
    return [{"role": "assistant", "content": ""} | filled] if filled.keys() & {"content", "tool_calls"} else []
