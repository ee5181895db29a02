"""Finding the SQL that a database client is given. clients.yaml has the data, and explains its form."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator

from checkrein.core.yamlfile import load_own_data

_Words = Annotated[tuple[str, ...], BeforeValidator(str.split)]
CommandSyntax = Literal["psql", "mysql", "sqlite", "sqlcmd", "snowsql"]

_IN_MEMORY = re.compile(r"|:memory:\w*|file::memory:.*|file:.*[?&]mode=memory(&.*)?")
_OPENS_A_DATABASE = re.compile(r"\battach\b|^\s*\.open\b", re.IGNORECASE | re.MULTILINE)


class Client(BaseModel, frozen=True, extra="forbid", defer_build=True):
    dialect: str | None = None
    subcommands: _Words = ()
    options: _Words = ()
    flags: str = ""
    operands: int | None = None
    values: _Words = ()
    commands: CommandSyntax | None = None
    in_memory: bool = False
    dry_run: _Words = ()


class ClientCall(NamedTuple):
    client: Client
    texts: list[str]  # The SQL among its arguments.
    database: str
    runs_its_input: bool  # Given SQL as an argument, a client mostly takes its input for data.

    def is_in_memory(self, texts: list[str]) -> bool:
        """Whether these texts can reach no stored data."""
        starts_in_memory = self.client.in_memory and _IN_MEMORY.fullmatch(self.database)
        return bool(starts_in_memory) and not any(map(_OPENS_A_DATABASE.search, texts))


def client_call(names: Sequence[str], arguments: Sequence[str]) -> ClientCall | None:
    """`names` are those that the program goes by."""
    for client in (each for name in names for each in clients().get(name, ())):
        remaining = iter(arguments)
        if all(word in remaining for word in client.subcommands) and set(client.dry_run).isdisjoint(arguments):
            texts, operands = _sort(client, remaining)
            texts += operands[client.operands :] if client.operands is not None else []
            runs_its_input = not texts or not {"-", "-cmd", "--cmd", "--init-command"}.isdisjoint(arguments)
            return ClientCall(client, texts, operands[0] if operands else "", runs_its_input)
    return None


@cache
def clients() -> dict[str, list[Client]]:
    written = load_own_data(files(__package__) / "clients.yaml")
    return {name: list(map(Client.model_validate, each)) for names, each in written.items() for name in names.split()}


def _sort(client: Client, words: Iterator[str]) -> tuple[list[str], list[str]]:
    """The values of the SQL options, and the operands."""
    texts, operands = [], []
    for word in words:
        name, _, value = word.partition("=")
        if word in client.options:
            texts.append(next(words, ""))
        elif word in client.values:
            next(words, "")
        elif not word.startswith("-") or re.match(r"--\s", word):  # SQL may start with a comment.
            operands.append(word)
        elif name.startswith("--"):
            texts += [value] if name in client.options else []
        elif client.operands is None and f"-{(rest := word[1:].lstrip(client.flags))[:1]}" in client.options:
            texts.append(rest[1:] or next(words, ""))
    return texts, operands
