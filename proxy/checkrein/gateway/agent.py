"""The connection to an agent, as the gateway needs it."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from checkrein.upstream.credentials import Headers

# Sends some bytes of a stream without waiting, and says whether the agent has room for more.
Write = Callable[[bytes], bool]


class AgentGoneError(Exception):
    """The agent hung up."""


class Agent(Protocol):
    extra_headers: dict[str, str]

    @property
    def started(self) -> bool: ...

    async def start(self, status: int, headers: Headers) -> None: ...

    async def send(self, data: bytes, last: bool = False) -> None: ...

    def direct_writer(self) -> Write | None:
        """None unless a stream has begun, and the agent is keeping up with it."""

    def while_connected(self) -> AbstractAsyncContextManager[None]:
        """Interrupts its block with AgentGoneError when the agent hangs up."""


class HttpAgent(Agent, Protocol):
    def body_chunks(self) -> AsyncIterator[bytes]: ...


class ForwardingAgent:
    """Stands before an agent. A subclass changes what it must."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self.extra_headers = agent, agent.extra_headers

    @property
    def started(self) -> bool:
        return self._agent.started

    async def start(self, status: int, headers: Headers) -> None:
        await self._agent.start(status, headers)

    async def send(self, data: bytes, last: bool = False) -> None:
        await self._agent.send(data, last)

    def direct_writer(self) -> Write | None:
        return None  # It would go around a subclass's `send`.

    def while_connected(self) -> AbstractAsyncContextManager[None]:
        return self._agent.while_connected()
