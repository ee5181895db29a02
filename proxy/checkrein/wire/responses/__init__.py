"""OpenAI Responses."""

from checkrein.wire.dialect import Dialect
from checkrein.wire.frames import NamedEventStream, WholeBody
from checkrein.wire.openai_shapes import openai_error
from checkrein.wire.responses.request import ResponsesRequest
from checkrein.wire.responses.steering import ResponsesSteering
from checkrein.wire.responses.stored import StoredResponses

RESPONSES = Dialect(
    "responses",
    default_provider="openai",
    turns=r"/responses(/compact)?",
    request=ResponsesRequest,
    framings=(WholeBody, NamedEventStream),
    error=openai_error,
    steering=ResponsesSteering(),
    stored=StoredResponses(),
)
