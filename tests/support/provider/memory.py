"""What the provider has produced, and what it had seen at the time."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Exchange:
    seen: list
    produced: list


class Memory:
    def __init__(self):
        self.stored = {}
        self.unbound = set()  # Replies that may now follow anything.
        self.calls = {}  # By id, each as it was sent and with the container that waits for its result.
        self.paused = {}  # By token, the tool choice and the blocks that a request to resume has to repeat.
        self._by_mark = {}
        self._raw_bodies = []

    def remember(self, exchange, reply, stored_as):
        if stored_as:
            self.stored[stored_as] = exchange
        for entry in exchange.produced:
            for mark in marks(entry):
                # Weak ids and the names of Gemini's calls recur, so they point to no reply in particular.
                if mark.endswith(reply.tokens):
                    self._by_mark[mark] = exchange

    def remember_demands(self, body, document):
        """What a reply obliges the next request to say."""
        container = (document.get("container") or {}).get("id")
        parts = document.get("content") or document.get("output")
        for each in parts if isinstance(parts, list) else []:
            if each["type"] == "tool_use" or "call_id" in each:
                self.calls[each.get("call_id") or each["id"]] = each | {"container": container}
        if token := (document.get("stop_details") or {}).get("resumption", {}).get("token"):
            self.paused[token] = (body.get("tool_choice"), document["content"])

    def remember_raw(self, raw):
        self._raw_bodies.append(b"".join(chunk for chunk in raw.chunks if isinstance(chunk, bytes)))

    def unbind(self):
        self.unbound.update(self._by_mark.values())

    def continued_by(self, request):
        try:
            exchange = self.stored[request.wire.previous_id(request.json)]
        except (AttributeError, KeyError, TypeError):
            return []
        return exchange.seen + exchange.produced

    def origin(self, mark):
        return self._by_mark.get(mark)

    def issued(self, mark):
        return mark in self._by_mark or any(mark.encode() in body for body in self._raw_bodies)


def marks(entry):
    """The ids by which an entry can be traced to a reply."""
    if entry.role != "assistant":
        return []
    return [mark for mark in (entry.call_id, entry.item_id, entry.signature) if mark]
