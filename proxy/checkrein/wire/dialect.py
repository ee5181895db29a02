"""What the rest of the proxy needs of a protocol."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json
from checkrein.wire.frames import EventStream, Framing, JsonArray
from checkrein.wire.request import Request
from checkrein.wire.steering import SteeringFormat
from checkrein.wire.stored import StoredFormat


class Purpose(Enum):
    TURN = auto()
    COUNT = auto()  # It counts the tokens in a history.
    RELAY = auto()
    STORAGE = auto()  # What an account keeps at its provider.
    UNCHECKABLE = auto()


class NotATurnError(ProxyError):
    """Only a request's body has shown that its reply can carry no calls. It may be relayed unread."""

    def __init__(self, body: bytes) -> None:
        super().__init__(Cause.UNSUPPORTED, "The request is no turn of a conversation.")
        self.body = body


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    default_provider: str  # The upstream that it goes to by default.
    turns: str  # A pattern for the end of the paths to which turns are posted.
    request: type[Request]
    framings: tuple[type[Framing], ...]  # The first that fits a reply is used.
    error: Callable[[ProxyError], tuple[int, Json]]  # The status and the body.
    steering: SteeringFormat
    error_headers: Callable[[ProxyError], Mapping[str, str]] = lambda error: {}
    # The routes that only this protocol has, by patterns that are searched for in "METHOD /path".
    other_routes: Mapping[str, Purpose] = field(default_factory=dict)
    tier_headers: tuple[str, ...] = ()  # A reply's headers that name its service tier, if its body does not.
    stored: StoredFormat | None = None  # If its providers keep replies that can be fetched later.

    def event_stream(self) -> EventStream:
        """A new framing for server-sent events, which the dialect has to have."""
        return next(framing() for framing in self.framings if issubclass(framing, EventStream))

    @property
    def streams_arrays(self) -> bool:
        return JsonArray in self.framings
