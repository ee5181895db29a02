"""The provider with what it stores: responses that can be fetched, background ones, and conversations."""

import json
import re
import threading
from urllib.parse import parse_qs

from .dialects import responses
from .encoding import event_stream, json_bytes, named_frame
from .memory import Exchange
from .reply import new_token
from .script import Pause, Raw
from .sockets import SocketProvider

NOT_FOUND = Raw(json_bytes({"error": {"message": "Not found.", "type": "invalid_request_error"}}), status=404)


class StoredResponse:
    """It runs for as long as a `Pause` in its script waits for an event."""

    def __init__(self, request, stream, input_items):
        self.is_streamed, self.input_items, self.is_cancelled = bool(request.json.get("stream")), input_items, False
        self.steps = [
            each if isinstance(each, Pause) else json.loads(each.partition(b"data: ")[2]) for each in stream.chunks
        ]
        self.finished = self.steps[-1]["response"]

    @property
    def is_running(self):
        events = [step.until for step in self.steps if isinstance(step, Pause)]
        return any(isinstance(each, threading.Event) and not each.is_set() for each in events)

    def document(self):
        if not (self.is_running or self.is_cancelled):
            return self.finished
        output = []
        for step in self.steps:
            if isinstance(step, Pause):
                break
            output += [step["item"]] if step["type"] == "response.output_item.done" else []
        status = "cancelled" if self.is_cancelled else "in_progress"
        return self.finished | {"status": status, "output": output, "usage": None}

    def stream(self, after):
        steps = [step for step in self.steps if isinstance(step, Pause) or step["sequence_number"] > after]
        return event_stream(steps, named_frame)


class StoringProvider(SocketProvider):
    def reset(self):
        super().reset()
        self.stored, self.conversations = {}, {}
        self.fetches = []  # The requests to these routes, which ask no model and are not among `requests`.

    def _answer(self, request):
        path, _, query = request.path.partition("?")
        if not (found := re.fullmatch(r"/v1/(responses(?=/resp_)|conversations)(/.*)?", path)):
            return super()._answer(request)
        self.fetches.append(request)
        parts, query = (found[2] or "").split("/")[1:], {name: each[-1] for name, each in parse_qs(query).items()}
        serve = self._serve_response if found[1] == "responses" else self._serve_conversation
        answer = serve(request, parts, query)
        return [], answer if isinstance(answer, Raw) else Raw(json_bytes(answer))

    def _produce(self, request, history, reply):
        pauses, raw = super()._produce(request, history, reply)
        if request.wire is not responses:
            return pauses, raw
        sent = request.json["input"]
        sent = with_ids([{"role": "user", "content": sent}] if isinstance(sent, str) else sent)
        earlier = self.stored.get(request.json.get("previous_response_id"))
        before = earlier.input_items + earlier.finished["output"] if earlier else []
        stored = StoredResponse(request, responses.stream(request, reply), before + sent)
        self.stored[stored.finished["id"]] = stored
        if conversation := responses.conversation_id(request.json):
            self.conversations[conversation] += sent + stored.finished["output"]
            self._memory.stored[conversation] = Exchange(history, responses.produced(stored.finished))
        if request.json.get("background") and not stored.is_streamed:
            return [], Raw(json_bytes(stored.finished | {"status": "queued", "output": [], "usage": None}))
        return pauses, raw

    def _serve_response(self, request, parts, query):
        if not (stored := self.stored.get(parts[0])):
            return NOT_FOUND
        match request.method, parts[1:]:
            case "GET", [] if query.get("stream") == "true":
                if not stored.is_streamed:
                    return Raw(json_bytes(responses.error("It was not created with stream: true.")), status=400)
                return stored.stream(int(query.get("starting_after", -1)))
            case "GET", []:
                return stored.document()
            case "POST", ["cancel"]:
                stored.is_cancelled |= stored.is_running
                return stored.document()
            case "GET", ["input_items"]:
                return page_of(stored.input_items, query)
            case "DELETE", []:
                return {"id": self.stored.pop(parts[0]).finished["id"], "object": "response.deleted", "deleted": True}
        return NOT_FOUND

    def _serve_conversation(self, request, parts, query):
        if not parts:
            id = f"conv_{new_token()}"
            self.conversations[id] = []
            self._add_items(id, (request.json or {}).get("items") or [])
        elif (id := parts[0]) not in self.conversations:
            return NOT_FOUND
        items = self.conversations[id]
        match request.method, parts[1:]:
            case "GET", ["items"]:
                return page_of(items, query)
            case "POST", ["items"]:
                return page_of(self._add_items(id, request.json["items"]), {"order": "asc"})
            case "GET", ["items", item_id]:
                return next((item for item in items if item["id"] == item_id), NOT_FOUND)
            case "DELETE", ["items", item_id]:
                items[:] = [item for item in items if item["id"] != item_id]
                self._add_items(id, [])
        return {"id": id, "object": "conversation", "created_at": 1, "metadata": {}}

    def _add_items(self, conversation, items):
        items = with_ids(items)
        self.conversations[conversation] += items
        history = responses.produced({"output": self.conversations[conversation]})
        self._memory.stored[conversation] = Exchange(history, [])
        return items


def with_ids(items):
    return [{"id": f"item_{new_token()}", "type": "message"} | item for item in items]


def page_of(items, query):
    items = items if query.get("order") == "asc" else items[::-1]
    start = [item["id"] for item in items].index(query["after"]) + 1 if "after" in query else 0
    page = items[start : start + int(query.get("limit", 20))]
    ids = [item["id"] for item in page] or [None]
    more = start + len(page) < len(items)
    return {"object": "list", "data": page, "first_id": ids[0], "last_id": ids[-1], "has_more": more}
