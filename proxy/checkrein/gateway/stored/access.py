"""A request for something that a provider keeps: where it goes, and whether its key may make it."""

from collections.abc import Callable
from typing import NamedTuple

from checkrein.core.errors import Cause, ProxyError
from checkrein.guard.guard import Guard
from checkrein.runs.correlation import correlation_id_of_reply
from checkrein.runs.turns import Turn
from checkrein.upstream.targets import RequestHead
from checkrein.wire.stored import Access, StoredFormat, StoredRoute

NOT_GIVEN = "The request names a stored reply or conversation that this key was not given."


class StoredRequest(NamedTuple):
    route: StoredRoute
    stored: StoredFormat
    guard: Guard
    key: str  # The name of the agent's key.
    routed_back_to: Callable[[str], RequestHead]  # Takes the upstream that a turn went to.

    @property
    def id(self) -> str:
        """The correlation id of the reply or the conversation."""
        return correlation_id_of_reply(self.route.reply or self.route.conversation, self.key)

    def address(self, turn: Turn | None, is_known: bool = False) -> tuple[RequestHead, bool]:
        """The request for the provider, and whether it names what `turn` is on record for."""
        head = self.routed_back_to(turn.upstream if turn else "")
        if head.target.translates(head.dialect.name):
            raise ProxyError(Cause.NOT_FOUND, f"Nothing is stored for {head.target.model}, which is translated.")
        # The same id at another upstream is another reply.
        is_ours = turn.upstream in ("", head.target.name) if turn else is_known
        # Under a key that we hold, what every agent has stored is in one account.
        if self.key and head.target.key and not (is_ours or self.route.access is Access.CREATE):
            raise ProxyError(Cause.FORBIDDEN, NOT_GIVEN)
        return head, is_ours
