"""The events of a ConverseStream. Each is read as boto3 gives it: an object whose one key is the event's type."""

from checkrein.core.jsontext import Json, as_count, as_object
from checkrein.wire.bedrock.event_stream import AwsEventStream
from checkrein.wire.blocks import BlockFormat
from checkrein.wire.frames import Frame

_INDEX = "contentBlockIndex"


class ConverseEvents(AwsEventStream):
    def _read_event(self, name: str, frame: Frame) -> Frame:
        if frame.data:
            frame.data = {name: frame.data}
        return frame

    def _write_event(self, event: Json) -> tuple[str, Json]:
        return next(iter(event.items()))


def payload_of(event: Json) -> Json:
    return as_object(next(iter(event.values()), None))


class ConverseBlocks(BlockFormat):
    """Several clients go by an event's fields and not by its type, so we do too."""

    def index_of(self, event: Json) -> int | None:
        payload = payload_of(event)
        is_of_a_block = _INDEX in payload or "delta" in payload or "start" in payload or self.is_stop(event)
        return as_count(payload.get(_INDEX)) if is_of_a_block else None

    def moved(self, event: Json, index: int) -> Json:
        return {name: payload | {_INDEX: index} for name, payload in event.items()}

    def is_stop(self, event: Json) -> bool:
        return "contentBlockStop" in event

    def stop_event(self, index: int) -> Json:
        return {"contentBlockStop": {_INDEX: index}}

    def text_events(self, index: int, text: str) -> list[Json]:
        return [{"contentBlockDelta": {_INDEX: index, "delta": {"text": text}}}, self.stop_event(index)]
