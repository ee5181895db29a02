"""Tool calls and the verdicts on them, whatever dialect they came in."""

import json
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

from checkrein.core import jsontext
from checkrein.core.text import digest

CUT_OFF = "The call was cut off before its arguments ended."
REPEATED_KEY = "The call's arguments repeat a key."
NOT_JSON = "The call's arguments are not valid JSON."
NAMELESS = "The call names no tool."

_SORTED = json.JSONEncoder(sort_keys=True)


@dataclass
class Call:
    id: str
    name: str
    args: Any
    namespace: str = ""
    kind: str = ""  # The dialect's own word for this sort of call, which decides how it is answered.
    fault: str = ""  # Why the call cannot be read, if it cannot.

    def __post_init__(self) -> None:
        if not self.name and not self.fault:
            self.fault = NAMELESS

    @classmethod
    def parse(cls, id: str, name: str, arguments: Any, namespace: str = "", kind: str = "") -> Self:
        """Read arguments that came as JSON text or as a value. Empty, null and absent all mean none."""
        fault = ""
        if isinstance(arguments, str):
            try:
                arguments = jsontext.loads_strictly(arguments) if arguments.strip() else None
            except jsontext.RepeatedKeyError:
                fault = REPEATED_KEY
            except ValueError:
                fault = NOT_JSON
        return cls(id, name, {} if arguments is None else arguments, namespace, kind, fault)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, f"{self.namespace}.{self.name}") if self.namespace else (self.name,)

    @cached_property
    def digest(self) -> str:
        """The same for the same tool and arguments, however a client has re-serialised them."""
        written = _SORTED.encode(self.args)
        if ".0" in written:  # JavaScript writes 1.0 as 1, and protobuf writes 1 as 1.0.
            written = _SORTED.encode(json.loads(written, parse_float=_whole_if_possible))
        return digest(self.name, written)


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
