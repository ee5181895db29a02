"""What the two engines have in common."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from importlib.resources import files
from typing import TypeVar

from checkrein.core.errors import StoreError
from checkrein.core.events import Record
from checkrein.core.masking import Masker
from checkrein.runs.model import Run
from checkrein.store.repository import Repository

T = TypeVar("T")
OnCommit = Callable[[Run], None]

LOCK_TIMEOUT = 3.0
WRITERS = 6  # Transactions under way at once.
NEWER_RELEASE = "it was written by a newer release of checkrein"
FOREIGN = "it is another program's database"


class StoreLockedError(StoreError):
    """Another program kept the store locked. Nothing was written, so it is safe to try again."""


class Store(ABC):
    name: str  # It is shown to users, so it has no password in it.
    # How many transactions that write one row may be under way at once without spoiling each other.
    writers_of_one_row: int = WRITERS
    # Gets each changed run once its events are masked and written, and may write more in the same transaction.
    before_commit: Callable[[Repository, Run, Masker], None] | None = None

    @cached_property
    def replica(self) -> str:
        """The id of this process among those that use the store."""
        return secrets.token_hex(8)

    @abstractmethod
    async def write(self, change: Callable[[Repository], T], record: Record, masker: Masker, on_commit: OnCommit) -> T:
        """Run `change` in one transaction, or raise StoreError. It may be run more than once, and in another thread.

        `on_commit` gets each changed run, with its new events, once they are safe.
        """

    @abstractmethod
    async def look_up(self, query: Callable[[Repository], T]) -> T:
        """Run a quick `query` for an agent that is waiting. It takes no lock."""

    @abstractmethod
    async def read(self, query: Callable[[Repository], T]) -> T:
        """Run `query` in a thread, where a long one holds no agent up."""

    @abstractmethod
    def session(self) -> AbstractContextManager[Repository]:
        """A transaction that blocks, for a command that runs beside the proxy or without one."""

    def start_serving(self) -> None:  # noqa: B027
        """Called by a proxy before its first write, and not by a command that only looks in."""

    async def checkpoint(self) -> None:  # noqa: B027
        """Called about once a second."""

    @abstractmethod
    def close(self) -> None: ...

    def _flush(self, repo: Repository, record: Record, masker: Masker) -> list[Run]:
        changed = repo.flush(record, masker)
        if self.before_commit:
            for run in changed:
                self.before_commit(repo, run, masker)
        return changed


def migrations() -> list[list[str]]:
    """The SQL statements of each migration, in order."""
    scripts = sorted((files(__package__) / "migrations").iterdir(), key=lambda script: script.name)
    return [[each for each in script.read_text("utf-8").split(";\n") if each.strip()] for script in scripts]
