"""What an operator may ask of a key."""

import re
import time
from datetime import UTC
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, WithJsonSchema

from checkrein.core.errors import SetupError
from checkrein.core.moments import moment_in
from checkrein.core.periods import DAY, Period
from checkrein.core.sections import Count, Dollars, seconds_in
from checkrein.policy.loader import load_policy

DEFAULT_OVERLAP, LONGEST_OVERLAP = 3600, 90 * DAY


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}", name):
        raise ValueError("A key's name has up to 64 letters, digits and _.@- and starts with a letter or digit.")
    return name


def _loadable(policy: str) -> str:
    try:
        if policy:
            load_policy(policy)
    except SetupError as error:
        raise ValueError(str(error)) from None
    return policy


def _expiry(written: Any) -> float:
    now = time.time()
    if (moment := moment_in(str(written), now, UTC, is_ahead=True)) <= now:
        raise ValueError("that time has passed. To end a key now, revoke it.")
    return moment


def _overlap(written: Any) -> float:
    seconds = written if type(written) in (int, float) else seconds_in(written)
    if not 0 <= seconds <= LONGEST_OVERLAP:
        raise ValueError("it must be from 0 to 90d.")
    return float(seconds)


_Expiry = Annotated[float, BeforeValidator(_expiry), WithJsonSchema({"type": "string", "examples": ["90d"]})]
_Overlap = Annotated[
    float, BeforeValidator(_overlap), WithJsonSchema({"type": ["string", "number"], "examples": ["1h"]})
]


class KeyChange(BaseModel, defer_build=True, extra="forbid"):
    """A field that is left out stays as it is, and null removes it."""

    team: str | None = None
    policy: Annotated[str, AfterValidator(_loadable)] | None = None
    usd: Dollars | None = None
    tokens: Count | None = None
    turns: Count | None = None
    per: Period = Period.MONTH
    expires: _Expiry | None = None
    by: str = Field("", pattern="^[^\0]*$")


class NewKey(KeyChange):
    """A new key, for an agent or an approver."""

    name: Annotated[str, AfterValidator(_checked_name)]
    approver: bool = False


class KeyRotation(BaseModel, defer_build=True, extra="forbid"):
    """`overlap` is how long the old secret goes on working."""

    overlap: _Overlap = DEFAULT_OVERLAP
    expires: _Expiry | None = None
    by: str = Field("", pattern="^[^\0]*$")
