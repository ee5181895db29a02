"""Several interactions as one."""

from collections.abc import Sequence

from checkrein.core.calls import Call, Feedback
from checkrein.core.jsontext import Json, as_object, as_objects, as_text
from checkrein.wire.blocks import BlockMerger
from checkrein.wire.interactions import steps
from checkrein.wire.interactions.events import StepEvents, remove_token, type_of
from checkrein.wire.steering import SteeringFormat, after_thinking, swap_calls

_STEPS = StepEvents()


class _InteractionsMerger(BlockMerger):
    blocks = _STEPS

    def __init__(self) -> None:
        super().__init__()
        self._id = ""

    def see(self, event: Json) -> list[Json]:
        if (index := self.blocks.index_of(event)) is not None:
            return [self._renumbered(event, index)]
        for holder, key in ((event, "interaction_id"), (as_object(event.get("interaction")), "id")):
            # The agent would send the token back without the earlier attempts, which the model carried on from.
            remove_token(holder)
            if holder.get(key):
                holder[key] = self._id = self._id or as_text(holder[key])
        return self._open_reply(event) if type_of(event) == "interaction.created" else [event]

    def with_lines(self, body: Json) -> Json:
        lines = steps.with_text("model_output", self._take_lines())
        return body | {"steps": after_thinking(as_objects(body.get("steps")), steps.is_thought, lines)}


class InteractionsSteering(SteeringFormat):
    event_merger = _InteractionsMerger

    def entries(self, events: Sequence[Json], request: Json) -> list[Json]:
        streamed: dict[int, Json] = {}
        listed: list[Json] = []
        for event in events:
            if (index := _STEPS.index_of(event)) is None:
                listed = as_objects((as_object(event.get("interaction")) or event).get("steps")) or listed
            elif step := as_object(event.get("step")):
                streamed[index] = dict(step)
            elif index in streamed:
                _add_delta(streamed[index], as_object(event.get("delta")))
        output = [step for step in listed if steps.kind_of(step) != "user_input"]  # A reply may repeat the input.
        if len(streamed) >= len(output):
            output = list(streamed.values())
        return [_with_whole_arguments(step) for step in output if step.get("content") or not steps.is_output(step)]

    def results(self, entries: list[Json], answers: Sequence[Feedback]) -> list[Json]:
        return [steps.function_result(call.id, call.name, text, failed) for call, text, failed in answers]

    def user_message(self, text: str) -> Json:
        return steps.with_text("user_input", text)

    def as_resent(self, stored: list[Json], resent: list[Json]) -> list[Json]:
        return swap_calls(stored, resent, steps.is_call)

    def without_thinking(self, entries: list[Json]) -> list[Json]:
        """Gemini refuses a call without the thought before it, so only a thought with no call after it goes."""
        last_call = max((at for at, step in enumerate(entries) if steps.is_call(step)), default=-1)
        return [step for at, step in enumerate(entries) if at < last_call or not steps.is_thought(step)]


def _add_delta(step: Json, delta: Json) -> None:
    kind = steps.kind_of(delta)
    if kind == "arguments_delta":
        if piece := as_text(delta.get("arguments")):
            step["arguments"] = as_text(step.get("arguments")) + piece
    elif kind == "thought_signature":
        step["signature"] = as_text(step.get("signature")) + as_text(delta.get("signature"))
    elif kind == "thought_summary":
        _add_content(step, "summary", as_object(delta.get("content")))
    elif kind == steps.kind_of(step):  # A hosted tool's fields come whole.
        step |= delta
    elif "annotation" not in kind:
        _add_content(step, "content", delta)


def _add_content(step: Json, key: str, part: Json) -> None:
    if not part or (steps.kind_of(part) == "text" and not as_text(part.get("text"))):
        return
    parts = step[key] = as_objects(step.get(key))
    if parts and steps.kind_of(parts[-1]) == steps.kind_of(part) == "text":
        parts[-1] = parts[-1] | {"text": as_text(parts[-1].get("text")) + part["text"]}
    else:
        parts.append(part)


def _with_whole_arguments(step: Json) -> Json:
    if not (steps.is_call(step) or isinstance(step.get("arguments"), str)):
        return step
    return step | {"arguments": as_object(Call.parse("", "any", step.get("arguments")).args)}
