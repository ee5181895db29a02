"""A reply of Ollama's. A call comes whole, in any line."""

from collections.abc import Iterator

from checkrein.core.calls import Call
from checkrein.core.errors import ProxyError
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.core.usage import Usage
from checkrein.wire.errors import STATUS, error_message
from checkrein.wire.frames import Frame, Outgoing
from checkrein.wire.reader import Reader, TextPlace, places_of, read_call


def ollama_error(error: ProxyError) -> tuple[int, Json]:
    return STATUS[error.cause], {"error": error_message(error)}


class OllamaReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._calls: list[Call] = []
        self._created_at = ""

    def see(self, frame: Frame) -> bool:
        line, reply = frame.data, self._reply
        message = as_object(line.get("message"))
        reply.model = reply.model or as_text(line.get("model"))
        self._created_at = as_text(line.get("created_at")) or self._created_at
        self._add_text(message.get("content"))
        self._add_reasoning(message.get("thinking"))
        for written in as_objects(message.get("tool_calls")):
            function = as_object(written.get("function"))
            self._calls.append(read_call(frame, written.get("id"), function.get("name"), function.get("arguments")))
        if "eval_count" in line or "prompt_eval_count" in line:
            reply.usage = Usage(as_count(line.get("prompt_eval_count")), as_count(line.get("eval_count")))
        if _is_last(line):
            reply.finish_reason, reply.failed = as_text(line.get("done_reason")), bool(line.get("error"))
            self.ended = reply.complete = True
        return bool(self._calls)

    def see_whole(self, frame: Frame) -> None:
        self.see(frame)
        self._reply.complete = True

    def text_places(self, event: Json, is_whole: bool) -> Iterator[TextPlace]:
        return places_of(as_objects(event.get("message")), "content")

    def keepalive(self) -> Json:
        return self._line("")

    def failure(self, error: ProxyError) -> list[Outgoing]:
        return [ollama_error(error)[1]]

    def with_line_first(self, held: list[Frame], line: str) -> list[Outgoing]:
        return [self._line(self._after_text(line)), *held]

    def without_calls(self, held: list[Frame], notice: str) -> list[Outgoing]:
        lines = [_remove_calls(frame.data) for frame in held if frame.data]
        end = next((at for at, line in enumerate(lines) if _is_last(line)), len(lines))
        # The last line can have text too, and the notice belongs after it.
        text = ""
        for message in (as_object(line.get("message")) for line in lines[end:]):
            text, message["content"] = text + as_text(message.get("content")), ""
        return [*filter(_says_something, lines[:end]), self._line(text + self._after_text(notice)), *lines[end:]]

    def whole_without_calls(self, body: Json, notice: str) -> Json:
        message = as_object(_remove_calls(body).get("message"))
        return body | {"message": message | {"content": as_text(message.get("content")) + self._after_text(notice)}}

    def _assemble_calls(self) -> tuple[list[Call], list[Call]]:
        return self._calls, []

    def _line(self, text: str) -> Json:
        message = {"role": "assistant", "content": text}
        return {"model": self._reply.model, "created_at": self._created_at, "message": message, "done": False}


def _is_last(line: Json) -> bool:
    return bool(line.get("done") or line.get("error"))


def _remove_calls(line: Json) -> Json:
    as_object(line.get("message")).pop("tool_calls", None)
    line.pop("logprobs", None)  # They spell the call out.
    return line


def _says_something(line: Json) -> bool:
    return any(value for key, value in as_object(line.get("message")).items() if key != "role")
