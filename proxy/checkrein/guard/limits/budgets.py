"""Budgets of turns, calls, tokens, dollars and time, for a run, its session, user, key and team."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from checkrein.core.calls import ToolName
from checkrein.core.jsontext import Json
from checkrein.core.periods import Period
from checkrein.core.policy_keys import Budget
from checkrein.guard.limits.violations import LimitViolation
from checkrein.guard.transactions import Transaction
from checkrein.policy.decider import Policy
from checkrein.runs.accounts import team_account, user_account
from checkrein.runs.costs import Spent
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason

_IN_WORDS = {"tool_calls": "tool calls", "usd": "dollars"}


class Account(NamedTuple):
    """A budget, and what has been spent of it."""

    scope: str  # "run", "session", "user", "key" or "team"
    budget: Budget
    spent: Spent
    calls_by_tool: Callable[[], Mapping[ToolName, int]]
    # Those of a user, a key or a team have these too.
    period: Period | None = None
    name: str = ""
    id: str = ""
    policy: Policy | None = None  # The one that sets it, unless it is a key's or a team's.

    @property
    def is_at_last_turn(self) -> bool:
        return self.spent.turns + 1 == self.budget.turns

    def check_turn(self, input_tokens: int, input_micro_usd: int) -> LimitViolation | None:
        budget, spent = self.budget, self.spent
        if budget.turns is not None and spent.turns >= budget.turns:
            return self.exhausted("turns", budget.turns, spent.turns)
        if budget.time is not None and spent.seconds >= budget.time:
            return self.exhausted("time", budget.time, round(spent.seconds, 3))
        if budget.tokens is not None and spent.tokens + input_tokens > budget.tokens:
            return self.exhausted("tokens", budget.tokens, spent.tokens)
        if budget.usd is not None and spent.micro_usd + input_micro_usd > round(budget.usd * 1e6):
            return self.exhausted("usd", budget.usd, spent.micro_usd / 1e6)
        return None

    def check_calls(self, tools: list[ToolName]) -> LimitViolation | None:
        budget = self.budget
        if budget.tool_calls is not None and self.spent.tool_calls + len(tools) > budget.tool_calls:
            return self.exhausted("tool_calls", budget.tool_calls, self.spent.tool_calls)
        for glob, most in budget.per_tool.items():
            if wanted := sum(tool.matches([glob]) for tool in tools):
                used = sum(count for tool, count in self.calls_by_tool().items() if tool.matches([glob]))
                if used + wanted > most:
                    return self.exhausted(f"per_tool.{glob}", most, used, f'calls to "{glob}"')
        return None

    def warning(self, share: float) -> tuple[str, str] | None:
        """The first limit of which that share is used, and a note for the model."""
        spent = self.spent
        used = {"turns": spent.turns + 1, "tool_calls": spent.tool_calls, "tokens": spent.tokens}
        for key, amount in (used | {"usd": spent.micro_usd / 1e6, "time": spent.seconds}).items():
            if (most := getattr(self.budget, key)) and amount >= share * most:
                what = f"{min(amount / most, 1):.0%} of its budget of {_IN_WORDS.get(key, key)}"
                note = f"\n\n[checkrein] This task has used {what}. Finish soon, and say what is left undone."
                return f"limits.{self.scope}.{key}", note
        return None

    def exhausted(self, key: str, maximum: float, used: float, in_words: str = "") -> LimitViolation:
        limit, whose = f"limits.{self.scope}.{key}", "its" if self.scope == "run" else f"its {self.scope}'s"
        what = in_words or _IN_WORDS.get(key, key)
        message = f"The run was stopped because {whose} budget of {what} is used up ({limit})."
        violation = LimitViolation(StopReason.BUDGET_EXHAUSTED, limit, message, {"maximum": maximum, "used": used})
        return violation.of(self.policy) if self.policy else violation


def accounts_of(tx: Transaction, run: Run) -> list[Account]:
    """The budgets that bear on the run, a baseline's first. The session's use is added up only if it has one."""
    repo, accounts = tx.repo, []
    for policy in tx.policy.members:
        limits = policy.settings.limits
        accounts.append(Account("run", limits.run, run.spent, lambda: repo.calls_by_tool_in_run(run.id), policy=policy))
        if limits.session.model_fields_set:
            spent, calls = repo.spent_in_session(run), partial(repo.calls_by_tool_in_session, run.session)
            accounts.append(Account("session", limits.session, spent, calls, policy=policy))
    return accounts + period_accounts_of(tx, run, run.latest_user)


def period_accounts_of(tx: Transaction, run: Run, user: str) -> list[Account]:
    """The budgets that come back each day or month."""
    accounts = []
    for policy in tx.policy.members:
        if (for_users := policy.settings.limits.user).model_fields_set and for_users.amounts:
            id = user_account(run.team, run.key, user)
            account = _period_account(tx, "user", user, id, for_users.amounts, for_users.per)
            accounts.append(account._replace(policy=policy))
    if run.key and (key := tx.repo.find_key(run.key)) and key.budget:
        accounts.append(_period_account(tx, "key", key.name, key.name, key.budget, key.period))
    if (team := tx.teams.get(run.team)) and team.budget:
        accounts.append(_period_account(tx, "team", team.name, team_account(team.name), team.budget, team.period))
    return accounts


def _period_account(tx: Transaction, scope: str, name: str, id: str, amounts: Json, period: Period) -> Account:
    spent = tx.repo.spent_by(id, period, tx.now)
    return Account(scope, Budget.model_construct(**amounts), spent, dict, period=period, name=name, id=id)


def charged_accounts(run: Run, user: str, counts_user: bool) -> list[str]:
    """A key's and a team's usage is kept even with no budget, since one may be set in the middle of a period."""
    accounts = [run.key] if run.key else []
    if run.team:
        accounts.append(team_account(run.team))
    if counts_user:
        accounts.append(user_account(run.team, run.key, user))
    return accounts


def check_calls(tx: Transaction, run: Run, tools: list[ToolName]) -> LimitViolation | None:
    budgets = (
        each for policy in tx.policy.members for each in (policy.settings.limits.run, policy.settings.limits.session)
    )
    if not any(budget.tool_calls is not None or budget.per_tool for budget in budgets):
        return None  # The other budgets have no calls in them, so nothing need be added up.
    return next(filter(None, (account.check_calls(tools) for account in accounts_of(tx, run))), None)
