"""What a turn has in hand: its own request, and what all requests share."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from checkrein.core.conversation import Caller
from checkrein.gateway.sources import ReplySource
from checkrein.guard.guard import Guard
from checkrein.runs.correlation import CorrelationIds
from checkrein.runs.hidden_turns import Attempts
from checkrein.upstream.client import ProviderClient
from checkrein.upstream.targets import RequestHead
from checkrein.wire.request import Request


class RequestContext(NamedTuple):
    guard: Guard  # Under the policy of the request's key.
    head: RequestHead
    request: Request
    caller: Caller
    correlation: CorrelationIds
    read_at: float  # On the monotonic clock.
    idempotency_key: str = ""
    attempts: Attempts = Attempts()
    source: ReplySource | None = None  # If the reply does not come from sending the request over HTTP.

    @property
    def is_retry(self) -> bool:
        """Whether we are asking the model again, for a reply that the agent is still waiting for."""
        return self.attempts.count > 0

    @property
    def reply_form(self) -> str:
        """Two requests with the same can take the same bytes for their reply."""
        form = f"{self.head.dialect.name} {self.request.prompt.streamed} {'alt=sse' in self.head.raw_query}"
        if self.request.runs_in_background:
            return f"{form} background"
        return f"{form} socket" if self.source else form

    def fingerprint(self) -> str:
        """The same only for the same bytes, sent to the same place under the same names."""
        address = ascii((self.head.target.name, self.head.raw_path, self.caller.names)).encode()
        return hashlib.sha256(address + self.request.raw).hexdigest()


@dataclass
class Gateway:
    providers: ProviderClient
    observe_overhead: Callable[[float], None]
    # By idempotency key: the request's fingerprint, and an event that is set when it has been answered.
    keyed_requests: dict[str, tuple[str, asyncio.Event]] = field(default_factory=dict)
    # Digests of each upstream, key and model that turned down our request for token counts.
    refusing_usage: set[str] = field(default_factory=set)
