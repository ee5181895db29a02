"""The route that lists every policy file in use, with who gets it and whether it loads."""

import time

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.models import ApiModel, Page
from checkrein.admin.api.services import AdminServices
from checkrein.admin.keyring import live_agent_keys
from checkrein.admin.roles import Audience, Operator
from checkrein.core.errors import SetupError
from checkrein.core.jsontext import Json
from checkrein.guard.policies import Policies
from checkrein.guard.policy_watcher import PolicyWatcher


class _PolicyFileReply(ApiModel):
    source: str
    is_baseline: bool = False
    is_default: bool = False  # It is the proxy's own, for whoever names no other.
    teams: list[str]
    keys: list[str]
    revision: str | None  # The one in force. With none, its agents are refused.
    error: str | None  # Why the file does not load as it is now.


def policy_file_routes(services: AdminServices) -> Endpoints:
    api, policies = Endpoints(), services.guard.policies

    @api.get("/api/policy/files", Audience.TEAM)
    async def list_policy_files(operator: Operator) -> Page[_PolicyFileReply]:
        """The baseline, the proxy's own policy, and those of teams and keys."""
        keys = await services.guard.store.read(lambda repo: live_agent_keys(repo, time.time()))
        of_keys = {key.name: policies.reference_for(key) for key in keys if operator.sees(key.team)}
        of_teams = {name: team.policy for name, team in sorted(policies.teams.items()) if operator.sees(name)}
        references = dict.fromkeys([*([] if operator.team else [""]), *of_teams.values(), *of_keys.values()])
        files = []
        if policies.baseline:
            files.append(_PolicyFileReply(**_state_of(policies.baseline), is_baseline=True, teams=[], keys=[]))
        for reference in references:
            teams, names = ([name for name in each if each[name] == reference] for each in (of_teams, of_keys))
            state = await _load(policies, reference)
            files.append(_PolicyFileReply(**state, is_default=not reference, teams=teams, keys=names))
        return Page(items=files)

    return api


async def _load(policies: Policies, reference: str) -> Json:
    try:
        return _state_of(await policies.named_by_a_key(reference) if reference else policies.own)
    except SetupError as error:
        return {"source": reference, "revision": None, "error": str(error)}


def _state_of(watcher: PolicyWatcher) -> Json:
    error = watcher.error if watcher.is_stale else None
    return {"source": watcher.reference, "revision": watcher.current().revision, "error": error}
