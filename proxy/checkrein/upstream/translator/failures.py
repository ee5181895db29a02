"""litellm's errors, in the agent's dialect."""

import os
import re

from aiohttp import web

from checkrein.core import jsontext
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json
from checkrein.core.masking import Masker
from checkrein.upstream.credentials import scrubbed
from checkrein.wire.dialect import Dialect

_CAUSES = {401: Cause.UNAUTHENTICATED, 403: Cause.FORBIDDEN, 404: Cause.NOT_FOUND, 429: Cause.RATE_LIMITED}


def proxy_error_response(error: ProxyError, dialect: Dialect, body: Json) -> web.Response:
    status, written = dialect.error(error)
    if body.get("thread"):  # On this, Anthropic's SDK falls back to sending the whole history.
        written["error"]["details"] = {"error_code": "thread_unsupported_request"}
    headers = dialect.error_headers(error)
    return web.Response(body=jsontext.dumps(written), status=status, headers=headers, content_type="application/json")


def failure_response(error: Exception, dialect: Dialect, options: Json) -> web.Response:
    status, said = _status_of(error), Masker().mask(str(error).partition("\nTraceback")[0][:2000])
    cause = _CAUSES.get(status, Cause.BAD_REQUEST if status < 500 else Cause.PROVIDER)
    _, written = dialect.error(ProxyError(cause, f"{options['model']} failed, with a {dialect.name} request: {said}"))
    # Agents compact their history when they see this code.
    if "ContextWindowExceeded" in said and dialect.default_provider == "openai":
        written["error"]["code"] = "context_length_exceeded"
    keys = [value for name, value in os.environ.items() if re.search("KEY|SECRET|TOKEN", name)]
    message = scrubbed(jsontext.dumps(written), [options.get("api_key", ""), *keys])
    wait = (getattr(error, "litellm_response_headers", None) or {}).get("retry-after")
    headers = {"retry-after": wait} if wait else {}
    return web.Response(body=message, status=status, headers=headers, content_type="application/json")


def _status_of(error: Exception) -> int:
    """litellm gives a provider that it could not reach a 500."""
    status = getattr(error, "status_code", None)
    if not isinstance(status, int) or not 400 <= status < 600:
        return 502
    return 502 if status == 500 and re.search("(?i)connect", str(error)[:300]) else status
