"""Setting litellm up, and handing it a request."""

from typing import Any

from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json, as_object, as_objects
from checkrein.upstream.translator import gemini, savings
from checkrein.upstream.translator.witness import WITNESS
from checkrein.wire.dialect import Dialect
from checkrein.wire.gemini.fields import get

# litellm takes its own settings, such as api_base and mock_response, beside the request's. Only these get through.
_SHARED = "tools tool_choice temperature top_p stream"
_FIELDS = {
    "chat": f"{_SHARED} messages max_tokens max_completion_tokens stop seed n response_format parallel_tool_calls "
    "reasoning_effort presence_penalty frequency_penalty stream_options",
    "responses": f"{_SHARED} input instructions max_output_tokens reasoning text parallel_tool_calls",
    "messages": f"{_SHARED} messages system max_tokens stop_sequences top_k thinking output_config output_format",
    "gemini": "contents tools toolConfig systemInstruction generationConfig",
}
_STATEFUL = {
    "previous_response_id": "previous_response_id",
    "thread": "a thread",
    "cachedContent": "cached content",
    "mcp_servers": "MCP tools",
}
_STATEFUL_ENTRIES = {"mcp": "MCP tools", "item_reference": "an item_reference"}


def set_up_litellm() -> None:
    savings.keep_out_litellms_proxy()
    import litellm
    from litellm.integrations.custom_logger import CustomLogger
    from litellm.litellm_core_utils.streaming_handler import CustomStreamWrapper

    class Hooks(CustomLogger):
        async def async_pre_call_deployment_hook(self, kwargs: Json, call_type: Any) -> Json:
            gemini.number_calls(as_objects(kwargs.get("messages")))
            return kwargs

        async def async_post_call_success_deployment_hook(
            self, request_data: Json, response: Any, call_type: Any
        ) -> None:
            WITNESS.get().see(response, response)

    next_chunk = CustomStreamWrapper.__anext__

    async def witnessed(self: CustomStreamWrapper) -> Any:  # No hook sees every chunk.
        chunk = await next_chunk(self)
        WITNESS.get().see(self, chunk)
        return chunk

    CustomStreamWrapper.__anext__ = witnessed  # type: ignore[method-assign]
    litellm.callbacks = [Hooks()]
    litellm.suppress_debug_info = litellm.disable_hf_tokenizer_download = True
    litellm.use_chat_completions_url_for_anthropic_messages = True
    litellm.modify_params = True  # It turns thinking off where an agent has not kept the signed blocks.
    savings.skip_logging_and_pricing()


async def ask(dialect: Dialect, path: str, body: Json, options: Json) -> Any:
    import litellm
    from litellm import google_genai

    _refuse_what_would_be_lost(dialect, path, body, options["model"])
    given = {field: value for field in _FIELDS[dialect.name].split() if (value := get(body, field)) is not None}
    settings = options | {"num_retries": 0, "max_retries": 0, "drop_params": True}
    savings.SHOWS_COST.set(dialect.name in ("chat", "responses"))
    match dialect.name:
        case "chat":
            return await litellm.acompletion(**given | settings)
        case "responses":
            return await litellm.aresponses(**given | settings, use_chat_completions_api=True)
        case "messages":
            return await litellm.anthropic_messages(**given | settings)
    given["contents"] = gemini.whole_messages(as_objects(given.get("contents")))
    given["systemInstruction"] = gemini.in_one_part(as_object(given.get("systemInstruction")))
    given["config"] = given.pop("generationConfig", None)
    generate = google_genai.agenerate_content_stream if ":stream" in path else google_genai.agenerate_content
    return await generate(**given | settings)


def _refuse_what_would_be_lost(dialect: Dialect, path: str, body: Json, model: str) -> None:
    if dialect.name not in _FIELDS:
        raise ProxyError(
            Cause.UNSUPPORTED, f"A request in the {dialect.name} dialect cannot be translated for {model}."
        )
    kinds = [each.get("type") for key in ("tools", "input") for each in as_objects(body.get(key))]
    lost = [words for key, words in _STATEFUL.items() if body.get(key)]
    if path.endswith("/compact"):
        lost.append("compaction")
    lost += [words for kind, words in _STATEFUL_ENTRIES.items() if kind in kinds]
    if lost:
        message = f"A {dialect.name} request with {lost[0]} cannot be translated for {model}."
        raise ProxyError(Cause.UNSUPPORTED, message)
