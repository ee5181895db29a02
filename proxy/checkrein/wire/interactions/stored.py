"""Stored interactions. A fetched one can repeat its input, in a field of that name or before its own steps."""

from collections.abc import Callable

from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json, as_objects
from checkrein.wire.interactions import steps
from checkrein.wire.interactions.events import type_of
from checkrein.wire.stored import StoredAccess, StoredFormat

_INTERACTION = r"/interactions/(?!live$)(?P<reply>[^/:]+)"
_NEEDED_TO_JUDGE = (
    *("model", "agent", "background", "tools", "generation_config"),
    *("response_format", "response_mime_type", "previous_interaction_id"),
)
_RESULTS = ("steps", "outputs", "output_text", "usage", "continuation_token")


class StoredInteractions(StoredFormat):
    routes = (
        ("GET", _INTERACTION, StoredAccess.FETCH),
        ("POST", f"{_INTERACTION}[/:]cancel", StoredAccess.CANCEL),
        ("DELETE", _INTERACTION, StoredAccess.OTHER),
    )
    cursor = "last_event_id"

    def outline(self, request: Json) -> Json:
        return {key: request[key] for key in _NEEDED_TO_JUDGE if key in request} | {"input": []}

    def as_running(self, reply: Json) -> Json:
        return {key: value for key, value in reply.items() if key not in _RESULTS} | {"status": "in_progress"}

    def already_seen(self, cursor: str) -> Callable[[Json], bool]:
        has_caught_up = False

        def is_seen(event: Json) -> bool:
            nonlocal has_caught_up
            if has_caught_up or not event or type_of(event) == "error":
                return False
            has_caught_up = event.get("event_id") == cursor
            if not has_caught_up and type_of(event).startswith("interaction.complete"):
                raise ProxyError(Cause.BAD_REQUEST, f"The stream has no event with this {self.cursor}.")
            return True

        return is_seen

    def history_in(self, document: Json) -> list[Json]:
        return as_objects(document.get("input")) + _earlier_steps(document)

    def without_history(self, document: Json) -> Json:
        own = {key: value for key, value in document.items() if key != "input"}
        earlier = len(_earlier_steps(document))
        return own | {"steps": as_objects(document["steps"])[earlier:]} if earlier else own

    def with_history(self, reply: Json, document: Json) -> Json:
        if earlier := _earlier_steps(document):
            reply = reply | {"steps": earlier + as_objects(reply.get("steps"))}
        return reply | {"input": document["input"]} if "input" in document else reply

    def as_reply(self, item: Json) -> Json:
        return {"status": "completed", "steps": [item]}

    def notice_for(self, item: Json, notice: str) -> Json:
        return steps.with_text("model_output", notice)


def _earlier_steps(document: Json) -> list[Json]:
    """Those up to the last that came from the agent."""
    listed = as_objects(document.get("steps"))
    ends = [at for at, step in enumerate(listed, start=1) if steps.kind_of(step) in ("user_input", "function_result")]
    return listed[: max(ends, default=0)]
