"""Steps, as requests and replies share them."""

from checkrein.core.jsontext import Json, as_objects, as_text

_HOSTED = (
    *("code_execution_call", "file_search_call", "google_maps_call", "google_search_call", "mcp_server_tool_call"),
    *("processing_call", "retrieval_call", "tool_search_call", "url_context_call"),
)


def kind_of(step: Json) -> str:
    return as_text(step.get("type"))


def is_call(step: Json) -> bool:
    """A kind of call that we do not know is taken to be the agent's to run."""
    return kind_of(step).endswith("_call") and kind_of(step) not in _HOSTED


def call_name(step: Json) -> str:
    return as_text(step.get("name")) if kind_of(step) == "function_call" else kind_of(step)


def calls_in(step: Json) -> list[Json]:
    """The step, if it is a call, or the calls in its content, where the API's first version had them."""
    return [step] if is_call(step) else list(filter(is_call, as_objects(step.get("content"))))


def is_thought(step: Json) -> bool:
    return kind_of(step) == "thought"


def is_output(step: Json) -> bool:
    return kind_of(step) == "model_output"


def text_parts(step: Json) -> list[Json]:
    """The objects whose `text` the model says in a step."""
    return [
        part for part in (as_objects(step.get("content")) if is_output(step) else [step]) if kind_of(part) == "text"
    ]


def with_text(kind: str, text: str) -> Json:
    return {"type": kind, "content": [{"type": "text", "text": text}]}


def function_result(id: str, name: str, text: str, is_error: bool) -> Json:
    named = {"name": name} if name else {}
    return {"type": "function_result", "call_id": id, **named, "result": text, "is_error": is_error}
