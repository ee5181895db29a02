"""What came of asking the provider, and what the agent is to get."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from checkrein.core.conversation import Reply
from checkrein.core.errors import Cause, RefusalError, StoreError
from checkrein.runs.approvals import Hold
from checkrein.runs.model import Turn
from checkrein.upstream.credentials import Headers
from checkrein.wire.detours import Answer

log = logging.getLogger("checkrein")


class Outcome(StrEnum):
    REPLIED = "replied"
    PROVIDER_ERROR = "provider_error"  # An error status, or no connection.
    BROKEN = "broken"  # A reply that began well and could not be read to its end.
    HUNG_UP = "hung_up"
    CANCELLED = "cancelled"
    LOST = "lost"  # The process died with the turn open.
    NOT_SENT = "not_sent"


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    status: int
    reply: Reply
    first_chunk_after: float | None = None
    headers: Headers = field(default_factory=list)
    whole: Callable[[], bytes] = bytes  # The reply's bytes, should they have to be stored.

    @property
    def provider_failed(self) -> bool:
        return self.outcome in (Outcome.PROVIDER_ERROR, Outcome.BROKEN) or self.reply.failed

    @property
    def will_be_retried(self) -> bool:
        """Whether clients take this failure for a passing one."""
        return self.provider_failed and (self.status in (408, 409, 429) or not 400 <= self.status < 500)


class Feedback(NamedTuple):
    """What the model is told before it is asked again: an answer to each call, or a message."""

    answers: Sequence[Answer] = ()
    message: str = ""
    turn: Turn | None = None


class Ruling(NamedTuple):
    """With none of these, the reply is delivered as it is."""

    notice: str = ""  # In place of the calls or, with a hold, while they wait.
    refusal: RefusalError | None = None
    hold: Hold | None = None
    feedback: Feedback | None = None
    may_change: bool = False  # The same request may fare better once a person has decided.


def as_refusal(error: Exception) -> RefusalError:
    """What to tell the agent about any failure. The details go to the log."""
    if isinstance(error, RefusalError):
        if error.cause is Cause.PROVIDER:
            log.warning("%s", error.message)
        # Its frames hold the request's body, and in a cycle would hold it until the next collection.
        return error.with_traceback(None)
    if isinstance(error, StoreError):
        log.error("The store failed: %s", error)
        return RefusalError(Cause.UNAVAILABLE, "The store is unavailable, so nothing can be recorded or released.")
    if isinstance(error, RecursionError):
        return RefusalError(Cause.BAD_REQUEST, "The conversation holds a value that is nested too deeply.")
    log.error("A request failed because of a fault in checkrein.", exc_info=error)
    return RefusalError(Cause.INTERNAL, "checkrein met a fault of its own and released nothing. Its log has the cause.")
