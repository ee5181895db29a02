"""A generateContent reply."""

from collections.abc import Iterator

from checkrein.core.calls import CUT_OFF, NOT_JSON, Call
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.wire.errors import STATUS, error_message
from checkrein.wire.frames import Bare, Frame, Outgoing
from checkrein.wire.gemini import continuation
from checkrein.wire.gemini.fields import get, parts_of
from checkrein.wire.gemini.partial_args import apply_partial
from checkrein.wire.gemini.text_deltas import GeminiTextChunk, decode_text_chunk
from checkrein.wire.gemini.usage import UsageCounter
from checkrein.wire.reader import Reader, TextPlace, places_of, read_call
from checkrein.wire.text_deltas import TextDeltas

# A client may ask for enums as integers.
_FINISH_NAMES = {1: "STOP", 2: "MAX_TOKENS"}
_STATUS_NAMES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
}
# These can name a call or spell it out.
_FIELDS_THAT_SHOW_CALLS = ("finishMessage", "finish_message", "logprobsResult", "logprobs_result")


def gemini_error(error: ProxyError) -> tuple[int, Json]:
    status = STATUS[error.cause]
    deliberate = error.cause in (Cause.DENIED, Cause.STOPPED)
    name = _STATUS_NAMES.get(status, "FAILED_PRECONDITION" if deliberate else "INVALID_ARGUMENT")
    return status, {"error": {"code": status, "message": error_message(error), "status": name}}


