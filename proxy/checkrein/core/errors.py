"""Errors, typed by who has to act on them."""

from collections.abc import Mapping
from enum import Enum, auto


class SetupError(Exception):
    """The operator must fix something: a file, a flag, a port. The message is all that they see."""


class StoreError(Exception):
    """The store did not commit."""


class Cause(Enum):
    BAD_REQUEST = auto()
    TOO_LARGE = auto()
    UNSUPPORTED = auto()
    UNAUTHENTICATED = auto()
    FORBIDDEN = auto()
    NOT_FOUND = auto()
    UPGRADE = auto()
    DENIED = auto()
    STOPPED = auto()
    RATE_LIMITED = auto()  # By a provider, and never by us.
    PROVIDER = auto()
    UNAVAILABLE = auto()
    INTERNAL = auto()

    @property
    def retryable(self) -> bool:
        """Whether the same request could succeed in a moment, so that a client's retry is welcome."""
        return self in (Cause.RATE_LIMITED, Cause.PROVIDER, Cause.UNAVAILABLE)


class ProxyError(Exception):
    """The agent gets this, in its own dialect's error shape, in place of a reply."""

    def __init__(
        self, cause: Cause, message: str, headers: Mapping[str, str] | None = None, is_the_policys: bool = False
    ) -> None:
        """A message in the policy's own words is sent without our name in front."""
        super().__init__(message)
        self.cause = cause
        self.message, self.is_the_policys = message, is_the_policys
        self.headers = dict(headers or {})
