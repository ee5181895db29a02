"""The budget that applied to a run, and how much of it the run has used."""

import time

from checkrein.admin.api.models import ApiModel
from checkrein.admin.api.services import AdminServices
from checkrein.core.errors import ProxyError
from checkrein.core.jsontext import Json
from checkrein.guard.limits.run_budget import run_limits
from checkrein.runs.costs import cost_in_words
from checkrein.runs.model import Run
from checkrein.telemetry.stop_wording import amount_in_words

_NAMES = {"turns": "Turns", "tool_calls": "Calls", "tokens": "Tokens", "usd": "Cost", "time": "Time"}


class BudgetGauge(ApiModel):
    name: str
    used: str
    limit: str | None
    share: float | None


async def applied_limits(services: AdminServices, run: Run) -> Json | None:
    """For a run that has ended, those of that time. None if they are not known."""
    if run.is_open:
        return await _present_limits(services, run)
    limits: Json | None = (await services.guard.store.read(lambda repo: repo.last_ending(run.id))).get("limits")
    return limits


async def limits_of(services: AdminServices, run: Run) -> Json | None:
    """A run that an earlier release ended has none on record, and gets today's as it did in that release."""
    limits = await applied_limits(services, run)
    return await _present_limits(services, run) if limits is None else limits


async def _present_limits(services: AdminServices, run: Run) -> Json | None:
    key = await services.guard.store.read(lambda repo: repo.find_key(run.key)) if run.key else None
    try:
        return run_limits((await services.guard.for_key(key)).policy)
    except ProxyError:  # The key's policy no longer loads.
        return None


def gauges_of(run: Run, limits: Json) -> list[BudgetGauge]:
    is_ticking = run.is_open and not run.held_turns
    seconds = run.seconds + (max(0, time.time() - run.updated_at) if is_ticking else 0)
    used = {"turns": run.turns, "tool_calls": run.tool_calls, "tokens": run.tokens, "usd": run.usd, "time": seconds}
    in_words = {key: amount_in_words(key, amount) for key, amount in used.items()}
    in_words["usd"] = cost_in_words(run.usd, run.priced)
    if run.estimated:
        in_words["tokens"] += " (estimated)"

    def gauge(key: str) -> BudgetGauge:
        if (limit := limits.get(key)) is None:
            return BudgetGauge(name=_NAMES[key], used=in_words[key], limit=None, share=None)
        share = used[key] / limit if limit else 1
        return BudgetGauge(name=_NAMES[key], used=in_words[key], limit=amount_in_words(key, limit), share=share)

    return [gauge(key) for key in _NAMES]
