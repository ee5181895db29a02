"""The routes of what was spent, and of what the budgets have left."""

import time
from collections.abc import Iterator
from datetime import datetime
from typing import Literal, Self

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.responses import Response

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.filters import FilterQuery
from checkrein.admin.api.models import ApiModel, Timestamp
from checkrein.admin.api.periods import Moment, bucket_starts, zone_named
from checkrein.admin.api.services import AdminServices
from checkrein.admin.api.spreadsheets import as_text_cell, csv_response
from checkrein.admin.budgets import BudgetUse, budgets_in_use
from checkrein.admin.indexing import read_indexed
from checkrein.admin.roles import Audience
from checkrein.core.periods import DAY, Period
from checkrein.core.usage import Priced
from checkrein.runs.costs import cost_in_words
from checkrein.runs.totals import Grouping
from checkrein.store.repository import Repository
from checkrein.store.spend import Spend

MOST_DAYS = 1100


class SpendQuery(FilterQuery):
    by: Literal["day", "model", "workspace", "team", "user", "key", "agent"] = "day"
    since: Moment = Field(default_factory=lambda: time.time() - 30 * DAY)


class _SpendPageQuery(SpendQuery):
    limit: int = Field(100, ge=1, le=1000)


class SpendItem(ApiModel):
    name: str
    runs: int
    turns: int
    input_tokens: int
    output_tokens: int
    estimated: bool
    usd: float
    priced: Priced
    cost: str

    @classmethod
    def of(cls, spend: Spend) -> Self:
        usd, priced, estimated = spend.micro_usd / 1e6, spend.priced, bool(spend.estimated_tokens)
        return cls(**spend._asdict(), estimated=estimated, usd=usd, priced=priced, cost=cost_in_words(usd, priced))


class BudgetItem(ApiModel):
    """One unit of a budget, in the budget's own period."""

    scope: Literal["team", "key"]
    name: str
    per: Period
    unit: str
    limit: float
    used: float
    remaining: float
    priced: Priced
    resets_at: Timestamp
    usage: str  # As in "$12.50 of $500.00".


class SpendReply(ApiModel):
    by: str
    since: Timestamp
    until: Timestamp | None
    items: list[SpendItem]
    rest: SpendItem | None  # The sum of those past the limit.
    total: SpendItem
    budgets: list[BudgetItem]


def spend_routes(services: AdminServices) -> Endpoints:
    api, guard = Endpoints(), services.guard

    @api.get("/api/spend", Audience.TEAM)
    async def show_spend(query: _SpendPageQuery) -> SpendReply:
        """What the runs of a period cost, with the budgets of teams and keys."""

        def read(repo: Repository) -> SpendReply:
            found = _spend(repo, query)
            shown = len(found) if query.by == "day" else query.limit
            budgets = budgets_in_use(repo, guard.policies.teams, time.time())
            return SpendReply(
                **dict(query),
                items=list(map(SpendItem.of, found[:shown])),
                rest=SpendItem.of(Spend.sum_of("rest", found[shown:])) if found[shown:] else None,
                total=SpendItem.of(Spend.sum_of("total", found)),
                budgets=[item for each in budgets if _is_asked_about(each, query) for item in _budget_items(each)],
            )

        return await read_indexed(guard, read)

    @api.get("/api/spend.csv", Audience.TEAM, "text/csv")
    async def export_spend(query: SpendQuery) -> Response:
        """The same spend with every row, for a spreadsheet."""
        name = f"checkrein-spend-by-{query.by}.csv"
        return await read_indexed(guard, lambda repo: csv_response(name, _csv_rows(query.by, _spend(repo, query))))

    return api


def _spend(repo: Repository, query: SpendQuery) -> list[Spend]:
    if query.by != "day":
        return repo.spend_by(Grouping(query.by), query.only)
    last = max(query.since, time.time() if query.until is None else query.until - 0.001)
    if last - query.since > MOST_DAYS * DAY:
        raise HTTPException(400, f"That is more than {MOST_DAYS:,} days. Give a later since or an earlier until.")
    zone = zone_named(query.zone)
    days = bucket_starts(query.since, last, DAY, zone)
    return repo.spend_over_time({at: str(datetime.fromtimestamp(at, zone).date()) for at in days}, query.only)


def _is_asked_about(budget: BudgetUse, query: SpendQuery) -> bool:
    return query.team in ("", budget.team) and (not query.key or (budget.scope, budget.name) == ("key", query.key))


def _budget_items(use: BudgetUse) -> Iterator[BudgetItem]:
    for unit, limit in use.budget.items():
        amounts = {"limit": limit, "used": use.used[unit], "remaining": use.remaining[unit]}
        yield BudgetItem(
            **use.fields | amounts, scope=use.scope, name=use.name, unit=unit, usage=use.use_in_words[unit]
        )


def _csv_rows(by: str, found: list[Spend]) -> Iterator[list[object]]:
    yield [by, "runs", "turns", "input_tokens", "output_tokens", "tokens_counted", "usd", "priced"]
    for each in found:
        name = each.name if by == "day" else as_text_cell(each.name)
        counted = "estimated" if each.estimated_tokens else "exact"
        usd = "" if each.unknown_prices and not each.micro_usd else f"{each.micro_usd / 1e6:.6f}"
        yield [name, each.runs, each.turns, each.input_tokens, each.output_tokens, counted, usd, each.priced]
