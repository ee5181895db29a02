"""A Chat Completions reply."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from checkrein.core import jsontext
from checkrein.core.calls import Call
from checkrein.core.errors import ProxyError
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.core.usage import tier_named
from checkrein.wire.chat.assembly import LEGACY, Assembly
from checkrein.wire.chat.text_deltas import ChatTextChunk, decode_text_chunk
from checkrein.wire.chat.usage import read_usage
from checkrein.wire.frames import DONE, Frame, Outgoing
from checkrein.wire.history import split_content
from checkrein.wire.openai_shapes import openai_error
from checkrein.wire.reader import Reader, TextPlace, places_of
from checkrein.wire.text_deltas import TextDeltas

_CUT_SHORT = ("length", "model_length", "content_filter", "error")


class ChatReader(Reader):
    def __init__(self, hides_usage: bool) -> None:
        super().__init__()
        self._hides_usage = hides_usage
        self._chunk_fields: Json = {}
        self._deltas: defaultdict[int, Assembly] = defaultdict(Assembly)
        self._messages: dict[int, list[Assembly]] = {}
        self._finishes: dict[int, str] = {}
        self._failed_call: list[Call] = []
        self._tier: object = None

    def see(self, frame: Frame) -> bool:
        chunk = frame.data
        if not chunk:
            if frame.payload.startswith(DONE):
                self.ended = self._reply.complete = True
            return False
        has_call = self._see_envelope(chunk)
        for choice in as_objects(chunk.get("choices")):
            index = as_count(choice.get("index"))
            self._reply.has_alternatives |= index > 0
            if delta := as_object(choice.get("delta")):
                self._see_text(delta, index)
                if delta.get("tool_calls") or delta.get(LEGACY):
                    has_call |= self._deltas[index].add_delta(delta, frame)
                if "reasoning_details" in delta:
                    has_call |= any(map(_signs_a_call, as_objects(delta["reasoning_details"])))
            if "message" in choice:
                has_call |= self._see_message(as_object(choice["message"]), index, frame)
            if finish := as_text(choice.get("finish_reason")):
                self._finishes[index] = self._reply.finish_reason = finish
                self._reply.complete = True
        return has_call

    def see_whole(self, frame: Frame) -> None:
        self.see(frame)
        self._reply.complete = True
        for choice in as_objects(frame.data.get("choices")):
            self._see_text(as_object(choice.get("message")), as_count(choice.get("index")))

    def text_deltas(self) -> TextDeltas:
        return TextDeltas(decode_text_chunk, self._see_text_chunk)

    def text_places(self, event: Json, is_whole: bool) -> Iterator[TextPlace]:
        for choice in as_objects(event.get("choices")):
            for key, is_copy in (("delta", False), ("message", not is_whole)):
                message, index = as_object(choice.get(key)), as_count(choice.get("index"))
                yield from places_of([message], "content", index, is_copy)
                yield from places_of(as_objects(message.get("content")), "text", index, is_copy)

    def hides(self, frame: Frame) -> bool:
        chunk = frame.data
        return self._hides_usage and not chunk.get("choices") and bool(chunk.get("usage")) and "error" not in chunk

    def keepalive(self) -> Json:
        return self._chunk(0, {})

    def failure(self, error: ProxyError) -> list[Outgoing]:
        return [openai_error(error)[1]]

    @property
    def has_resent_arguments(self) -> bool:
        return any(assembly.was_resent for assembly in self._deltas.values())

    def tidied(self, held: list[Frame]) -> list[Outgoing] | None:
        if not any(assembly.ambiguous for assembly in self._deltas.values()):
            return None
        unsent = {index: assembly.as_one_delta() for index, assembly in self._deltas.items()}
        for frame in held:
            for choice in as_objects(frame.data.get("choices")):
                delta = as_object(choice.get("delta"))
                if _remove_calls(delta):
                    delta |= unsent.pop(as_count(choice.get("index")), {})
        return [frame.data or frame for frame in held]

    def with_line_first(self, held: list[Frame], line: str) -> list[Outgoing]:
        return [self._notice_chunk(0, line), *held]

    def without_calls(self, held: list[Frame], notice: str) -> list[Outgoing]:
        awaiting_notice, ids = self._choices_with_calls(), self._call_ids()
        unfinished = sorted(awaiting_notice - self._finishes.keys())
        frames: list[Outgoing] = []
        for frame in held:
            _remove_failed_call(frame.data)
            choices = as_objects(frame.data.get("choices"))
            for choice in choices:
                index = as_count(choice.get("index"))
                if index in self._choices_with_calls():
                    _remove_traces_of_calls(choice, ids)
                # Text can follow the calls, and the notice belongs after it.
                if index in awaiting_notice and choice.get("finish_reason"):
                    awaiting_notice.remove(index)
                    delta, choice["delta"] = as_object(choice.get("delta")), {}
                    frames += [self._chunk(index, delta), self._notice_chunk(index, notice)]
            if not choices or "error" in frame.data or any(map(_says_something, choices)) or frame.data.get("usage"):
                frames.append(frame.data or frame)
        closing = [
            chunk
            for index in unfinished
            for chunk in (self._notice_chunk(index, notice), self._chunk(index, {}, "stop"))
        ]
        done = next((at for at, frame in enumerate(frames) if _ends_the_stream(frame)), len(frames))
        return [*frames[:done], *closing, *frames[done:]]

    def whole_without_calls(self, body: Json, notice: str) -> Json:
        _remove_failed_call(body)
        for choice in as_objects(body.get("choices")):
            if as_count(choice.get("index")) in self._choices_with_calls():
                _remove_traces_of_calls(choice, self._call_ids())
                choice["finish_reason"] = choice.get("finish_reason") or "stop"
                message = choice["message"] = as_object(choice.get("message"))
                content = message.get("content")
                if isinstance(content, list):
                    content.append({"type": "text", "text": self._after_text(notice)})
                else:
                    message["content"] = f"{content}\n\n{notice}" if content else notice
        return body

    def _assemble_calls(self) -> tuple[list[Call], list[Call]]:
        calls: list[Call] = []
        alternative_readings = list(self._failed_call)
        for index in sorted(self._choices_with_calls()):
            # Perplexity repeats the message so far beside each delta, and a client may read either.
            readings = [self._deltas[index]] if index in self._deltas else []
            readings += self._messages.get(index, [])
            for assembly in readings:
                assembled = assembly.calls(cut_short=self._finishes.get(index) in _CUT_SHORT)
                if assembly is readings[0]:
                    calls += assembled
                else:
                    alternative_readings += assembled
        return calls, alternative_readings

    def _choices_with_calls(self) -> set[int]:
        return self._deltas.keys() | self._messages.keys()

    def _call_ids(self) -> list[str]:
        return [call.id for call in self._reply.calls if call.id]

    def _see_text_chunk(self, chunk: ChatTextChunk) -> bool:
        if not self._reply.id:
            return False
        delta = chunk.choices[0].delta
        self._tier = chunk.service_tier or self._tier
        self._add_text(delta.content)
        if reasoning := delta.reasoning_content or delta.reasoning:
            self._add_reasoning(reasoning)
        return True

    def _see_envelope(self, chunk: Json) -> bool:
        if not self._chunk_fields.get("id"):
            self._chunk_fields = {key: chunk[key] for key in ("id", "created", "model") if key in chunk}
            self._reply.id, self._reply.model = as_text(chunk.get("id")), as_text(chunk.get("model"))
        self._tier = chunk.get("service_tier") or self._tier
        if usage := read_usage(chunk):
            # OpenAI's search models search once for every request, and do not count it.
            searches = usage.web_searches or int("-search-" in self._reply.model)
            self._reply.usage = usage._replace(tier=tier_named(self._tier), web_searches=searches)
        if not chunk.get("error"):
            return False
        self._reply.failed = self._reply.complete = True
        self._failed_call += _read_failed_call(as_object(chunk["error"]))
        return bool(self._failed_call)

    def _see_text(self, delta: Json, index: int) -> None:
        content = delta.get("content")
        if content and not isinstance(content, str):
            content = "".join(split_content(content)[0])
        if index == 0:
            self._add_text(content)
        else:
            self._count_output(content)
        self._add_reasoning(delta.get("reasoning_content") or delta.get("reasoning"))

    def _see_message(self, message: Json, index: int, frame: Frame) -> bool:
        assembly = Assembly()
        if has_call := assembly.add_message(message, frame):
            self._messages.setdefault(index, []).append(assembly)
        return has_call

    def _chunk(self, index: int, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": index, "delta": delta, "finish_reason": finish_reason}
        return self._chunk_fields | {"object": "chat.completion.chunk", "choices": [choice]}

    def _notice_chunk(self, index: int, notice: str) -> Json:
        return self._chunk(index, {"content": self._after_text(notice)})


def _read_failed_call(error: Json) -> list[Call]:
    """Groq echoes a call that it rejected, and some clients turn the echo back into a call."""
    try:
        echoes = as_objects(jsontext.loads(as_text(error.get("failed_generation"))))
    except ValueError:
        return []
    return [Call.parse("", as_text(echo["name"]), echo.get("arguments")) for echo in echoes if "name" in echo]


def _remove_failed_call(chunk: Json) -> None:
    if "failed_generation" in as_object(chunk.get("error")):
        chunk["error"]["failed_generation"] = ""


def _signs_a_call(detail: Json) -> bool:
    """OpenRouter files Gemini's signature under the id of the call that follows."""
    return bool(detail.get("id")) and as_text(detail.get("format")).startswith("google")


def _remove_calls(message: Json) -> bool:
    return any([message.pop("tool_calls", None), message.pop(LEGACY, None)])


def _remove_traces_of_calls(choice: Json, call_ids: list[str]) -> None:
    for message in (as_object(choice.get("delta")), as_object(choice.get("message"))):
        _remove_calls(message)
        if details := as_objects(message.get("reasoning_details")):
            message["reasoning_details"] = [detail for detail in details if detail.get("id") not in call_ids]
    if choice.get("logprobs"):
        choice["logprobs"] = None
    for key in ("finish_reason", "native_finish_reason"):
        if choice.get(key) and choice.get("finish_reason") not in _CUT_SHORT:
            choice[key] = "stop"


def _says_something(choice: Json) -> bool:
    return bool(choice.get("finish_reason")) or any(as_object(choice.get("delta")).values())


def _ends_the_stream(frame: Any) -> bool:
    return frame.payload.startswith(DONE) if isinstance(frame, Frame) else bool(frame.get("error"))
