"""A proxy error as Bedrock would word it."""

from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json
from checkrein.wire.errors import STATUS, error_message
from checkrein.wire.frames import Bare

# On Bedrock, Claude Code retries 400, 401 and 403. No client retries 402.
_STATUS = STATUS | {Cause.DENIED: 402, Cause.STOPPED: 402}
_NAMES = {
    Cause.UNAUTHENTICATED: "UnrecognizedClientException",
    Cause.FORBIDDEN: "AccessDeniedException",
    Cause.NOT_FOUND: "ResourceNotFoundException",
    Cause.RATE_LIMITED: "ThrottlingException",
    Cause.PROVIDER: "ServiceUnavailableException",
    Cause.UNAVAILABLE: "ServiceUnavailableException",
    Cause.INTERNAL: "InternalServerException",
}


def bedrock_error(error: ProxyError) -> tuple[int, Json]:
    return _STATUS[error.cause], {"message": error_message(error)}


def claude_code_error(error: ProxyError) -> tuple[int, Json]:
    status, body = bedrock_error(error)
    return 402 if status in (400, 401, 403) else status, body


def error_headers(error: ProxyError) -> dict[str, str]:
    return {"x-amzn-errortype": _NAMES.get(error.cause, "ValidationException")}


def stream_error(error: ProxyError) -> Bare:
    """boto3 shows the message only of an exception that the stream declares."""
    name = "serviceUnavailableException" if error.cause.retryable else "validationException"
    return Bare(error={"type": name, "message": error_message(error)})