class GeminiReader(Reader):
    def __init__(self, may_continue: bool) -> None:
        """Without `may_continue`, the agent could not repeat the request, so a token is of no use to it."""
        super().__init__()
        self._may_continue = may_continue
        self._calls: dict[int, list[Call]] = {}
        self._continuing: dict[int, Call] = {}
        self._usage = UsageCounter()

    def see(self, frame: Frame) -> bool:
        chunk, reply = frame.data, self._reply
        reply.id = reply.id or as_text(chunk.get("responseId"))
        reply.model = reply.model or as_text(chunk.get("modelVersion"))
        if usage := as_object(get(chunk, "usageMetadata")):
            self._usage.see_counts(usage)
        if chunk.get("error") or as_object(chunk.get("promptFeedback")).get("blockReason"):
            reply.failed = reply.complete = True
        for position, candidate in enumerate(as_objects(chunk.get("candidates"))):
            index = _index(candidate, position)
            reply.has_alternatives |= index > 0
            for part in parts_of(candidate):
                self._see_part(part, index, frame)
            if grounding := as_object(get(candidate, "groundingMetadata")):
                self._usage.see_grounding(grounding)
            finish = get(candidate, "finishReason")
            if self._may_continue and not position:
                token = continuation.token_in(candidate) or reply.resume_token
                reply.resume_token = token if continuation.asks_to_continue(finish) else ""
                reply.unfinished = bool(reply.resume_token)
            if finish:
                reply.finish_reason = _FINISH_NAMES.get(as_count(finish), str(finish))
                reply.complete = True
                reply.failed |= finish == "MALFORMED_FUNCTION_CALL"
        reply.usage = self._usage.total()
        return bool(self._calls)

    def see_whole(self, frame: Frame) -> None:
        self.see(frame)
        self._reply.complete = True

    def text_deltas(self) -> TextDeltas:
        return TextDeltas(decode_text_chunk, self._see_text_chunk)

    def text_places(self, event: Json, is_whole: bool) -> Iterator[TextPlace]:
        for position, candidate in enumerate(as_objects(event.get("candidates"))):
            said = (part for part in parts_of(candidate) if not part.get("thought"))
            yield from places_of(said, "text", _index(candidate, position))

    def without_empty_text(self, events: list[Outgoing]) -> list[Outgoing]:
        """A stream becomes one chunk, as it does without its calls. A token would resume the text that is gone."""
        chunks = [each.data if isinstance(each, Frame) else each for each in events]
        merged = self._merge([each for each in chunks if "error" not in each])
        for candidate in merged["candidates"]:
            candidate["content"]["parts"] = [part for part in parts_of(candidate) if part != {"text": ""}]
            continuation.remove_token(candidate)
        return [merged, *(each for each in chunks if "error" in each and "candidates" not in each)]

    def failure(self, error: ProxyError) -> list[Outgoing]:
        if error.cause not in (Cause.DENIED, Cause.STOPPED):
            return [Bare(gemini_error(error)[1])]
        # Gemini CLI ignores an error in a stream or retries it, and in neither case shows it.
        content = {"role": "model", "parts": [{"text": self._after_text(error_message(error))}]}
        return [{"candidates": [{"content": content, "finishReason": "STOP", "index": 0}]}]

    def tidied(self, held: list[Frame]) -> list[Outgoing] | None:
        if self._may_continue:
            return None
        had_tokens = [continuation.end_here(frame.data) for frame in held]
        return [frame.data or frame for frame in held] if any(had_tokens) else None

    def whole_without_calls(self, body: Json, notice: str) -> Json:
        return self._merge_without_calls([body], notice)

    def with_line_first(self, held: list[Frame], line: str) -> list[Outgoing]:
        content = {"role": "model", "parts": [{"text": self._after_text(line)}]}
        return [{"candidates": [{"content": content, "index": 0}]}, *held]

    def without_calls(self, held: list[Frame], notice: str) -> list[Outgoing]:
        # They become one chunk, since a chunk with no parts makes the SDK drop the whole turn from its history.
        merged = self._merge_without_calls([frame.data for frame in held if "error" not in frame.data], notice)
        return [merged, *(frame for frame in held if frame.data.get("error") and "candidates" not in frame.data)]

    def _assemble_calls(self) -> tuple[list[Call], list[Call]]:
        for call in self._continuing.values():
            call.fault = CUT_OFF
        return [call for _, calls in sorted(self._calls.items()) for call in calls], []

    def _see_text_chunk(self, chunk: GeminiTextChunk) -> bool:
        reply, (part,) = self._reply, chunk.candidates[0].content.parts
        reply.id, reply.model = reply.id or chunk.response_id, reply.model or chunk.model_version
        if chunk.usage_metadata:
            self._usage.see_counts(chunk.usage_metadata)
            reply.usage = self._usage.total()
        if part.thought:
            self._add_reasoning(part.text)
        else:
            self._add_text(part.text)
        return True

    def _see_part(self, part: Json, index: int, frame: Frame) -> None:
        if part.get("thought"):
            self._add_reasoning(part.get("text"))
        elif index:
            self._count_output(part.get("text"))
        else:
            self._add_text(part.get("text"))
        for written in _calls_in(part):
            call = self._continuing.pop(index, None)
            partials = as_objects(get(written, "partialArgs"))
            if written.get("name") or written.get("args") or (call is None and (partials or index not in self._calls)):
                call = read_call(frame, written.get("id"), written.get("name"), written.get("args"))
                self._calls.setdefault(index, []).append(call)
            if call is None:
                continue
            if not all(apply_partial(call.args, partial) for partial in partials):
                call.fault = NOT_JSON
            if get(written, "willContinue"):
                self._continuing[index] = call

    def _merge(self, chunks: list[Json]) -> Json:
        """One chunk with all their parts but the calls."""
        merged: Json = {}
        candidates: dict[int, Json] = {}
        for chunk in chunks:
            merged |= chunk
            for position, candidate in enumerate(as_objects(chunk.get("candidates"))):
                index = _index(candidate, position)
                so_far = candidates.get(index, {})
                parts = parts_of(so_far) + [part for part in parts_of(candidate) if not _calls_in(part)]
                candidates[index] = so_far | candidate | {"content": {"role": "model", "parts": parts}}
        return merged | {"candidates": list(candidates.values())}

    def _merge_without_calls(self, chunks: list[Json], notice: str) -> Json:
        merged = self._merge(chunks)
        candidates = {_index(each, position): each for position, each in enumerate(merged["candidates"])}
        for index in self._calls:
            candidate = candidates.setdefault(index, {"content": {"role": "model", "parts": []}})
            candidate["content"]["parts"].append({"text": self._after_text(notice)})
            for key in _FIELDS_THAT_SHOW_CALLS:
                candidate.pop(key, None)
            continuation.remove_token(candidate)  # The model would carry on as if its calls had been delivered.
            if candidate.get("finishReason") not in (*_FINISH_NAMES, "MAX_TOKENS"):
                candidate["finishReason"] = "STOP"
        return merged | {"candidates": list(candidates.values())}


def _index(candidate: Json, position: int) -> int:
    return as_count(candidate.get("index", position))


def _calls_in(part: Json) -> list[Json]:
    return [call for key in ("functionCall", "function_call") if isinstance(call := part.get(key), dict)]
