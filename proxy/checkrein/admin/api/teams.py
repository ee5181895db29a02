"""The route of teams."""

import time

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.key_models import TeamReply
from checkrein.admin.api.models import Page
from checkrein.admin.api.services import AdminServices
from checkrein.admin.budgets import BudgetReader
from checkrein.admin.keyring import live_agent_keys
from checkrein.admin.roles import Audience, Operator
from checkrein.runs.teams import Team
from checkrein.store.repository import Repository


def team_routes(services: AdminServices) -> Endpoints:
    api = Endpoints()

    @api.get("/api/teams", Audience.TEAM)
    async def list_teams(operator: Operator) -> Page[TeamReply]:
        """The teams in force, with what each has used of its budget."""
        teams = [team for name, team in sorted(services.guard.policies.teams.items()) if operator.sees(name)]
        return Page(items=await services.guard.store.read(lambda repo: _describe(repo, teams, time.time())))

    return api


def _describe(repo: Repository, teams: list[Team], now: float) -> list[TeamReply]:
    budgets = BudgetReader(repo, now)
    keys = live_agent_keys(repo, now)
    return [
        TeamReply(
            name=team.name,
            policy=team.policy or None,
            upstreams=None if team.upstreams is None else list(team.upstreams),
            has_webhook=bool(team.webhook),
            keys=[key.name for key in keys if key.team == team.name],
            **budgets.of(team).fields,
        )
        for team in teams
    ]
