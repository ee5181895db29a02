"""An interaction, as the reply to the request that created it."""

from collections.abc import Iterator

from checkrein.core.calls import Call
from checkrein.core.errors import ProxyError
from checkrein.core.jsontext import Json, as_object, as_objects, as_text
from checkrein.core.usage import tier_named
from checkrein.wire.block_reader import BlockReader
from checkrein.wire.errors import STATUS, error_message
from checkrein.wire.frames import DONE, Frame, Outgoing
from checkrein.wire.interactions import steps
from checkrein.wire.interactions.events import StepEvents, remove_token, type_of
from checkrein.wire.interactions.usage import read_usage
from checkrein.wire.reader import TextPlace, places_of, read_call, replace_calls

_LISTS = ("steps", "outputs")  # The API's first version had the second, with the content in it directly.
_COMPLETED = ("interaction.completed", "interaction.complete")
_CUT_SHORT = ("incomplete", "budget_exceeded", "requires_continuation")


def interactions_error(error: ProxyError) -> tuple[int, Json]:
    details = {"code": f"checkrein_{error.cause.name.lower()}", "message": error_message(error)}
    return STATUS[error.cause], {"error": details}


class InteractionsReader(BlockReader):
    blocks = StepEvents()

    def __init__(self, is_stored: bool, may_continue: bool) -> None:
        """Without `may_continue`, the agent could not repeat the request, so a token is of no use to it."""
        super().__init__()
        self._is_stored, self._may_continue = is_stored, may_continue
        self._listed_before: set[tuple[str, str]] = set()
        self._tier = ""
        self._queries: set[str] = set()

    def see(self, frame: Frame) -> bool:
        event = frame.data
        if (index := self.blocks.index_of(event)) is not None:
            self._see_step_event(index, frame)
        elif type_of(event) == "function_call":  # As the socket's protocol has it.
            self._listed.append(read_call(frame, event.get("call_id"), event.get("name"), event.get("arguments")))
        for holder in _interactions_in(event):
            self._see_interaction(holder, frame)
        self._see_usage(as_object(event.get("metadata")).get("total_usage"))
        if event.get("error") or type_of(event) == "error":
            self._reply.failed = self._reply.complete = True
        if type_of(event) in _COMPLETED:
            self.ended = self._reply.complete = True
        self.ended |= frame.payload.startswith(DONE)
        return self._has_calls

    def see_whole(self, frame: Frame) -> None:
        for step in _steps_in(frame.data):
            self._see_content(step)
        self._see_interaction(frame.data, frame)
        self._reply.complete = True
        self._reply.failed |= bool(frame.data.get("error"))

    def text_places(self, event: Json, is_whole: bool) -> Iterator[TextPlace]:
        for part in _parts_in(event):
            yield from places_of(steps.text_parts(part), "text")
        for step in (step for holder in _interactions_in(event) for step in _steps_in(holder)):
            yield from places_of(steps.text_parts(step), "text", is_copy=not is_whole)

    def without_empty_text(self, events: list[Outgoing]) -> list[Outgoing]:
        """Nor can the reply be continued, since its text has changed."""
        kept = self._without_empty_blocks([each.data or each if isinstance(each, Frame) else each for each in events])
        for holder in (holder for each in kept if isinstance(each, dict) for holder in _interactions_in(each)):
            remove_token(holder)
            if "steps" in holder:
                holder["steps"] = [step for step in as_objects(holder["steps"]) if _is_filled(step)]
        return kept

    def whole_without_calls(self, body: Json, notice: str) -> Json:
        return self._interaction_without_calls(body, self._after_text(notice))

    def without_calls(self, held: list[Frame], notice: str) -> list[Outgoing]:
        for frame in held:
            for holder in _interactions_in(frame.data):
                self._interaction_without_calls(holder, self._after_text(notice))
        return super().without_calls(held, notice)

    def tidied(self, held: list[Frame]) -> list[Outgoing] | None:
        if self._may_continue:
            return None
        had_tokens = [remove_token(holder) for frame in held for holder in _interactions_in(frame.data)]
        return [frame.data or frame for frame in held] if any(had_tokens) else None

    def failure(self, error: ProxyError) -> list[Outgoing]:
        return [{"event_type": "error"} | interactions_error(error)[1]]

    def _see_step_event(self, index: int, frame: Frame) -> None:
        self._see_block(index, frame)
        for part in _parts_in(frame.data):
            self._see_content(part)
            for call in steps.calls_in(part):
                self._start_call(index, _read_call(call, frame))
            if steps.kind_of(part) == "arguments_delta" and not self._is_hosted(index):
                self._add_arguments(index, part.get("arguments"))
        if self.blocks.is_stop(frame.data):
            self._stop_block(index)

    def _is_hosted(self, index: int) -> bool:
        opening = as_object(self._openings[index].data.get("step"))
        return index not in self._by_index and steps.kind_of(opening).endswith("_call")

    def _see_content(self, part: Json) -> None:
        """A step, or a delta of one."""
        for each in steps.text_parts(part):
            self._add_text(each.get("text"))
        if steps.kind_of(part) in ("thought", "thought_summary"):
            for each in as_objects(part.get("summary") or part.get("content")):
                self._add_reasoning(each.get("text"))
        elif steps.kind_of(part) == "google_search_call":
            queries = as_object(part.get("arguments")).get("queries")
            self._queries.update(filter(None, map(as_text, queries)) if isinstance(queries, list) else ())

    def _see_interaction(self, interaction: Json, frame: Frame) -> None:
        reply = self._reply
        reply.id = reply.id or as_text(interaction.get("id") or interaction.get("interaction_id"))
        reply.model = reply.model or as_text(interaction.get("model"))
        reply.resumable = self._is_stored and bool(reply.id)
        listed = [_read_call(call, frame) for step in _steps_in(interaction) for call in steps.calls_in(step)]
        # A later event may repeat the list, but two equal calls in one list are two calls.
        self._listed += [call for call in listed if (call.id, call.digest) not in self._listed_before]
        self._listed_before.update((call.id, call.digest) for call in listed)
        if status := as_text(interaction.get("status")):
            reply.finish_reason, self._hit_limit = status, status in _CUT_SHORT
            reply.failed |= status == "failed"
            token = as_text(interaction.get("continuation_token")) or reply.resume_token
            # While it is in progress, a token marks where to pick up a stream that breaks.
            can_resume = self._may_continue and status in ("in_progress", "requires_continuation")
            reply.resume_token = token if can_resume else ""
            reply.unfinished = bool(reply.resume_token)
        self._tier = tier_named(interaction.get("service_tier")) or self._tier
        self._see_usage(interaction.get("usage"))

    def _see_usage(self, counts: object) -> None:
        if counts and (usage := read_usage(as_object(counts), len(self._queries))):
            self._reply.usage = usage._replace(tier=self._tier)

    def _interaction_without_calls(self, interaction: Json, notice: str) -> Json:
        """It cannot be continued, since the model would carry on as if its calls had been delivered."""
        for key in interaction.keys() & _LISTS:
            text = steps.with_text("model_output", notice) if key == "steps" else {"type": "text", "text": notice}
            interaction[key] = replace_calls(as_objects(interaction[key]), _has_a_call, text.copy)
        interaction.pop("continuation_token", None)
        if interaction.get("status") in ("requires_action", "requires_continuation"):
            interaction["status"] = "completed"
        return interaction

    def _has_content(self, event: Json) -> bool:
        return any(map(_is_filled, _parts_in(event)))

    def _is_ending(self, frame: Frame) -> bool:
        return type_of(frame.data) in (*_COMPLETED, "error") or frame.payload.startswith(DONE)

    def _without_traces_of_calls(self, frame: Frame) -> list[Outgoing]:
        is_known = not frame.data or type_of(frame.data).startswith(("interaction.", "error"))
        return [frame.data or frame] if is_known else []


def _parts_in(event: Json) -> list[Json]:
    """The step that an event starts, or its delta."""
    return [part for key in ("step", "content", "delta") for part in as_objects(event.get(key))]


def _interactions_in(event: Json) -> list[Json]:
    """A status update has an interaction's fields itself."""
    return [event, *as_objects(event.get("interaction"))]


def _steps_in(interaction: Json) -> list[Json]:
    return [step for key in _LISTS for step in as_objects(interaction.get(key))]


def _has_a_call(step: Json) -> bool:
    return bool(steps.calls_in(step))


def _is_filled(part: Json) -> bool:
    """Whether a step or a delta has anything but empty text."""
    content = as_objects(part.get("content")) if steps.is_output(part) else [part]
    return any(steps.kind_of(each) != "text" or each.get("text") for each in content)


def _read_call(step: Json, frame: Frame) -> Call:
    return read_call(frame, step.get("id"), steps.call_name(step), step.get("arguments"))
