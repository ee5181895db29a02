"""Replies and conversations that a provider keeps, and the routes by which an agent gets at them later."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from checkrein.core.conversation import Reply
from checkrein.core.jsontext import Json


class Access(Enum):
    FETCH = auto()  # It gives the reply.
    CANCEL = auto()  # It stops the reply, and gives what there is of it.
    CREATE = auto()  # It makes a conversation.
    OTHER = auto()  # It lists, adds, changes or deletes, and may give items of a history.


class StoredRoute(NamedTuple):
    access: Access
    reply: str = ""  # The id of the reply or of the conversation that the path names.
    conversation: str = ""


class Progress(Enum):
    RUNNING = auto()
    FINISHED = auto()
    CANCELLED = auto()


class StoredFormat(ABC):
    cursor: str  # The query parameter that resumes a stream.
    blank_request: bytes  # Stands for the request of a reply that is fetched, where nothing of it was kept.

    @abstractmethod
    def route(self, method: str, path: str) -> StoredRoute | None:
        """`path` is percent-decoded and has no query."""

    @abstractmethod
    def outline(self, request: Json) -> Json:
        """As much of a request as judging its reply takes. It is stored, so it has none of the history."""

    @abstractmethod
    def progress(self, reply: Reply) -> Progress: ...

    @abstractmethod
    def as_running(self, document: Json) -> Json:
        """A whole reply as it would be before the provider had any output."""

    @abstractmethod
    def already_seen(self, cursor: str) -> Callable[[Json], bool]:
        """A test for each event of a stream in turn: whether an agent that resumes at the cursor has had it."""

    def refuse_if_uncheckable(self, request: Json) -> None:  # noqa: B027
        """Raise ProxyError for a body that could make a history's route ask a model."""

    def items_in(self, document: Json) -> list[Json]:
        """The entries of a history that a body of an `Access.OTHER` route holds."""
        return []

    def as_reply(self, item: Json) -> Json:
        """A whole reply with only this item, for the dialect's reader to find calls in."""
        raise NotImplementedError

    def notice_for(self, item: Json, notice: str) -> Json:
        """What takes the place of an item that is withheld from a list."""
        raise NotImplementedError
