"""A request for something that a provider keeps: where it goes, and whether its key may make it."""

from collections.abc import Callable
from typing import NamedTuple

from checkrein.core.errors import Cause, ProxyError
from checkrein.gateway.stored.records import ReplyRecord
from checkrein.guard.guard import Guard
from checkrein.runs.correlation import correlation_id_of_reply
from checkrein.upstream.targets import RequestHead
from checkrein.wire.request import Request
from checkrein.wire.stored import StoredAccess, StoredFormat, StoredRoute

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

    def address(
        self, record: ReplyRecord | None, is_own_conversation: bool = False
    ) -> tuple[RequestHead, ReplyRecord | None]:
        """The request for the provider, and the record if it is of what that provider will give."""
        head = self.routed_back_to(record.turn.upstream if record else "")
        if head.target.translates(head.dialect.name):
            raise ProxyError(Cause.NOT_FOUND, f"Nothing is stored for {head.target.model}, which is translated.")
        # The same id at another upstream is another reply.
        is_ours = record.turn.upstream in ("", head.target.name) if record else is_own_conversation
        # Under a key that we hold, what every agent has stored is in one account.
        if self.key and head.target.key and not (is_ours or self.route.access is StoredAccess.CREATE):
            raise ProxyError(Cause.FORBIDDEN, NOT_GIVEN)
        return head, record if is_ours else None

    def blank_request(self, head: RequestHead, record: ReplyRecord | None) -> Request:
        """All that it is good for is a reader, which finds calls as the agent writes them."""
        request = head.dialect.request(self.stored.blank_request, "")
        request.use_text_protocol(record.text_protocol if record else None)
        return request
