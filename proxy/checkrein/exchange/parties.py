"""Who takes part in an exchange: the agent on one side, and the services of the proxy."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol

from checkrein.core.conversation import Caller
from checkrein.policy.decider import Policy
from checkrein.runs.marks import Marks
from checkrein.store.sqlite import Store
from checkrein.upstream.client import Headers, ProviderClient
from checkrein.upstream.prices import Prices
from checkrein.upstream.targets import Target
from checkrein.wire.dialect import Dialect, Request


class AgentGoneError(Exception):
    """The agent hung up."""


class Agent(Protocol):
    """The connection to the agent."""

    started: bool
    extra_headers: dict[str, str]

    def body_chunks(self) -> AsyncIterator[bytes]: ...

    async def start(self, status: int, headers: Headers) -> None: ...

    async def send(self, data: bytes, last: bool = False) -> None: ...

    def while_connected(self) -> AbstractAsyncContextManager[None]:
        """Interrupts its block with AgentGoneError when the agent hangs up."""


@dataclass(frozen=True)
class Envelope:
    """Everything about a request but its body."""

    dialect: Dialect
    target: Target
    method: str
    raw_path: str
    raw_query: str
    headers: Headers


@dataclass(frozen=True)
class Arrival:
    """A request for a turn."""

    envelope: Envelope
    request: Request
    caller: Caller
    marks: Marks


@dataclass(frozen=True)
class Services:
    policy: Callable[[], Policy]
    store: Store
    providers: ProviderClient
    prices: Prices
    turns_in_flight: set[tuple[str, int]] = field(default_factory=set)
    # Names of the upstreams that turned down a request for token counts.
    refusing_usage: set[str] = field(default_factory=set)
