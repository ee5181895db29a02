"""Joining the fragments of one choice's calls, which hosts stream in many ways."""

from dataclasses import dataclass, field
from typing import Any

from checkrein.core import jsontext
from checkrein.core.calls import CUT_OFF, REPEATED_KEY, Call
from checkrein.core.jsontext import Json, as_object, as_objects, as_text
from checkrein.wire.frames import Frame

LEGACY = "function_call"
_PAYLOAD_KEY = {"function": "arguments", "custom": "input", LEGACY: "arguments"}


@dataclass
class _Draft:
    kind: str
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extras: Json = field(default_factory=dict)  # Such as Gemini's signature, which must come back with the call.
    repeats_a_key: bool = False

    @property
    def payload(self) -> str:
        return "".join(self.pieces)

    def is_followed_by(self, id: str, name: str, payload: Any) -> bool:
        """Whether a fragment at this call's index begins another call. Some hosts give every call index 0."""
        if not (name and self.name):
            return False
        is_whole = (
            self.pieces[-1].rstrip().endswith("}") and not Call.parse("", name, self.payload).fault
            if self.pieces
            else False
        )
        if id and self.id:  # Others give each fragment an id of its own.
            return id != self.id and (name != self.name or is_whole or not self.pieces or self.kind == "custom")
        return bool(payload) and is_whole


class Assembly:
    def __init__(self) -> None:
        self._drafts: list[_Draft] = []
        self._open: dict[tuple[str, int], _Draft] = {}
        self._last_index = -1
        # Clients disagree on what these fragments add up to, so they must not be sent as they are.
        self.ambiguous = False

    def add_delta(self, delta: Json, frame: Frame) -> bool:
        """True if the delta has any part of a call."""
        fragments = as_objects(delta.get("tool_calls"))
        for fragment in fragments:
            for kind in _kinds_in(fragment):
                self._add(kind, fragment, as_object(fragment.get(kind)), frame)
        legacy = as_object(delta.get(LEGACY))
        if has_legacy := any(legacy.values()):
            self._add(LEGACY, {"index": 0}, legacy, frame)
        return bool(fragments) or has_legacy

    def add_message(self, message: Json, frame: Frame) -> bool:
        """A whole message's calls are each complete, whatever indices they claim."""
        calls = [call | {"index": position} for position, call in enumerate(as_objects(message.get("tool_calls")))]
        return self.add_delta(message | {"tool_calls": calls}, frame)

    def calls(self, cut_short: bool) -> list[Call]:
        calls = []
        for draft in self._drafts:
            arguments = {"input": draft.payload} if draft.kind == "custom" else draft.payload
            call = Call.parse(draft.id, draft.name, arguments, kind=draft.kind)
            # Only whole JSON shows that the token limit did not fall inside the last call.
            if cut_short and draft is self._drafts[-1] and (call.fault or draft.kind == "custom" or not draft.payload):
                call.fault = CUT_OFF
            elif draft.repeats_a_key:
                call.fault = REPEATED_KEY
            calls.append(call)
        return calls

    def as_one_delta(self) -> Json:
        delta: Json = {}
        for draft in self._drafts:
            body = {"name": draft.name, _PAYLOAD_KEY[draft.kind]: draft.payload}
            if draft.kind == LEGACY:
                delta[LEGACY] = body
            else:
                calls = delta.setdefault("tool_calls", [])
                calls.append(draft.extras | {"index": len(calls), "id": draft.id, "type": draft.kind, draft.kind: body})
        return delta

    def _add(self, kind: str, fragment: Json, body: Json, frame: Frame) -> None:
        id, name, payload = as_text(fragment.get("id")), as_text(body.get("name")), body.get(_PAYLOAD_KEY[kind])
        index = fragment.get("index")
        if not isinstance(index, int) or index < 0:
            self.ambiguous, index = True, max(self._last_index, 0)
        draft = self._open.get((kind, index))
        if draft is None or draft.is_followed_by(id, name, payload):
            if not (id or name or payload):
                return
            if kind != LEGACY:
                self.ambiguous |= index <= self._last_index or not name
                self._last_index = index
            draft = self._open[kind, index] = _Draft(kind)
            self._drafts.append(draft)
        elif name:
            self.ambiguous = True
        draft.id = draft.id or id
        draft.name = name if name.startswith(draft.name) else draft.name + name
        draft.extras |= {key: value for key, value in fragment.items() if key not in _PAYLOAD_KEY}
        if payload is not None and not isinstance(payload, str):
            draft.repeats_a_key |= frame.repeats_a_key()
            payload = jsontext.dumps(payload).decode()
        if payload:
            draft.pieces.append(payload)


def _kinds_in(fragment: Json) -> list[str]:
    """Snowflake puts a blank `custom` beside `function`. Were both filled in, a client might run either."""
    filled = [kind for kind in ("function", "custom") if any(as_object(fragment.get(kind)).values())]
    return filled or ["custom" if "custom" in fragment and "function" not in fragment else "function"]
