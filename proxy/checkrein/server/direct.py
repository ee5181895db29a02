"""Two things that ASGI can do only with a task: sending a piece of a stream, and learning of a hang-up.

Both reach into uvicorn's request cycle, as `first_write.py` does.
"""

from collections.abc import Callable

from starlette.types import Scope, Send
from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from checkrein.gateway.agent import Write

# In a scope's state: the set of functions to call when its connection is lost.
ON_HANG_UP = "checkrein.on_hang_up"


def direct_writer(send: Send) -> Write | None:
    cycle = _cycle_of(send)
    if not (cycle and cycle.chunked_encoding) or cycle.response_complete or cycle.flow.write_paused:
        return None

    def write(data: bytes) -> bool:
        if not cycle.transport.is_closing():
            cycle.transport.write(b"%x\r\n%b\r\n" % (len(data), data))
        return not cycle.flow.write_paused

    return write


def watch_for_hang_up(scope: Scope, send: Send, on_hang_up: Callable[[], None]) -> Callable[[], None] | None:
    """Returns how to stop watching, or None if it takes a task, as it does while some of the body is unread."""
    cycle, listeners = _cycle_of(send), scope.get("state", {}).get(ON_HANG_UP)
    if cycle is None or listeners is None or cycle.more_body or cycle.response_complete or cycle.transport.is_closing():
        return None
    cycle.flow.resume_reading()  # A large body leaves it paused, and only a read shows that the other side has closed.
    listeners.add(on_hang_up)
    return lambda: listeners.discard(on_hang_up)


def _cycle_of(send: Send) -> RequestResponseCycle | None:
    owner = getattr(send, "__self__", None)
    return owner if isinstance(owner, RequestResponseCycle) else None
