"""An action: one thing that a call does, such as running a command or reading a path."""

import shlex
from enum import StrEnum
from typing import NamedTuple

from checkrein.core.jsontext import Json
from checkrein.policy.actions.marks import shown

MAX_ACTIONS = 1000
MAX_CHARS = 1_000_000


class Kind(StrEnum):
    RUN = "run"
    READ = "read"
    WRITE = "write"
    DELETE = "delete"  # A write that removes.
    FETCH = "fetch"
    UPLOAD = "upload"  # A fetch that sends a file or a command's output.
    SQL = "sql"  # Its target is an SqlKind, or UNKNOWN. Its argument is UNKNOWN if part of the text is computed.
    DOUBT = "doubt"  # It could be any of the others.


class SqlKind(StrEnum):
    READ = "read"  # Also what changes only the session, such as BEGIN and SET.
    WRITE = "write"
    UNBOUNDED_WRITE = "unbounded_write"  # An UPDATE or DELETE with no WHERE of its own.
    SCHEMA = "schema"
    DROP = "drop"  # Also TRUNCATE and a dropped column.
    GRANT = "grant"


class Action(NamedTuple):
    kind: Kind
    target: str  # A program, a normalised path, `host:port`, a kind of SQL statement, or the cause of a doubt.
    arguments: tuple[str, ...] = ()
    # A by-product of another action, as `env` is in `env ls`. It can be denied, but needs no allow of its own.
    implied: bool = False
    in_container: bool = False  # Behind `docker exec`, where a path may or may not be mounted from this machine.
    test_variables: frozenset[str] = frozenset()  # Of a command: those such as RAILS_ENV that it gets as `test`.
    folder: str = ""  # Of a git command: where it is run, which decides what it discards.

    def __str__(self) -> str:
        if self.kind is Kind.RUN:
            words = map(shown, (self.target, *self.arguments))
            return " ".join(shlex.quote(word) if len(word.split()) != 1 else word for word in words)
        return shown(self.target).removesuffix(":")

    def as_json(self) -> Json:
        return {
            "kind": self.kind,
            "target": shown(self.target).removesuffix(":"),
            "arguments": list(map(shown, self.arguments)),
            "implied": self.implied,
        }


def doubt(cause: str) -> Action:
    """The cause is stored whatever `record` says, so it quotes nothing from the call."""
    return Action(Kind.DOUBT, cause)


class UnreadableError(Exception):
    """Its message is the cause of a doubt."""
