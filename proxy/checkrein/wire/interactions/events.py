"""The events of a streamed interaction."""

from checkrein.core.jsontext import Json, as_count, as_text
from checkrein.wire.blocks import BlockFormat
from checkrein.wire.frames import EventStream


class InteractionEvents(EventStream):
    name_key = "event_type"


def type_of(event: Json) -> str:
    return as_text(event.get("event_type"))


class StepEvents(BlockFormat):
    def index_of(self, event: Json) -> int | None:
        is_of_a_step = not event.keys().isdisjoint(("index", "step", "delta", "content"))
        return as_count(event.get("index")) if is_of_a_step else None

    def moved(self, event: Json, index: int) -> Json:
        return event | {"index": index}

    def is_stop(self, event: Json) -> bool:
        return type_of(event).endswith(".stop")

    def stop_event(self, index: int) -> Json:
        return {"event_type": "step.stop", "index": index}

    def text_events(self, index: int, text: str) -> list[Json]:
        return [
            {"event_type": "step.start", "index": index, "step": {"type": "model_output"}},
            {"event_type": "step.delta", "index": index, "delta": {"type": "text", "text": text}},
            self.stop_event(index),
        ]


def remove_token(holder: Json) -> bool:
    """Make an interaction, or an event, that asks to be continued one that has reached its limit."""
    if holder.get("status") == "requires_continuation":
        holder["status"] = "incomplete"
    return bool(holder.pop("continuation_token", None))
