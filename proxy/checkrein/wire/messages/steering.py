"""Several Messages replies as one."""

from collections.abc import Sequence

from checkrein.core.calls import Call, Feedback
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.wire.blocks import BlockFormat, BlockMerger
from checkrein.wire.messages.blocks import blocks_of, is_thinking, text_events, tool_result
from checkrein.wire.steering import SteeringFormat, after_thinking, swap_calls

# Unless it is an error, the result of one of these has to be the browser's state, which we do not have.
_TAB_CALLS = ("browser.new_tab", "browser.list_tabs", "browser.switch_tab", "browser.close_tab")


class _ContentBlocks(BlockFormat):
    def index_of(self, event: Json) -> int | None:
        return index if isinstance(index := event.get("index"), int) else None

    def moved(self, event: Json, index: int) -> Json:
        return event | {"index": index}

    def is_stop(self, event: Json) -> bool:
        return event.get("type") == "content_block_stop"

    def stop_event(self, index: int) -> Json:
        return {"type": "content_block_stop", "index": index}

    def text_events(self, index: int, text: str) -> list[Json]:
        return text_events(index, text)


class _MessagesMerger(BlockMerger):
    blocks = _ContentBlocks()

    def __init__(self) -> None:
        super().__init__()
        self._usage: Json = {}
        self._unsent_stop_fields: Json = {}  # From a `message_start` that the agent did not get.

    def see(self, event: Json) -> list[Json]:
        kind = event.get("type")
        if kind == "message_start":
            return self._start(event)
        if (index := self.blocks.index_of(event)) is not None:
            moved = self._renumbered(event, index)
            if event.get("incomplete"):  # The client discards the block.
                self._blocks_shown -= 1
            return [moved]
        if kind == "message_delta" or (kind == "message_stop" and self._unsent_stop_fields.get("stop_reason")):
            # Clients read the input tokens as the size of their context, so they get the last reply's.
            usage = self._usage | {key: each for key, each in as_object(event.get("usage")).items() if each is not None}
            stop_fields, self._unsent_stop_fields = self._unsent_stop_fields | as_object(event.get("delta")), {}
            message_delta = {"type": "message_delta", "delta": stop_fields, "usage": usage}
            return [event | message_delta] if kind == "message_delta" else [message_delta, event]
        return [event]

    def break_off(self, held: list[Json]) -> list[Json]:
        """An open block of thinking needs its signature, so its own events close it."""
        unclosed = set(self._unclosed)
        return [each for event in held if event.get("index") in unclosed and self._unclosed for each in self.see(event)]

    def with_lines(self, body: Json) -> Json:
        lines = {"type": "text", "text": self._take_lines()}
        return body | {"content": after_thinking(as_objects(body.get("content")), is_thinking, lines)}

    def _start(self, event: Json) -> list[Json]:
        message = as_object(event.get("message"))
        blocks = as_objects(message.get("content"))
        if not (self._is_open or self.lines):
            self._is_open, self._blocks_shown = True, len(blocks)
            return [event]
        events = self._open_reply(event | {"message": message | {"content": [], "stop_reason": None}})
        self._usage = as_object(message.get("usage"))
        self._unsent_stop_fields = {
            key: message[key] for key in ("stop_reason", "stop_details", "container") if message.get(key)
        }
        for index, block in enumerate(blocks):
            events += self.see({"type": "content_block_start", "index": index, "content_block": block})
            events += self.see({"type": "content_block_stop", "index": index})
        return events


class MessagesSteering(SteeringFormat):
    event_merger = _MessagesMerger

    def entries(self, events: Sequence[Json], request: Json) -> list[Json]:
        blocks: dict[int, Json] = {}
        inputs: dict[int, str] = {}
        for event in events:
            index, delta = as_count(event.get("index")), as_object(event.get("delta"))
            if "content" in (message := as_object(event.get("message")) or event):
                blocks = dict(enumerate(as_objects(message["content"])))
            elif "content_block" in event:
                blocks[index], inputs[index] = dict(as_object(event["content_block"])), ""
            elif event.get("incomplete"):
                blocks.pop(index, None)
            elif index in blocks and event.get("type") == "content_block_delta":
                inputs[index] = inputs.get(index, "") + as_text(delta.get("partial_json"))
                _add_delta(blocks[index], delta)
        for index, block in blocks.items():
            if inputs.get(index, "").strip():
                block["input"] = as_object(Call.parse("", "any", inputs[index]).args)
        kept = [block for block in blocks.values() if _can_be_resent(block)]
        return [{"role": "assistant", "content": kept}] if kept else []

    def results(self, entries: list[Json], answers: Sequence[Feedback]) -> list[Json]:
        results = [
            tool_result(call.id, call.namespace, text, failed or call.names[-1] in _TAB_CALLS)
            for call, text, failed in answers
        ]
        return [{"role": "user", "content": results}]

    def user_message(self, text: str) -> Json:
        return {"role": "user", "content": [{"type": "text", "text": text}]}

    def as_resent(self, stored: list[Json], resent: list[Json]) -> list[Json]:
        theirs = [block for message in resent for block in blocks_of(message)]
        ours = [block for message in stored for block in blocks_of(message)]
        blocks = swap_calls(ours, theirs, lambda block: block.get("type") == "tool_use")
        if all(map(is_thinking, blocks)):  # A reply that was interrupted. Thinking may not end a message.
            return []
        markers = [each["cache_control"] for each in theirs if each.get("cache_control") and each not in blocks]
        if markers and not is_thinking(blocks[-1]):
            blocks[-1] = blocks[-1] | {"cache_control": markers[-1]}
        return [{"role": "assistant", "content": blocks}]

    def without_thinking(self, entries: list[Json]) -> list[Json]:
        return [each | {"content": [block for block in blocks_of(each) if not is_thinking(block)]} for each in entries]


def _add_delta(block: Json, delta: Json) -> None:
    for key in ("text", "thinking", "signature", "content"):
        if isinstance(delta.get(key), str):
            block[key] = as_text(block.get(key)) + delta[key]
    if delta.get("citation"):
        block["citations"] = [*as_objects(block.get("citations")), delta["citation"]]


def _can_be_resent(block: Json) -> bool:
    """The provider refuses an empty text, and thinking that broke off before its signature."""
    needed = {"text": "text", "thinking": "signature"}.get(as_text(block.get("type")))
    return not needed or bool(as_text(block.get(needed)).strip())
