"""What the rest of the proxy needs of a protocol."""

from collections.abc import Callable
from dataclasses import dataclass

from checkrein.core.errors import RefusalError
from checkrein.core.jsontext import Json
from checkrein.wire.detours import Detours
from checkrein.wire.request import Request


@dataclass(frozen=True)
class Dialect:
    name: str
    maker: str  # The upstream that it goes to by default.
    request: Callable[[bytes, str], Request]
    error: Callable[[RefusalError], tuple[int, Json]]
    detours: Detours
    named_events: bool = False
    streams_arrays: bool = False
