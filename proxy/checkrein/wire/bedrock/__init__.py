"""Amazon Bedrock: InvokeModel with Anthropic's Messages as its body, and Converse."""

from dataclasses import replace

from checkrein.wire.bedrock.converse.events import ConverseEvents
from checkrein.wire.bedrock.converse.request import ConverseRequest
from checkrein.wire.bedrock.converse.steering import ConverseSteering
from checkrein.wire.bedrock.errors import bedrock_error, claude_code_error, error_headers
from checkrein.wire.bedrock.invoke import InvokeChunks, InvokeRequest
from checkrein.wire.dialect import Dialect, Purpose
from checkrein.wire.frames import WholeBody
from checkrein.wire.messages.steering import MessagesSteering

# An ARN has slashes once it is decoded. The atomic group keeps a long path from being searched many times over.
_MODEL = r"^(?>.*?/model/).+"

INVOKE = Dialect(
    "invoke",
    default_provider="bedrock",
    turns=rf"{_MODEL}/invoke(-with-response-stream)?",
    request=InvokeRequest,
    framings=(WholeBody, InvokeChunks),
    error=bedrock_error,
    error_headers=error_headers,
    steering=MessagesSteering(),
    tier_headers=("x-amzn-bedrock-service-tier", "x-amzn-bedrock-performanceconfig-latency"),
    other_routes={
        r"^POST (?>.*?/model/).+/count-tokens$": Purpose.COUNT,
        r"^GET (/bedrock)?/inference-profiles(/|$)": Purpose.RELAY,
        r"^POST (/bedrock)?/guardrail/.+/version/\w+/apply$": Purpose.RELAY,
        r"/async-invoke(/|$)|/invoke-with-bidirectional-stream$": Purpose.UNCHECKABLE,
    },
)
INVOKE_FOR_CLAUDE_CODE = replace(INVOKE, error=claude_code_error)
CONVERSE = Dialect(
    "converse",
    default_provider="bedrock",
    turns=rf"{_MODEL}/converse(-stream)?",
    request=ConverseRequest,
    framings=(WholeBody, ConverseEvents),
    error=bedrock_error,
    error_headers=error_headers,
    steering=ConverseSteering(),
)
