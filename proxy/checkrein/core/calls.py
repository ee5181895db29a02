"""Tool calls and the verdicts on them, whatever dialect they came in."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

from checkrein.core import jsontext
from checkrein.core.text import digest, printable
from checkrein.core.tool_patterns import matches_any

CUT_OFF = "The call was cut off before its arguments ended."
REPEATED_KEY = "The call's arguments repeat a key."
NOT_JSON = "The call's arguments are not valid JSON."
NAMELESS = "The call names no tool."

_SORTED = json.JSONEncoder(sort_keys=True)
# Arguments in which a model tells a person why it makes a call. Some are comments only beside a command.
_COMMENTS = frozenset(["brief", "explanation", "justification"])
_COMMENTS_ON_A_COMMAND = _COMMENTS | {"description", "intent", "reason", "reasoning", "summary", "thought", "title"}
_COMMANDS = ("cmd", "code", "command", "commands", "script", "sql")


class ToolName(NamedTuple):
    """A policy may write a tool in a namespace as `refund` or as `billing.refund`."""

    name: str
    namespace: str = ""

    def __str__(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name

    @property
    def spellings(self) -> tuple[str, ...]:
        return (self.name, str(self)) if self.namespace else (self.name,)

    def matches(self, patterns: Iterable[str], narrow: bool = False) -> bool:
        """`narrow` is for a pattern that lifts a restriction."""
        return matches_any(patterns, self.spellings, narrow)


class Source(StrEnum):
    """Where a call was found."""

    NATIVE = "native"  # In the protocol's own fields.
    TEXT = "text"  # Written as text or code in a reply.
    SANDBOX = "sandbox"  # A connection that a program in the sandbox opened.


@dataclass
class Call:
    id: str
    name: str
    args: Any
    namespace: str = ""
    kind: str = ""  # The dialect's own word for this sort of call, which decides how it is answered.
    fault: str = ""  # Why the call cannot be read, if it cannot.
    written: str = field(default="", compare=False, repr=False)  # The arguments as they came, if that was as text.
    # The provider's code that made the call, if any. The call's result has to name it.
    caller: dict[str, Any] | None = field(default=None, compare=False, repr=False)
    source: Source = Source.NATIVE

    def __post_init__(self) -> None:
        if not self.name and not self.fault:
            self.fault = NAMELESS

    @classmethod
    def parse(cls, id: str, name: str, arguments: Any, namespace: str = "", kind: str = "") -> Self:
        """Read arguments that came as JSON text or as a value. Empty, null and absent all mean none."""
        fault = written = ""
        if isinstance(arguments, str):
            written = arguments
            try:
                arguments = jsontext.loads_strictly(arguments) if arguments.strip() else None
            except jsontext.RepeatedKeyError:
                fault = REPEATED_KEY
            except ValueError:
                fault = NOT_JSON
        return cls(id, name, {} if arguments is None else arguments, namespace, kind, fault, written)

    @property
    def names(self) -> tuple[str, ...]:
        return ToolName(self.name, self.namespace).spellings if self.namespace else (self.name,)

    @property
    def tool(self) -> ToolName:
        """As it is stored and shown."""
        return ToolName(printable(self.name), printable(self.namespace))

    @cached_property
    def digest(self) -> str:
        """The same for the same name and arguments, however a client has re-serialised them."""
        return _digest(self.name, self.args)

    @property
    def args_without_comments(self) -> Any:
        if not isinstance(self.args, dict) or _COMMENTS_ON_A_COMMAND.isdisjoint(self.args):
            return self.args
        comments = _COMMENTS_ON_A_COMMAND if any(key in self.args for key in _COMMANDS) else _COMMENTS
        kept = {key: value for key, value in self.args.items() if key not in comments}
        return kept if 0 < len(kept) < len(self.args) else self.args

    @cached_property
    def repeat_digest(self) -> str:
        """The same for a command that is run again with a new description."""
        args = self.args_without_comments
        return self.digest if args is self.args else _digest(self.name, args)


def _digest(name: str, args: Any) -> str:
    written = _SORTED.encode(args)
    if ".0" in written:  # JavaScript writes 1.0 as 1, and protobuf writes 1 as 1.0.
        written = _SORTED.encode(json.loads(written, parse_float=_whole_if_possible))
    return digest(name, written)


def _whole_if_possible(written: str) -> float:
    number = float(written)
    return int(number) if number.is_integer() else number


class Effect(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"
    SIMULATE = "simulate"  # Only a rule can, since it takes a result.


STRICTEST_FIRST = (Effect.DENY, Effect.SIMULATE, Effect.ASK, Effect.ALLOW)


class Verdict(NamedTuple):
    effect: Effect
    rules: tuple[str, ...]
    reason: str
    revision: str
    enforced: bool = True  # False in report mode: the verdict is recorded and the call goes through.
    labels: tuple[str, ...] = ()  # For the session, once the call is released.
    result: str = ""  # What the model gets for a simulated call.
    policy: str = ""  # What decided, if that was not the key's own policy: the baseline's file, or "sidecar".
    baseline_rules: tuple[str, ...] = ()  # Those of `rules` that are the baseline's. Another file may use the same ids.

    @property
    def lets_through(self) -> bool:
        return not self.enforced or self.effect is Effect.ALLOW

    @property
    def simulates(self) -> bool:
        return self.enforced and self.effect is Effect.SIMULATE

    @property
    def denies(self) -> bool:
        return self.enforced and self.effect is Effect.DENY

    @property
    def asks(self) -> bool:
        return self.enforced and self.effect is Effect.ASK


class Feedback(NamedTuple):
    """What the model is given as the result of a call that was not released."""

    call: Call
    text: str
    is_error: bool
