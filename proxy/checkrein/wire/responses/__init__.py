"""OpenAI Responses."""

from checkrein.wire.dialect import Dialect
from checkrein.wire.openai_shapes import openai_error
from checkrein.wire.responses.detours import ResponsesDetours
from checkrein.wire.responses.request import ResponsesRequest

RESPONSES = Dialect(
    "responses",
    maker="openai",
    request=ResponsesRequest,
    error=openai_error,
    detours=ResponsesDetours(),
    named_events=True,
)
