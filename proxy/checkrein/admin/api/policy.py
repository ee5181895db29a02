"""The routes that show the policy and explain a verdict."""

from typing import Any

from pydantic import BaseModel, Field

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.lookups import or_404
from checkrein.admin.api.models import ExplainReply, PolicyLoadFailure, PolicyReply
from checkrein.admin.api.periods import PeriodQuery
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience
from checkrein.admin.rollups import store_rollups
from checkrein.core.calls import Call
from checkrein.guard.checks.sidecar import SidecarCheck
from checkrein.guard.guard import Guard
from checkrein.guard.policy_watcher import PolicyWatcher
from checkrein.policy.explaining import describe_rules
from checkrein.policy.explaining_overrides import describe_with_overrides
from checkrein.policy.inputs import PolicyInput, SessionFacts
from checkrein.runs.rollups import Topic


class _KeyQuery(BaseModel, defer_build=True):
    key: str = ""


class _PolicyQuery(PeriodQuery, _KeyQuery):
    pass


class _ExplainRequest(BaseModel, defer_build=True, extra="forbid"):
    tool: str = Field(min_length=1, max_length=300)
    args: Any = None
    labels: frozenset[str] = frozenset()
    key: str = ""


def policy_routes(services: AdminServices) -> Endpoints:
    api, read = Endpoints(), services.guard.store.read

    async def guard_for_key(name: str) -> Guard:
        if not name:
            return services.guard
        key = await read(lambda repo: repo.find_key(name))
        return await services.guard.for_key(or_404(key, "key", name))

    @api.get("/api/policy", Audience.ALL_TEAMS)
    async def show_policy(query: _PolicyQuery) -> PolicyReply:
        """The policy in force, and how often each rule fired."""
        guard = await guard_for_key(query.key)
        buckets, watcher = query.buckets(), guard.watcher
        await store_rollups(services.guard, services.telemetry)
        fired = await read(lambda repo: repo.totals(Topic.RULE, buckets.start, buckets.step))
        return PolicyReply(
            source=watcher.reference,
            loaded_at=watcher.loaded_at,
            sidecar=isinstance(guard.check, SidecarCheck),
            fired=fired,
            error=_last_failure(watcher),
            **describe_rules(watcher.current()),
        )

    @api.post("/api/policy/explain", Audience.ALL_TEAMS)
    async def explain(query: _KeyQuery, body: _ExplainRequest) -> ExplainReply:
        """The verdict on a call, and the reasons for it."""
        policy_input = PolicyInput(Call.parse("", body.tool, body.args), session=SessionFacts(labels=body.labels))
        guard = await guard_for_key(body.key or query.key)
        explanation = describe_with_overrides(guard.watcher.current(), policy_input)
        return ExplainReply.model_validate(explanation)

    return api


def _last_failure(watcher: PolicyWatcher) -> PolicyLoadFailure | None:
    if not watcher.error:
        return None
    return PolicyLoadFailure(message=watcher.error, at=watcher.failed_at, stands=watcher.is_stale)
