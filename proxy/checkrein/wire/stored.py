"""Replies and conversations that a provider keeps, and the routes by which an agent gets at them later."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from checkrein.core.conversation import Reply
from checkrein.core.jsontext import Json


class StoredAccess(Enum):
    FETCH = auto()  # It gives the reply.
    CANCEL = auto()  # It stops the reply, and gives what there is of it.
    CREATE = auto()  # It makes a conversation.
    OTHER = auto()  # It lists, adds, changes or deletes, and may give items of a history.


class StoredRoute(NamedTuple):
    access: StoredAccess
    reply: str = ""  # The id of the reply or of the conversation that the path names.
    conversation: str = ""


class StoredProgress(Enum):
    RUNNING = auto()
    FINISHED = auto()
    CANCELLED = auto()


class StoredFormat(ABC):
    # The methods, a pattern for the end of the path with a group named `reply` or `conversation`, and what it does.
    routes: Sequence[tuple[str, str, StoredAccess]]
    cursor: str  # The query parameter that resumes a stream.
    blank_request = b'{"input": []}'  # Stands for the request of a fetched reply, where nothing of it was kept.

    def route(self, method: str, path: str) -> StoredRoute | None:
        """`path` is percent-decoded and has no query."""
        for methods, ending, access in self.routes:
            if method in methods.split() and (found := re.search(f"{ending}$", path)):
                return StoredRoute(access, **found.groupdict())
        return None

    def progress(self, reply: Reply) -> StoredProgress:
        if reply.finish_reason == "cancelled":
            return StoredProgress.CANCELLED
        # An error with no status is the stream's own, and says nothing of the reply.
        is_running = reply.finish_reason in ("queued", "in_progress") or (reply.failed and not reply.finish_reason)
        return StoredProgress.FINISHED if reply.complete and not is_running else StoredProgress.RUNNING

    @abstractmethod
    def outline(self, request: Json) -> Json:
        """As much of a request as judging its reply takes. It is stored, so it has none of the history."""

    @abstractmethod
    def as_running(self, reply: Json) -> Json:
        """A whole reply as it would be before the provider had any output."""

    @abstractmethod
    def already_seen(self, cursor: str) -> Callable[[Json], bool]:
        """A test for each event of a stream in turn: whether an agent that resumes at the cursor has had it."""

    @abstractmethod
    def history_in(self, document: Json) -> list[Json]:
        """The items of earlier turns in a body: those of a list, or those that a fetched reply repeats."""

    def without_history(self, document: Json) -> Json:
        """A fetched reply as the request that began it would have got it."""
        return document

    def with_history(self, reply: Json, document: Json) -> Json:
        """Put back what `without_history` took out of the document."""
        return reply

    @abstractmethod
    def as_reply(self, item: Json) -> Json:
        """A whole reply with only this item of a history, for the dialect's reader to find calls in."""

    @abstractmethod
    def notice_for(self, item: Json, notice: str) -> Json:
        """What takes the place of an item that is withheld from a history."""

    def refuse_if_uncheckable(self, request: Json) -> None:  # noqa: B027
        """Raise ProxyError for a body that could make a history's route ask a model."""
