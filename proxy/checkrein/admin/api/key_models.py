"""The replies about keys and teams."""

from checkrein.admin.api.models import ApiModel, Timestamp
from checkrein.core.jsontext import Json
from checkrein.core.usage import Priced
from checkrein.runs.keys import Period


class KeyUsage(ApiModel):
    usd: float
    tokens: int
    turns: int


class _WithBudget(ApiModel):
    budget: Json
    per: Period
    used: KeyUsage
    remaining: Json
    use_in_words: Json  # For usd, and for each other unit of the budget.
    priced: Priced
    resets_at: Timestamp


class KeyReply(_WithBudget):
    name: str
    approver: bool
    team: str | None
    policy: str | None
    created_at: Timestamp
    revoked_at: Timestamp | None
    expires_at: Timestamp | None
    rotated_at: Timestamp | None
    previous_expires_at: Timestamp | None  # When its secret from before the rotation stops working.


class CreatedKeyReply(KeyReply):
    key: str


class TeamReply(_WithBudget):
    name: str
    policy: str | None
    upstreams: list[str] | None  # None for all of them.
    has_webhook: bool
    keys: list[str]  # The names of its agents' keys that still work.
