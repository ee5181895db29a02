"""Reading and writing JSON, and looking into values whose shape nobody has promised."""

import gc
import json
from typing import Any

import msgspec

Json = dict[str, Any]
_CONTAINERS = frozenset([dict, list])


class RepeatedKeyError(ValueError):
    """An object names one key twice, so two parsers may read it differently."""


def loads(raw: bytes | str) -> Any:
    """Parse JSON, or raise ValueError."""
    try:
        try:
            return msgspec.json.decode(raw)
        except ValueError:
            # JavaScript agents send lone surrogates, which only the standard library accepts.
            return json.loads(raw)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def dumps(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":")).encode()


def dumps_unless_text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value).decode()


def loads_strictly(raw: str) -> Any:
    """Parse JSON that has one possible reading, or raise ValueError."""
    try:
        return _STRICT.decode(raw)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def is_deeper_than(value: Json, levels: int) -> bool:
    level: list[Any] = [value]
    while level and levels:
        # get_referents finds the members of every list and object several times faster than a loop.
        level, levels = gc.get_referents(*level), levels - 1
    return any(type(member) in _CONTAINERS for member in level)


def _unique_keys(pairs: list[tuple[str, Any]]) -> Json:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise RepeatedKeyError("a key is repeated")
    return members


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_STRICT = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_constant=_no_constant)


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[Json]:
    """The objects in a list. A lone object counts as a list of one, as it does for lenient clients and hosts."""
    if isinstance(value, list):
        return [member for member in value if isinstance(member, dict)]
    return [value] if isinstance(value, dict) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int:
    """A number of tokens. Anything negative or absurd is none, so a provider cannot refund a budget."""
    return int(value) if isinstance(value, int | float) and 0 < value < 2**40 else 0
