"""Teams: keys that share a policy, a budget, upstreams and a webhook."""

from dataclasses import dataclass, field

from checkrein.core.jsontext import Json
from checkrein.runs.keys import Period


@dataclass(frozen=True)
class Team:
    name: str
    policy: str = ""  # Empty for the proxy's own.
    budget: Json = field(default_factory=dict)
    period: Period = Period.MONTH
    upstreams: tuple[str, ...] | None = None  # None for all of them.
    webhook: str = ""
