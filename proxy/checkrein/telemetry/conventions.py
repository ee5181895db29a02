"""Names from the OpenTelemetry GenAI conventions, v0.1.0. The Python packages lag behind it, so they are kept here."""

import re
from functools import cache

CAPTURE_CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
CAPTURE_ON_SPANS = ("true", "span_only", "span_and_event")

OPERATION = "gen_ai.operation.name"
PROVIDER = "gen_ai.provider.name"
AGENT_NAME = "gen_ai.agent.name"
USER = "user.id"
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

# These map a field of an event to the attribute of its span.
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

# Each pattern matches the end of a host's name, from the start of one of its labels.
_PROVIDER_BY_HOST = {
    r"api\.anthropic\.com": "anthropic",
    r"bedrock[\w-]*\.[\w.-]+\.(amazonaws\.com|api\.aws)": "aws.bedrock",
    r"(services\.ai|models\.ai|inference\.ai)\.azure\.com": "azure.ai.inference",
    r"(openai|cognitiveservices)\.azure\.(com|us|cn)": "azure.ai.openai",
    r"api\.cohere\.(com|ai)": "cohere",
    r"api\.deepseek\.com": "deepseek",
    r"generativelanguage\.googleapis\.com": "gcp.gemini",
    r"([\w-]+-)?aiplatform(\.\w+\.rep)?\.googleapis\.com": "gcp.vertex_ai",
    r"api\.groq\.com": "groq",
    r"ml\.cloud\.ibm\.com": "ibm.watsonx.ai",
    r"mistral\.ai": "mistral_ai",
    r"api\.perplexity\.ai": "perplexity",
    r"api\.x\.ai": "x_ai",
}
_PROVIDER_BY_DIALECT = {
    "messages": "anthropic",
    "gemini": "gcp.gemini",
    "interactions": "gcp.gemini",
    "invoke": "aws.bedrock",
    "converse": "aws.bedrock",
    "ollama": "ollama",
}


@cache  # Hosts are those of the configured upstreams, so there are few.
def provider_name(dialect: str, host: str) -> str:
    by_host = (name for ending, name in _PROVIDER_BY_HOST.items() if re.search(rf"(^|\.){ending}$", host))
    return next(by_host, None) or _PROVIDER_BY_DIALECT.get(dialect, "openai")


def operation_name(dialect: str) -> str:
    return "generate_content" if dialect in ("gemini", "interactions") else "chat"
