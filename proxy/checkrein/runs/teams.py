"""Teams: keys that share a policy, a budget, upstreams and a webhook."""

from dataclasses import dataclass, field

from checkrein.core.jsontext import Json
from checkrein.core.periods import Period


@dataclass(frozen=True)
class Team:
    name: str
    policy: str = ""  # Empty for the proxy's own.
    budget: Json = field(default_factory=dict)
    period: Period = Period.MONTH
    upstreams: tuple[str, ...] | None = None  # None for all of them.
    webhook: str = field(default="", repr=False)

    def may_use(self, upstream: str) -> bool:
        return self.upstreams is None or upstream in self.upstreams
