"""What the dialects share in wording a proxy error."""

import re

from checkrein.core.errors import Cause, ProxyError
from checkrein.core.regexes import lazy_regex

# 400 is the one status that no OpenAI or Gemini client retries. A dialect overrides what differs for its clients.
STATUS = {
    Cause.BAD_REQUEST: 400,
    Cause.TOO_LARGE: 413,
    Cause.UNSUPPORTED: 400,
    Cause.UNAUTHENTICATED: 401,
    Cause.FORBIDDEN: 403,
    Cause.NOT_FOUND: 404,
    Cause.UPGRADE: 426,
    Cause.DENIED: 400,
    Cause.STOPPED: 400,
    Cause.RATE_LIMITED: 429,
    Cause.PROVIDER: 502,
    Cause.UNAVAILABLE: 503,
    Cause.INTERNAL: 500,
}
_LOOKS_RETRYABLE = lazy_regex(
    "429|50[0234]|524|exhausted|unavailable|overloaded|terminated|rate.limit|too.many.requests|at capacity"
    "|try again (?:later|in )|try your request|(?:internal|server|network|connection).error|connection (?:refused|lost)"
    "|(?:request|response|connection|network|stream|read) timed? ?out",
    re.IGNORECASE,
)


def error_message(error: ProxyError) -> str:
    needs_no_name = error.is_the_policys or error.message.startswith("[checkrein]")
    message = error.message if needs_no_name else f"[checkrein] {error.message}"
    if error.cause.retryable:
        return message
    # OpenCode retries any error with such digits or words, as a rule's reason may have. A word joiner hides them.
    return _LOOKS_RETRYABLE.sub(lambda match: f"{match[0][0]}\u2060{match[0][1:]}", message)
