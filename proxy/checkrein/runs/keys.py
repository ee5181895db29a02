"""checkrein's own keys, for agents and for approvers."""

import hashlib
import secrets
import string
from dataclasses import dataclass

from checkrein.core.jsontext import Json
from checkrein.core.periods import DAY as DAY
from checkrein.core.periods import Period as Period

PREFIX = "ckr_"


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
    expires_at: float | None = None
    rotated_at: float | None = None
    previous_hash: str = ""  # Of its secret from before it was last rotated, which works until `previous_expires_at`.
    previous_expires_at: float | None = None
    changes: int = 0  # How often it has been changed, so that other processes notice.

    def is_live(self, now: float) -> bool:
        return self.revoked_at is None and (self.expires_at is None or now < self.expires_at)

    def accepts(self, hash: str, now: float) -> bool:
        is_overlapping = hash == self.previous_hash and now < (self.previous_expires_at or 0)
        return self.is_live(now) and (hash == self.hash or is_overlapping)


def new_secret() -> str:
    return PREFIX + "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(40))


def hash_of(secret: str) -> str:
    """A secret is random, so it needs no salt or stretching."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def scoped_to_key(key: str, name: str) -> str:
    """Prefix a name with the agent's key, so that keys cannot reach each other's things. No key's name has a slash."""
    return f"{key}/{name}" if key and name else name
