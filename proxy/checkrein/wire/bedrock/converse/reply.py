"""A Converse reply."""

from collections.abc import Callable, Collection, Iterator

from checkrein.core.calls import CUT_OFF, Call
from checkrein.core.errors import ProxyError
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.core.usage import Usage, tier_named
from checkrein.wire.bedrock.converse.content import HOSTED, is_blank, text_holders
from checkrein.wire.bedrock.converse.events import ConverseBlocks, payload_of
from checkrein.wire.bedrock.errors import stream_error
from checkrein.wire.block_reader import BlockReader
from checkrein.wire.frames import Frame, Outgoing
from checkrein.wire.reader import TextPlace, places_of, read_call, replace_calls

_CUT_SHORT = ("max_tokens", "model_context_window_exceeded")
_FILTERED = ("guardrail_intervened", "content_filtered")
_NATIVE_FIELDS = "additionalModelResponseFields"  # A request can ask for any part of the model's own reply here.


class ConverseReader(BlockReader):
    blocks = ConverseBlocks()

    def __init__(self, agents_tools: Callable[[], Collection[str]]) -> None:
        super().__init__()
        self._agents_tools = agents_tools
        self._hosted: set[int] = set()

    def see(self, frame: Frame) -> bool:
        event, payload = frame.data, payload_of(frame.data)
        if (index := self.blocks.index_of(event)) is not None:
            self._see_block_event(index, payload, frame)
        elif "error" in event:
            self._reply.failed = self._reply.complete = True
        else:
            self._see_ending(payload)
            self.ended = self._reply.complete and self._reply.usage is not None  # The usage follows the stop.
        return self._has_calls

    def see_whole(self, frame: Frame) -> None:
        blocks = as_objects(message_in(frame.data).get("content"))
        for index, block in enumerate(blocks):
            for holder in text_holders(block):
                self._add_text(holder["text"])
            self._add_reasoning(as_object(as_object(block.get("reasoningContent")).get("reasoningText")).get("text"))
            if self._is_call(block):
                self._listed.append(_read_tool_use(block, frame))
            elif block.get("toolUse"):
                self._hosted.add(index)
        self._see_ending(frame.data)
        self._reply.complete = True
        if self._hit_limit and blocks and self._is_call(blocks[-1]):  # It has been mended, and only looks whole.
            self._listed[-1].fault = CUT_OFF

    def whole_without_calls(self, body: Json, notice: str) -> Json:
        message, text = message_in(body), {"text": self._after_text(notice)}
        blocks = replace_calls(as_objects(message.get("content")), self._is_call, lambda: text)
        message["content"] = blocks if text in blocks else [*blocks, text]
        return self._stop_without_calls(body)

    def text_places(self, event: Json, is_whole: bool) -> Iterator[TextPlace]:
        if not is_whole:
            return places_of(as_objects(payload_of(event).get("delta")), "text")
        blocks = as_objects(message_in(event).get("content"))
        return places_of((holder for block in blocks for holder in text_holders(block)), "text")

    def without_empty_text(self, events: list[Outgoing]) -> list[Outgoing]:
        data = [each.data if isinstance(each, Frame) else each for each in events]
        for message in filter(None, map(message_in, data)):
            message["content"] = [block for block in as_objects(message.get("content")) if not is_blank(block)]
        return self._without_empty_blocks(events)

    def failure(self, error: ProxyError) -> list[Outgoing]:
        return [stream_error(error)]

    def _see_block_event(self, index: int, payload: Json, frame: Frame) -> None:
        start, delta = as_object(payload.get("start")), as_object(payload.get("delta"))
        self._see_block(index, frame)
        self._add_text(delta.get("text"))
        self._add_reasoning(as_object(delta.get("reasoningContent")).get("text"))
        if self._is_call(start):
            self._hosted.discard(index)
            self._start_call(index, _read_tool_use(start, frame))
        elif start.get("toolUse"):
            self._hosted.add(index)
        if delta.get("toolUse") is not None and (index in self._by_index or index not in self._hosted):
            self._add_arguments(index, as_object(delta["toolUse"]).get("input"))
        if self.blocks.is_stop(frame.data):
            self._stop_block(index)

    def _see_ending(self, ending: Json) -> None:
        reply = self._reply
        if reason := as_text(ending.get("stopReason")):
            reply.finish_reason, reply.complete, self._hit_limit = reason, True, reason in _CUT_SHORT
        if as_object(ending.get("usage")):
            reply.usage = _read_usage(ending, used_hosted_tools=bool(self._hosted))
        router = as_object(as_object(ending.get("trace")).get("promptRouter"))
        reply.model = as_text(router.get("invokedModelId")) or reply.model

    def _is_call(self, block: Json) -> bool:
        """Few clients look at the mark of a hosted call, so it does not count on a tool of the agent's."""
        if (use := block.get("toolUse")) is None:
            return False
        return as_object(use).get("type") != HOSTED or as_text(use.get("name")) in self._agents_tools()

    def _has_content(self, event: Json) -> bool:
        payload = payload_of(event)
        delta = as_object(payload.get("delta"))
        return "start" in payload or (bool(delta) and not is_blank(delta))

    def _is_ending(self, frame: Frame) -> bool:
        return "messageStop" in frame.data or "error" in frame.data

    def _without_traces_of_calls(self, frame: Frame) -> list[Outgoing]:
        if "messageStop" in frame.data:
            return [{"messageStop": self._stop_without_calls(payload_of(frame.data))}]
        return [frame] if frame.data.keys() & {"messageStart", "metadata", "error"} else []

    def _stop_without_calls(self, ending: Json) -> Json:
        reason = self._reply.finish_reason
        kept = {key: value for key, value in ending.items() if key != _NATIVE_FIELDS}
        return kept | {"stopReason": reason if reason in (*_CUT_SHORT, *_FILTERED) else "end_turn"}


def message_in(body: Json) -> Json:
    return as_object(as_object(body.get("output")).get("message"))


def _read_tool_use(block: Json, frame: Frame) -> Call:
    use = as_object(block["toolUse"])
    return read_call(frame, use.get("toolUseId"), use.get("name"), use.get("input"))


def _read_usage(ending: Json, used_hosted_tools: bool) -> Usage:
    usage = ending["usage"]
    read, written = as_count(usage.get("cacheReadInputTokens")), as_count(usage.get("cacheWriteInputTokens"))
    for_an_hour = (each.get("inputTokens") for each in as_objects(usage.get("cacheDetails")) if each.get("ttl") == "1h")
    tier, latency = as_object(ending.get("serviceTier")), as_object(ending.get("performanceConfig"))
    return Usage(
        input=as_count(usage.get("inputTokens")) + read + written,
        output=as_count(usage.get("outputTokens")),
        cache_read=read,
        cache_write=written,
        cache_write_1h=min(written, sum(map(as_count, for_an_hour))),
        tier=tier_named(tier.get("type")) or tier_named(latency.get("latency")),
        other_fees=used_hosted_tools,
    )
