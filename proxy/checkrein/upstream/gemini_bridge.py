"""Making up for what litellm gets wrong between a Gemini agent and another provider."""

from collections import defaultdict, deque
from itertools import count, groupby

from checkrein.core.jsontext import Json, as_object, as_objects
from checkrein.wire.gemini.fields import parts_of

_EMPTY = {"text": ""}


def fill_empty_chunk(event: Json) -> None:
    """Google's SDK drops the whole turn from its history for one chunk with no part."""
    for candidate in as_objects(event.get("candidates")):
        candidate["content"] = {"role": "model", "parts": parts_of(candidate) or [_EMPTY]}


def whole_messages(contents: list[Json]) -> list[Json]:
    """The SDK keeps a streamed reply as a message for each chunk, which parts a call from its result."""
    messages = (
        {"role": role, "parts": [part for each in run for part in as_objects(each.get("parts")) if part != _EMPTY]}
        for role, run in groupby(contents, lambda content: content.get("role", "user"))
    )
    return [message for message in messages if message["parts"]]


def number_calls(messages: list[Json]) -> None:
    """litellm names a call after its tool, and providers refuse an id that comes twice."""
    numbers, unanswered = count(), defaultdict[str, deque[str]](deque)
    for message in messages:
        for call in as_objects(message.get("tool_calls")):
            if (id := call.get("id")) == f"call_{as_object(call.get('function')).get('name')}":
                call["id"] = f"call{next(numbers):05}"  # Mistral takes nine letters and digits, and nothing else.
                unanswered[id].append(call["id"])
        if waiting := unanswered.get(message.get("tool_call_id", "")):
            message["tool_call_id"] = waiting.popleft()
