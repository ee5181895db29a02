"""The provider with what it stores: responses and interactions, also in the background, and conversations."""

import json
import re
import threading
from urllib.parse import parse_qs

from .dialects import interactions, responses
from .encoding import event_stream, json_bytes, named_frame
from .memory import Exchange
from .reply import new_token
from .script import Pause, Raw
from .sockets import SocketProvider

NOT_FOUND = Raw(json_bytes({"error": {"message": "Not found.", "type": "invalid_request_error"}}), status=404)


class Stored:
    """A reply, which runs for as long as a `Pause` in its script waits for an event."""

    def __init__(self, request, reply, input_items):
        self.is_streamed, self.input_items, self.is_cancelled = bool(request.json.get("stream")), input_items, False
        self.finished = request.wire.document(request, reply)
        chunks = request.wire.stream(request, reply).chunks
        chunks = [each for each in chunks if isinstance(each, Pause) or b"[DONE]" not in each]
        self.steps = [each if isinstance(each, Pause) else json.loads(each.partition(b"data: ")[2]) for each in chunks]

    @property
    def is_running(self):
        events = [step.until for step in self.steps if isinstance(step, Pause)]
        return any(isinstance(each, threading.Event) and not each.is_set() for each in events)

    @property
    def unfinished_status(self):
        return "cancelled" if self.is_cancelled else "in_progress"


class StoredInteraction(Stored):
    def document(self, include_input=False):
        """Its steps begin with its input, calls and all."""
        document = self.finished | {"steps": self.input_items + self.finished["steps"]}
        if self.is_running or self.is_cancelled:
            document |= {"status": self.unfinished_status, "usage": None}
        return document | {"input": self.input_items} if include_input else document

    def stream(self, last_event_id):
        steps = [
            each if isinstance(each, Pause) else each | {"event_id": f"e{at}"} for at, each in enumerate(self.steps)
        ]
        start = int(last_event_id.removeprefix("e")) + 1 if last_event_id else 0
        return event_stream(steps[start:], interactions.named_frame, closing=[b"event: done\ndata: [DONE]\n\n"])


class StoredResponse(Stored):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.finished = self.steps[-1]["response"]

    def document(self):
        if not (self.is_running or self.is_cancelled):
            return self.finished
        output = []
        for step in self.steps:
            if isinstance(step, Pause):
                break
            output += [step["item"]] if step["type"] == "response.output_item.done" else []
        return self.finished | {"status": self.unfinished_status, "output": output, "usage": None}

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
        if not (
            found := re.fullmatch(r"/v1(?:beta)?/(responses(?=/resp_)|conversations|interactions(?=/))(/.*)?", path)
        ):
            return super()._answer(request)
        self.fetches.append(request)
        parts, query = (found[2] or "").split("/")[1:], {name: each[-1] for name, each in parse_qs(query).items()}
        serve = getattr(self, f"_serve_{found[1].removesuffix('s')}")
        answer = serve(request, parts, query)
        return [], answer if isinstance(answer, Raw) else Raw(json_bytes(answer))

    def _produce(self, request, history, reply):
        pauses, raw = super()._produce(request, history, reply)
        if request.wire is interactions:
            return self._store_interaction(request, reply) or (pauses, raw)
        if request.wire is not responses:
            return pauses, raw
        sent = request.json["input"]
        sent = with_ids([{"role": "user", "content": sent}] if isinstance(sent, str) else sent)
        earlier = self.stored.get(request.json.get("previous_response_id"))
        before = earlier.input_items + earlier.finished["output"] if earlier else []
        stored = StoredResponse(request, reply, before + sent)
        self.stored[stored.finished["id"]] = stored
        if conversation := responses.conversation_id(request.json):
            self.conversations[conversation] += sent + stored.finished["output"]
            self._memory.stored[conversation] = Exchange(history, responses.produced(stored.finished))
        if request.json.get("background") and not stored.is_streamed:
            return [], Raw(json_bytes(stored.finished | {"status": "queued", "output": [], "usage": None}))
        return pauses, raw

    def _store_interaction(self, request, reply):
        sent, earlier = request.json["input"], self.stored.get(request.json.get("previous_interaction_id"))
        sent = [{"type": "user_input", "content": [{"type": "text", "text": sent}]}] if isinstance(sent, str) else sent
        stored = StoredInteraction(request, reply, (earlier.document()["steps"] if earlier else []) + sent)
        self.stored[stored.finished["id"]] = stored
        if not request.json.get("background"):
            return None
        begun = interactions.head(request, reply) | {"status": "in_progress"}
        return [], stored.stream("") if stored.is_streamed else Raw(json_bytes(begun))

    def _serve_interaction(self, request, parts, query):
        if not (stored := self.stored.get(parts[0])):
            return NOT_FOUND
        if request.method == "DELETE":
            del self.stored[parts[0]]
            return {}
        if parts[1:] == ["cancel"]:
            stored.is_cancelled |= stored.is_running
        elif query.get("stream") == "true":
            return stored.stream(query.get("last_event_id"))
        return stored.document(query.get("include_input") == "true")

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
