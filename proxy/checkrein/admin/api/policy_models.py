"""The replies about policies. `policy/listing.py` and `explaining.py` fill them in, and further fields pass through."""

from pydantic import Field

from checkrein.admin.api.models import ApiModel, Timestamp
from checkrein.core.jsontext import Json


class RuleSummary(ApiModel, extra="allow"):
    id: str
    effect: str | None
    enforced: bool
    reason: str | None
    covers: Json


class PolicyLoadFailure(ApiModel):
    message: str
    at: Timestamp
    stands: bool  # No later edit has loaded.


class LoadedPolicy(ApiModel, extra="allow"):
    source: str
    loaded_at: Timestamp
    revision: str
    default: str
    enforced: bool
    on_deny: str
    record: str
    workspace: str
    rules: list[RuleSummary]
    requests: list[RuleSummary]
    checks: list[RuleSummary]
    warnings: list[str]
    error: PolicyLoadFailure | None


class PolicyReply(LoadedPolicy):
    """The key's own policy. `on_deny` and `record` are as they hold beside the baseline."""

    sidecar: bool
    fired: dict[str, int]
    baseline: LoadedPolicy | None


class ExplainedMatch(ApiModel, extra="allow"):
    rule: str
    effect: str | None
    enforced: bool
    doubt: str


class ExplainedAction(ApiModel, extra="allow"):
    kind: str
    target: str
    arguments: list[str]
    implied: bool
    text: str
    matches: list[ExplainedMatch]


class ExplainedCall(ApiModel, extra="allow"):
    tool: str
    matches: list[ExplainedMatch]
    actions: list[ExplainedAction]


class ExplainedVerdict(ApiModel, extra="allow"):
    verdict: str
    rules: list[str]
    reason: str
    enforced: bool
    labels: list[str]
    policy: str
    revision: str
    baseline: bool = False
    calls: list[ExplainedCall]


class ExplainReply(ExplainedVerdict):
    policies: list[ExplainedVerdict] = Field(default_factory=list)  # With a baseline: it and the key's, each alone.
