"""The route of a run's story: all that its page shows, already in words."""

from dataclasses import asdict

from pydantic import BaseModel, Field

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.lookups import get_run
from checkrein.admin.api.models import ApiModel, RunDetailReply
from checkrein.admin.api.run_limits import BudgetGauge, applied_limits, gauges_of
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience, Operator
from checkrein.core.jsontext import Json
from checkrein.runs.model import Run
from checkrein.runs.search import CallFilter
from checkrein.store.repository import Repository
from checkrein.telemetry.story.whole import RunStory, tell_whole_story


class _StoryQuery(BaseModel, defer_build=True, extra="forbid"):
    seen: int = Field(0, ge=0)  # The `seq` of an earlier reply.


class _StoryReply(ApiModel):
    seq: int
    run: RunDetailReply
    budget: list[BudgetGauge]
    has_known_limits: bool
    story: RunStory | None  # Null if nothing has happened since `seen`.

    def as_json(self) -> Json:
        return super().as_json() | {"story": self.story and asdict(self.story)}


def story_routes(services: AdminServices) -> Endpoints:
    api = Endpoints()

    @api.get("/api/runs/{run}/story", Audience.TEAM)
    async def show_story(operator: Operator, run: str, query: _StoryQuery) -> _StoryReply:
        """What happened in a run, in words, turn by turn."""

        def read(repo: Repository) -> tuple[Run, RunDetailReply, RunStory | None]:
            found = get_run(repo, run, operator.team)
            reply = RunDetailReply.model_validate(found)
            if found.seq == query.seen:
                return found, reply, None
            events = [event.as_shown() for event in repo.events(found.id, 0, found.seq)]
            about, _ = repo.describe([found.id], CallFilter())[found.id]
            return found, reply, tell_whole_story(reply.as_json(), about, events)

        found, reply, story = await services.guard.store.read(read)
        limits = await applied_limits(services, found)
        reply.limits = limits or {}
        budget = gauges_of(found, reply.limits)
        return _StoryReply(seq=found.seq, run=reply, budget=budget, has_known_limits=limits is not None, story=story)

    return api
