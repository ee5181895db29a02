"""Names from the OpenTelemetry GenAI conventions, v0.1.0. The Python packages lag behind it, so they are kept here."""

CAPTURE_CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
CAPTURE_ON_SPANS = ("true", "span_only", "span_and_event")

OPERATION = "gen_ai.operation.name"
PROVIDER = "gen_ai.provider.name"
AGENT_NAME = "gen_ai.agent.name"
CONVERSATION_ID = "gen_ai.conversation.id"
REQUEST_MODEL = "gen_ai.request.model"
FINISH_REASONS = "gen_ai.response.finish_reasons"
INPUT_TOKENS = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
INPUT_MESSAGES = "gen_ai.input.messages"
OUTPUT_MESSAGES = "gen_ai.output.messages"
TOOL_ARGUMENTS = "gen_ai.tool.call.arguments"
TOOL_RESULT = "gen_ai.tool.call.result"
ERROR_TYPE = "error.type"

# From a field of an event to the attribute of its span.
TURN_ATTRIBUTES = {
    "model": REQUEST_MODEL,
    "streamed": "gen_ai.request.stream",
    "response_id": "gen_ai.response.id",
    "response_model": "gen_ai.response.model",
    "first_chunk_after": "gen_ai.response.time_to_first_chunk",
    "input_tokens": INPUT_TOKENS,
    "output_tokens": OUTPUT_TOKENS,
    "host": "server.address",
    "port": "server.port",
    "turn": "checkrein.turn",
    "attempt": "checkrein.attempt",
    "usd": "checkrein.usd",
}
TURN_ATTRIBUTES_IF_ANY = {
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_write.input_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
    "estimated": "checkrein.usage.estimated",
}
TOOL_ATTRIBUTES = {
    "tool": "gen_ai.tool.name",
    "call_id": "gen_ai.tool.call.id",
    "turn": "checkrein.turn",
    "verdict": "checkrein.verdict",
    "rules": "checkrein.verdict.rules",
    "reason": "checkrein.verdict.reason",
    "enforced": "checkrein.verdict.enforced",
}

_PROVIDER_BY_HOST = {
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    "openai.azure.com": "azure.ai.openai",
    "api.deepseek.com": "deepseek",
    "api.groq.com": "groq",
    "api.mistral.ai": "mistral",
    "api.perplexity.ai": "perplexity",
    "api.x.ai": "x_ai",
}
_PROVIDER_BY_DIALECT = {"messages": "anthropic", "gemini": "gcp.gemini"}


def provider_name(dialect: str, host: str) -> str:
    by_host = (name for ending, name in _PROVIDER_BY_HOST.items() if host.endswith(ending))
    return next(by_host, None) or _PROVIDER_BY_DIALECT.get(dialect, "openai")


def operation_name(dialect: str) -> str:
    return "generate_content" if dialect == "gemini" else "chat"
