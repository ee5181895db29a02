"""Several Converse replies as one."""

from collections.abc import Sequence

from checkrein.core.calls import Call, Feedback
from checkrein.core.jsontext import Json, as_object, as_objects, as_text
from checkrein.wire.bedrock.converse.content import HOSTED, is_blank, is_cache_point, is_thinking, signature_of
from checkrein.wire.bedrock.converse.events import ConverseBlocks, payload_of
from checkrein.wire.bedrock.converse.reply import message_in
from checkrein.wire.blocks import BlockMerger
from checkrein.wire.steering import SteeringFormat, after_thinking, swap_calls

_BLOCKS = ConverseBlocks()


class _ConverseMerger(BlockMerger):
    blocks = _BLOCKS

    def see(self, event: Json) -> list[Json]:
        if (index := self.blocks.index_of(event)) is not None:
            return [self._renumbered(event, index)]
        return self._open_reply(event) if "messageStart" in event else [event]

    def with_lines(self, body: Json) -> Json:
        message = message_in(body)
        message["content"] = after_thinking(
            as_objects(message.get("content")), is_thinking, {"text": self._take_lines()}
        )
        return body


class ConverseSteering(SteeringFormat):
    event_merger = _ConverseMerger

    def entries(self, events: Sequence[Json], request: Json) -> list[Json]:
        blocks: dict[int, Json] = {}
        for event in events:
            if "output" in event:
                blocks = dict(enumerate(as_objects(message_in(event).get("content"))))
            elif (index := _BLOCKS.index_of(event)) is not None:
                _add_event(blocks.setdefault(index, {}), payload_of(event))
        kept = [_with_whole_input(block) for block in blocks.values() if _can_be_resent(block)]
        return [{"role": "assistant", "content": kept}] if kept else []

    def results(self, entries: list[Json], answers: Sequence[Feedback]) -> list[Json]:
        results = [
            {"toolUseId": call.id, "content": [{"text": text if text.strip() else "(empty)"}]}
            | ({"status": "error"} if failed else {})
            for call, text, failed in answers
        ]
        return [{"role": "user", "content": [{"toolResult": each} for each in results]}]

    def user_message(self, text: str) -> Json:
        return {"role": "user", "content": [{"text": text}]}

    def as_resent(self, stored: list[Json], resent: list[Json]) -> list[Json]:
        ours, theirs = (
            [each for entry in side for each in as_objects(entry.get("content"))] for side in (stored, resent)
        )
        blocks = swap_calls(ours, theirs, _is_call)
        if all(map(is_thinking, blocks)):  # A reply that was interrupted.
            return []
        return [{"role": "assistant", "content": blocks + list(filter(is_cache_point, theirs))[-1:]}]

    def without_thinking(self, entries: list[Json]) -> list[Json]:
        return [
            each | {"content": [block for block in as_objects(each.get("content")) if not is_thinking(block)]}
            for each in entries
        ]


def _add_event(block: Json, payload: Json) -> None:
    start, delta = as_object(payload.get("start")), as_object(payload.get("delta"))
    block |= {key: dict(as_object(start[key])) for key in ("toolUse", "toolResult") if start.get(key)}
    if "toolUse" in block:
        block.pop("text", None)
        _append(block["toolUse"], "input", as_object(delta.get("toolUse")).get("input"))
    elif "toolResult" in block:
        block["toolResult"].setdefault("content", []).extend(as_objects(delta.get("toolResult")))
    elif thinking := as_object(delta.get("reasoningContent")):
        content = block.setdefault("reasoningContent", {})
        _append(content, "redactedContent", thinking.get("redactedContent"))
        for key in thinking.keys() & {"text", "signature"}:
            _append(content.setdefault("reasoningText", {"text": ""}), key, thinking[key])
    else:
        _append(block, "text", delta.get("text"))


def _append(holder: Json, key: str, piece: object) -> None:
    if piece and isinstance(piece, str):
        holder[key] = as_text(holder.get(key)) + piece


def _with_whole_input(block: Json) -> Json:
    if not (use := as_object(block.get("toolUse"))):
        return block
    return {"toolUse": use | {"input": as_object(Call.parse("", "any", use.get("input")).args)}}


def _can_be_resent(block: Json) -> bool:
    """Claude refuses thinking that broke off before its signature, and other models any that they did not sign."""
    return bool(signature_of(block) if is_thinking(block) else block and not is_blank(block))


def _is_call(block: Json) -> bool:
    return "toolUse" in block and as_object(block["toolUse"]).get("type") != HOSTED
