"""What each family of formats provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from checkrein.core.calls import Call, Source
from checkrein.core.jsontext import as_object
from checkrein.core.text_formats import TextFormat
from checkrein.wire.text_calls.bounds import WorkLeft
from checkrein.wire.text_calls.markers import Pieces


class TextTool(NamedTuple):
    """A tool that a prompt declares."""

    name: str
    parameters: tuple[str, ...] = ()  # In order.
    schema: dict[str, Any] | None = None  # A JSON Schema of its arguments, as far as the prompt gives one.

    @property
    def properties(self) -> dict[str, Any]:
        return as_object((self.schema or {}).get("properties"))


class Found(NamedTuple):
    """A stretch of a reply that a client may act on."""

    start: int
    end: int
    calls: Sequence[Call] = ()
    alternatives: Sequence[Call] = ()
    code: str = ""  # Code that runs, whether or not it calls a tool.
    answer: str | None = None  # The code ends the task with this.


class Syntax(ABC):
    def __init__(self, format: TextFormat, tools: Mapping[str, TextTool]) -> None:
        self.format, self.tools = format, tools

    @abstractmethod
    def openings(self) -> list[Pieces]:
        """No client finds a call in text that has none of these."""

    @abstractmethod
    def find(self, text: str, work: WorkLeft) -> Iterator[Found]:
        """May raise TooMuchError."""


def text_call(name: str, args: Any, fault: str = "", kind: str = "") -> Call:
    """Arguments that are no object are `input`, and none at all are an empty object."""
    if not isinstance(args, dict):
        args = {} if args is None or args == "" else {"input": args}
    return Call("", name, args, kind=kind, fault=fault, source=Source.TEXT)
