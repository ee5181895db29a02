"""Two things that ASGI can do only with a task: sending a piece of a stream, and learning of a hang-up.

Both reach into uvicorn's request cycle, as `first_write.py` does.
"""

from collections.abc import Callable
from functools import partial
from types import MethodType

from starlette.types import Scope, Send
from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from checkrein.gateway.agent import Write

# In a scope's state: the list of functions to call when its connection is lost.
ON_HANG_UP = "checkrein.on_hang_up"


def direct_writer(send: Send) -> Write | None:
    cycle = _cycle_of(send)
    if not (cycle and cycle.chunked_encoding) or cycle.response_complete or cycle.flow.write_paused:
        return None
    return MethodType(_write_chunk, cycle)


def _write_chunk(cycle: RequestResponseCycle, data: bytes) -> bool:
    if not cycle.transport.is_closing():
        cycle.transport.write(b"%x\r\n%b\r\n" % (len(data), data))
    return not cycle.flow.write_paused


def watch_for_hang_up(scope: Scope, send: Send, on_hang_up: Callable[[], None]) -> Callable[[], None] | None:
    """Returns how to stop watching, or None if it takes a task, as it does while some of the body is unread."""
    cycle, listeners = _cycle_of(send), scope.get("state", {}).get(ON_HANG_UP)
    if cycle is None or listeners is None or cycle.more_body or cycle.response_complete or cycle.transport.is_closing():
        return None
    cycle.flow.resume_reading()  # A large body leaves it paused, and only a read shows that the other side has closed.
    listeners.append(on_hang_up)
    return partial(listeners.remove, on_hang_up)


def _cycle_of(send: Send) -> RequestResponseCycle | None:
    owner = getattr(send, "__self__", None)
    return owner if isinstance(owner, RequestResponseCycle) else None
