"""Requests that checkrein makes for itself, such as a check or a summary, and charging a run for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from checkrein.core.jsontext import Json
from checkrein.core.usage import Cost, Priced
from checkrein.guard.limits.budgets import charged_accounts, period_accounts_of
from checkrein.guard.transactions import Transaction
from checkrein.guard.usage import TurnUsage, usage_fields
from checkrein.runs.model import Run


@dataclass(frozen=True)
class AgentKey:
    """The provider key that an agent brought, and the only upstream that may be sent it."""

    upstream: str = ""
    secret: str = field(default="", repr=False)


@dataclass(frozen=True)
class SideReply:
    text: str = ""
    used: TurnUsage = field(default_factory=TurnUsage)
    failure: str = ""  # Why there is no text, as in "it answered HTTP 500". It quotes nothing from the reply.
    is_cut_off: bool = False  # The model reached its limit of output tokens.


class SideRequests(Protocol):
    """They go straight out, so they are no turns and pass through no checks. A failure is returned, not raised."""

    def name_sent_for(self, model: str) -> str:
        """The name in UPSTREAM/MODEL, unless that upstream has one model whatever it is called."""

    async def ask_model(self, model: str, messages: list[Json], agent_key: AgentKey, seconds: float) -> SideReply:
        """`model` is UPSTREAM/MODEL, and `messages` are those of Chat Completions."""

    async def post(self, url: str, body: Json, seconds: float) -> SideReply:
        """The reply's text is its whole body. No key is sent."""


def charge_side_requests(tx: Transaction, run: Run, uses: Sequence[TurnUsage], user: str | None = None) -> Json:
    """Charge the run, its key, its team and its user, who is that of its latest request unless given.

    Returns the fields for an event, named as in `turn.completed`.
    """
    user = run.latest_user if user is None else user
    counts_user = any(account.scope == "user" for account in period_accounts_of(tx, run, user))
    total: Json = {}
    for used in uses:
        cost, tokens = used.cost(tx), used.tokens.input + used.tokens.output
        if not tokens:
            continue
        run.add_side_usage(used.tokens, cost.micro_usd, cost.priced, used.is_estimated)
        tx.repo.add_usage(charged_accounts(run, user, counts_user), tx.now, 0, tokens, cost.micro_usd, cost.priced)
        total = _added(total, usage_fields(used, cost))
    return total or usage_fields(TurnUsage(), Cost(0, Priced.EXACT))


def _added(total: Json, more: Json) -> Json:
    """For requests to one model, whose price is therefore known equally well."""
    if not total:
        return more
    sums = {name: total[name] + count for name, count in more.items() if name.endswith("_tokens")}
    usd = None if None in (total["usd"], more["usd"]) else round(total["usd"] + more["usd"], 6)
    return more | sums | {"usd": usd, "estimated": total["estimated"] or more["estimated"]}
