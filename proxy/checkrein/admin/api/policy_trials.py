"""The route behind the console's box, which judges a call as a person typed it."""

import asyncio
import json

from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.policy_choice import WhoseQuery, key_for
from checkrein.admin.api.policy_models import ExplainReply
from checkrein.admin.api.remedies import BY_A_SIDECAR, RemediesReply
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience
from checkrein.guard.checks.sidecar import SidecarCheck
from checkrein.policy.actions.marks import has_unknown, is_readable
from checkrein.policy.actions.paths import expand_home, normalise
from checkrein.policy.conditions import RunFacts
from checkrein.policy.decider import Policy
from checkrein.policy.explaining_overrides import describe_with_overrides
from checkrein.policy.trials import MistypedCallError, TypedSession, caveats, imagine, read_typed_call

_MOST_CHARS = 20_000


class _TrialRequest(BaseModel, defer_build=True, extra="forbid"):
    tool: str = Field(min_length=1, max_length=300)
    input: str = Field("", max_length=_MOST_CHARS)  # Arguments as JSON, or a command.
    earlier: str = Field("", max_length=_MOST_CHARS)
    said: str = Field("", max_length=_MOST_CHARS)
    labels: str = Field("", max_length=1000)  # With commas or spaces between them.
    workspace: str = Field("", max_length=4096)
    user: str = Field("", max_length=300)


class _TrialReply(ExplainReply):
    judged: str  # The call, with its arguments as JSON.
    caveats: list[str]
    change: RemediesReply


def policy_trial_routes(services: AdminServices) -> Endpoints:
    api = Endpoints()

    @api.post("/api/policy/trial", Audience.TEAM)
    async def try_call(query: WhoseQuery, body: _TrialRequest) -> _TrialReply:
        """The verdict on a typed call in an imagined session, and the edits that would change it."""
        key = await key_for(services, query.key, query.team)
        guard = await services.guard.for_key(key)
        run = RunFacts("trial", user=body.user.strip(), key=key.name if key else "", team=key.team if key else "")
        try:
            reply = await asyncio.to_thread(_try, guard.policy, run, body)
        except MistypedCallError as error:
            raise HTTPException(400, str(error)) from None
        if isinstance(guard.check, SidecarCheck):
            reply.caveats.insert(0, "This is what the file's rules say. Agents' calls are judged by a sidecar instead.")
            reply.change = RemediesReply.none(BY_A_SIDECAR)
        return reply

    return api


def _try(policy: Policy, run: RunFacts, typed: _TrialRequest) -> _TrialReply:
    call = read_typed_call(policy, typed.tool, typed.input)
    labels = frozenset(typed.labels.replace(",", " ").split())
    policy_input = imagine(policy, call, run, TypedSession(typed.earlier, typed.said, labels, _folder(typed.workspace)))
    told = caveats(policy, policy_input)
    if typed.workspace.strip() and policy.settings.workspace:
        told.append("The policy sets a workspace of its own, which takes the place of the one given here.")
    return _TrialReply(
        **describe_with_overrides(policy, policy_input),
        judged=f"{call.name} {call.written or json.dumps(call.args, ensure_ascii=False)}",
        caveats=told,
        change=RemediesReply.of(policy, policy_input),
    )


def _folder(typed: str) -> str:
    if not (typed := typed.strip()):
        return ""
    if not (typed.startswith(("/", "~")) and is_readable(typed)) or has_unknown(folder := expand_home(typed)):
        raise MistypedCallError("The workspace is a folder's whole path, which starts with / or ~.")
    return normalise(folder, "/")
