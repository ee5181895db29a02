"""The policy's `outputs.redact`: where to mask, and what to mask there besides secrets."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, TypeAdapter, WithJsonSchema

from checkrein.core.personal_data import DataKind
from checkrein.core.text import printable

_PLACES = ("results", "messages")
_NAMES = (*_PLACES, "secrets", *map(str, DataKind))
# Each spelling is in the singular, with underscores between its words.
_MEANINGS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["result", "tool_result", "tool", "output"], ("results",)),
    **dict.fromkeys(["message", "user_message", "user", "prompt", "input", "user_input"], ("messages",)),
    **dict.fromkeys(["card", "card_number", "credit_card", "credit_card_number", "payment_card"], (DataKind.CARDS,)),
    **dict.fromkeys(["ssn", "us_ssn", "social_security_number"], (DataKind.SSNS,)),
    **dict.fromkeys(["email", "e_mail", "email_address", "email_addresse"], (DataKind.EMAILS,)),
    **dict.fromkeys(["phone", "phone_number"], (DataKind.PHONES,)),
    **dict.fromkeys(["pii", "personal", "personal_data"], tuple(DataKind)),
    "iban": (DataKind.IBANS,),
    "secret": ("secrets",),
    "all": _NAMES,
}
_HEADINGS = ("in", "of", "where", "patterns", "kinds", "what")


@dataclass(frozen=True)
class Redaction:
    results: bool = False
    messages: bool = False
    kinds: tuple[DataKind, ...] = ()

    def __bool__(self) -> bool:
        return self.results or self.messages

    def as_written(self) -> bool | list[str]:
        if not (self.messages or self.kinds):
            return self.results
        return [*(place for place in _PLACES if getattr(self, place)), *map(str, self.kinds)]


def _read(written: Any) -> Redaction:
    if isinstance(written, Redaction):
        return written
    if (switch := _as_switch(written)) is not None:
        return Redaction(results=switch)
    names = _names_in(written)
    # Whoever names only what to mask wants it kept from the provider, wherever it is.
    places = names.intersection(_PLACES) or (_PLACES if names else ())
    return Redaction("results" in places, "messages" in places, tuple(kind for kind in DataKind if kind in names))


def _as_switch(written: Any) -> bool | None:
    """None unless it is one of the ways to write true or false."""
    try:
        return TypeAdapter(bool).validate_python(written)
    except ValueError:
        return None


def _names_in(written: Any) -> set[str]:
    if isinstance(written, list):
        return {name for each in written for name in _names_in(each)}
    if not isinstance(written, dict):
        return {name for word in str(written).split(",") for name in _meaning_of(word)}
    names: set[str] = set()
    turned_off: set[str] = set()
    for key, value in written.items():
        if str(key).lower() in _HEADINGS:
            names |= _names_in(value)
        elif (switch := _as_switch(value)) is None:
            raise ValueError(f'"{printable(str(key))}" takes true or false. Or write a list, as in [messages, cards].')
        else:
            (names if switch else turned_off).update(_meaning_of(str(key)))
    if "secrets" in turned_off:
        raise ValueError("secrets are always masked where anything is.")
    if turned_off.issuperset(_PLACES):
        return set()
    if names and turned_off.intersection(_PLACES):
        names.update(_PLACES)
    return names - turned_off


def _meaning_of(word: str) -> tuple[str, ...]:
    spelling = "_".join(word.lower().replace("-", " ").split())
    if meaning := _MEANINGS.get(spelling) or _MEANINGS.get(spelling.removesuffix("s")):
        return meaning
    guess = "".join(f' Did you mean "{each}"?' for each in get_close_matches(spelling, _NAMES, n=1))
    choices = f"Write true, or a list of {', '.join(_NAMES)}."
    raise ValueError(f'"{printable(word.strip())}" is not something to redact.{guess} {choices}')


Redact = Annotated[
    Redaction,
    PlainValidator(_read),
    PlainSerializer(Redaction.as_written),
    WithJsonSchema(
        {"type": ["boolean", "array", "string", "object"], "items": {"type": "string", "examples": [*_NAMES]}}
    ),
]
