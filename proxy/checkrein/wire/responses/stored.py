"""Stored responses and conversations."""

from collections.abc import Callable

from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json, as_objects, as_text
from checkrein.wire.responses import items
from checkrein.wire.responses.rewriting import message_item
from checkrein.wire.stored import StoredAccess, StoredFormat

_REPLY = r"/responses/(?!(?:compact|input_tokens)\b)(?P<reply>[^/]+)"
_CONVERSATION = r"/conversations/(?P<conversation>[^/]+)"
_NEEDED_TO_JUDGE = ("model", "background", "tools", "tool_choice", "text", "previous_response_id", "conversation")


class StoredResponses(StoredFormat):
    routes = (
        ("GET", _REPLY, StoredAccess.FETCH),
        ("POST", f"{_REPLY}/cancel", StoredAccess.CANCEL),
        ("GET", f"{_REPLY}/input_items", StoredAccess.OTHER),
        ("DELETE", _REPLY, StoredAccess.OTHER),
        ("POST", "/conversations", StoredAccess.CREATE),
        ("GET POST DELETE", _CONVERSATION, StoredAccess.OTHER),
        ("GET POST", f"{_CONVERSATION}/items", StoredAccess.OTHER),
        ("GET DELETE", f"{_CONVERSATION}/items/[^/]+", StoredAccess.OTHER),
    )
    cursor = "starting_after"

    def outline(self, request: Json) -> Json:
        declarations = [item for item in as_objects(request.get("input")) if items.kind_of(item) == "additional_tools"]
        return {key: request[key] for key in _NEEDED_TO_JUDGE if key in request} | {"input": declarations}

    def as_running(self, reply: Json) -> Json:
        kept = {key: value for key, value in reply.items() if key != "output_text"}
        return kept | {"status": "in_progress", "output": [], "usage": None, "completed_at": None}

    def already_seen(self, cursor: str) -> Callable[[Json], bool]:
        try:
            last = int(cursor)
        except ValueError:
            raise ProxyError(Cause.BAD_REQUEST, f"{self.cursor} must be a whole number.") from None
        has_caught_up = False

        def is_seen(event: Json) -> bool:
            nonlocal has_caught_up
            number = event.get("sequence_number")
            # Our keep-alives repeat the last number, so nothing is skipped after the first event that has it.
            if has_caught_up or not isinstance(number, int):
                return False
            has_caught_up = number >= last
            return number <= last

        return is_seen

    def refuse_if_uncheckable(self, request: Json) -> None:
        # Mistral has the same paths, and there a POST with other fields gets a model's reply.
        if request.keys() - {"items", "metadata"}:
            raise ProxyError(Cause.UNSUPPORTED, 'A conversation is given only "items" and "metadata".')

    def history_in(self, document: Json) -> list[Json]:
        if "type" in document:
            return [document]
        return as_objects(document.get("data")) + as_objects(document.get("items"))

    def as_reply(self, item: Json) -> Json:
        is_the_agents = item.get("role") in ("user", "system", "developer")
        return {"status": "completed", "output": [] if is_the_agents else [item]}

    def notice_for(self, item: Json, notice: str) -> Json:
        """It keeps the item's id, by which a client asks for the next page."""
        return message_item(as_text(item.get("id")), notice)
