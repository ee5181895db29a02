"""A request for a summary, to the model and at the address that an agent's request is for."""

from checkrein.core.jsontext import Json, as_object
from checkrein.wire.dialect import Dialect
from checkrein.wire.request import Request

# Enough for a model that reasons before it writes.
MAX_OUTPUT_TOKENS = 4096
_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "incomplete", "model_context_window_exceeded")
_DECLINED = ("content_filter", "content_filtered", "refusal", "safety", "guardrail_intervened", "recitation")
# These say which model answers, where, and what may be kept. Nothing else of the agent's request is repeated.
_COPIED = ("model", "anthropic_version", "inference_geo", "provider", "guardrailConfig", "safetySettings", "keep_alive")


def asking_the_same_model(agents: Request, dialect: Dialect, instructions: str, message: str) -> Request:
    """It has no tools. It is streamed if the agent's is, where the address or the provider may demand that."""
    body = {key: agents.body[key] for key in _COPIED if key in agents.body}
    request = agents.with_body(body | _conversation(agents, dialect, instructions, message))
    # The backend of a ChatGPT subscription refuses a ceiling.
    if dialect.name != "responses" or agents.prompt.max_output_tokens:
        request.limit_output(MAX_OUTPUT_TOKENS)
    return request


def _conversation(agents: Request, dialect: Dialect, instructions: str, message: str) -> Json:
    said, streamed = [dialect.steering.user_message(message)], agents.prompt.streamed
    match dialect.name:
        case "chat":
            return {"messages": [{"role": "system", "content": instructions}, *said], "stream": False}
        case "ollama":
            # With another size of context, Ollama would load the model again and cut the transcript.
            options = {key: value for key, value in as_object(agents.body.get("options")).items() if key == "num_ctx"}
            messages = [{"role": "system", "content": instructions}, *said]
            return {"messages": messages, "stream": False, "options": options}
        case "responses":
            return {"instructions": instructions, "input": said, "stream": streamed, "store": False}
        case "messages":
            return {"system": instructions, "messages": said, "stream": streamed}
        case "invoke":
            return {"system": instructions, "messages": said}
        case "converse":
            return {"system": [{"text": instructions}], "messages": said}
        case "gemini":
            return {"systemInstruction": {"parts": [{"text": instructions}]}, "contents": said}
        case "interactions":
            return {"system_instruction": instructions, "input": said, "stream": streamed, "store": False}
    raise ValueError(f"No request for a summary is written for {dialect.name}.")


def is_cut_off(finish_reason: str) -> bool:
    return finish_reason.lower() in _CUT_OFF


def was_declined(finish_reason: str) -> bool:
    return finish_reason.lower() in _DECLINED
