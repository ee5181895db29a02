"""checkrein's own keys, for agents and for approvers."""

import hashlib
import secrets
import string
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from checkrein.core.jsontext import Json

PREFIX = "ckr_"
DAY = 86400


class Period(StrEnum):
    DAY = "day"
    MONTH = "month"


@dataclass(slots=True)
class Key:
    name: str
    hash: str
    is_approver: bool
    policy: str  # Empty for the proxy's own.
    budget: Json
    period: Period
    created_at: float
    revoked_at: float | None = None
    team: str = ""

    def first_day(self, now: float) -> int:
        """The first day of the current period, in days since the epoch."""
        days_in = datetime.fromtimestamp(now, UTC).day - 1 if self.period is Period.MONTH else 0
        return int(now // DAY) - days_in


def new_secret() -> str:
    return PREFIX + "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(40))


def hash_of(secret: str) -> str:
    """A secret is random, so it needs no salt or stretching."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def scoped_to_key(key: str, name: str) -> str:
    """Prefix a name with the agent's key, so that keys cannot reach each other's things. No key's name has a slash."""
    return f"{key}/{name}" if key and name else name
