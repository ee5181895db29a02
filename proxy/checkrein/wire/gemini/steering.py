"""Several generateContent replies as one."""

from collections.abc import Sequence

from checkrein.core.calls import Feedback
from checkrein.core.jsontext import Json, as_object, as_objects
from checkrein.wire.gemini.continuation import end_here
from checkrein.wire.gemini.fields import get, parts_of
from checkrein.wire.gemini.partial_args import apply_partial
from checkrein.wire.steering import SteeringFormat, TextMerger, swap_calls


class _GeminiMerger(TextMerger):
    def __init__(self) -> None:
        super().__init__()
        self._id: Json = {}

    def see(self, event: Json) -> list[Json]:
        # The agent would send the token back without the earlier attempts, which the model carried on from.
        end_here(event)
        if not self._id and "responseId" in event:
            self._id = {"responseId": event["responseId"]}
        for candidate in as_objects(event.get("candidates"))[:1]:
            parts = parts_of(candidate)
            has_text = any(part.get("text") and not part.get("thought") for part in parts)
            if self.lines or (has_text and self._needs_gap):
                gap = "\n\n" if self._needs_gap else ""
                parts.insert(0, {"text": gap + self._take_lines()})
                candidate["content"], self._needs_gap = {"role": "model", "parts": parts}, False
                self._has_text = False
            self._has_text |= has_text
        return [event | self._id if "responseId" in event else event]

    def with_lines(self, body: Json) -> Json:
        return self.see(body)[0]


class GeminiSteering(SteeringFormat):
    event_merger = _GeminiMerger

    def entries(self, events: Sequence[Json], request: Json) -> list[Json]:
        parts: list[Json] = []
        for event in events:
            for candidate in as_objects(event.get("candidates"))[:1]:
                for part in parts_of(candidate):
                    _add_part(parts, part)
        return [{"role": "model", "parts": parts}] if parts else []

    def results(self, entries: list[Json], answers: Sequence[Feedback]) -> list[Json]:
        results = [
            {"name": call.name, "response": {"error" if failed else "output": text}}
            | ({"id": call.id} if call.id else {})
            for call, text, failed in answers
        ]
        return [{"role": "user", "parts": [{"functionResponse": each} for each in results]}]

    def user_message(self, text: str) -> Json:
        return {"role": "user", "parts": [{"text": text}]}

    def as_resent(self, stored: list[Json], resent: list[Json]) -> list[Json]:
        ours, theirs = ([part for each in side for part in as_objects(each.get("parts"))] for side in (stored, resent))
        parts = swap_calls(ours, theirs, lambda part: get(part, "functionCall"))
        return [{"role": "model", "parts": parts}] if parts else []


def _add_part(parts: list[Json], part: Json) -> None:
    last, call = parts[-1] if parts else {}, get(part, "functionCall")
    if isinstance(call, dict):
        if call.get("name"):
            whole = {key: call[key] for key in ("id", "name") if key in call} | {"args": as_object(call.get("args"))}
            parts.append({key: each for key, each in part.items() if each is not call} | {"functionCall": whole})
        for partial in as_objects(get(call, "partialArgs")):
            apply_partial(as_object(parts[-1].get("functionCall") if parts else None).get("args"), partial)
    elif _is_plain_text(part) and _is_plain_text(last) and last.get("thought") == part.get("thought"):
        last["text"] += part["text"]
    elif part.get("text") or not _is_plain_text(part):
        parts.append(dict(part))


def _is_plain_text(part: Json) -> bool:
    """A part with a signature must stay as it is."""
    return isinstance(part.get("text"), str) and part.keys() <= {"text", "thought"}
