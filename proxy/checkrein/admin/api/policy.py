"""The routes that show the policy that a key's traffic gets, and explain a verdict."""

import time
from typing import Any

from pydantic import BaseModel, Field

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.periods import PeriodQuery
from checkrein.admin.api.policy_choice import WhoseQuery, key_for
from checkrein.admin.api.policy_models import ExplainReply, LoadedPolicy, PolicyLoadFailure, PolicyReply
from checkrein.admin.api.services import AdminServices
from checkrein.admin.indexing import read_indexed
from checkrein.admin.roles import Audience
from checkrein.core.calls import Call
from checkrein.core.jsontext import Json
from checkrein.guard.checks.sidecar import SidecarCheck
from checkrein.guard.policy_watcher import PolicyWatcher
from checkrein.policy.conditions import RunFacts
from checkrein.policy.decider import Policy
from checkrein.policy.explaining_overrides import describe_with_overrides
from checkrein.policy.inputs import PolicyInput, SessionFacts
from checkrein.policy.listing import describe_rules
from checkrein.store.run_filter import RunFilter


class _PolicyQuery(PeriodQuery, WhoseQuery):
    pass


class _ExplainRequest(BaseModel, defer_build=True, extra="forbid"):
    tool: str = Field(min_length=1, max_length=300)
    args: Any = None
    labels: frozenset[str] = frozenset()
    key: str = ""
    user: str = Field("", max_length=300)


def policy_routes(services: AdminServices) -> Endpoints:
    api, policies = Endpoints(), services.guard.policies

    @api.get("/api/policy", Audience.TEAM)
    async def show_policy(query: _PolicyQuery) -> PolicyReply:
        """The policy in force for a key, a team or the proxy, any baseline, and how often each rule fired."""
        guard = await services.guard.for_key(await key_for(services, query.key, query.team))
        only = RunFilter(since=query.start(time.time()), team=query.team)
        fired = await read_indexed(services.guard, lambda repo: repo.rules_fired(only))
        policy = guard.policy
        as_they_hold: Json = {"on_deny": policy.settings.on_deny, "record": policy.settings.record}
        return PolicyReply(
            **_describe(guard.watcher, policy.members[-1]) | as_they_hold,
            sidecar=isinstance(guard.check, SidecarCheck),
            fired=fired,
            baseline=LoadedPolicy(**_describe(policies.baseline, policy.members[0])) if policies.baseline else None,
        )

    @api.post("/api/policy/explain", Audience.TEAM)
    async def explain(query: WhoseQuery, body: _ExplainRequest) -> ExplainReply:
        """The verdict on a call, and the reasons for it."""
        key = await key_for(services, body.key or query.key, query.team)
        run = RunFacts(user=body.user, key=key.name if key else "", team=key.team if key else "")
        policy_input = PolicyInput(Call.parse("", body.tool, body.args), run, SessionFacts(labels=body.labels))
        guard = await services.guard.for_key(key)
        return ExplainReply.model_validate(describe_with_overrides(guard.policy, policy_input))

    return api


def _describe(watcher: PolicyWatcher, policy: Policy) -> Json:
    failure = PolicyLoadFailure(message=watcher.error, at=watcher.failed_at, stands=watcher.is_stale)
    return describe_rules(policy) | {
        "source": watcher.reference,
        "loaded_at": watcher.loaded_at,
        "error": failure if watcher.error else None,
        "warnings": list(policy.warnings),
    }
