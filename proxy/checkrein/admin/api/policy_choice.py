"""Whose policy a request asks about."""

from pydantic import BaseModel

from checkrein.admin.api.lookups import or_404
from checkrein.admin.api.services import AdminServices
from checkrein.core.periods import Period
from checkrein.runs.keys import Key


class WhoseQuery(BaseModel, defer_build=True):
    key: str = ""
    team: str = ""


async def key_for(services: AdminServices, name: str, team: str) -> Key | None:
    """For a team alone, a key of it that has no policy of its own."""
    if name:
        key = await services.guard.store.read(lambda repo: repo.find_key(name))
        return or_404(key if key and team in ("", key.team) else None, "key", name)
    if team:
        or_404(services.guard.policies.teams.get(team), "team", team)
        return Key("", "", False, "", {}, Period.MONTH, 0, team=team)
    return None
