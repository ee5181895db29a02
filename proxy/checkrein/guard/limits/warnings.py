"""Recording, once, that a budget is nearly spent, for the webhook to announce."""

from collections.abc import Iterable

from checkrein.core.events import EventType
from checkrein.guard.limits.budgets import Account
from checkrein.guard.transactions import Transaction
from checkrein.runs.model import Run

NEARLY = 80  # Per cent.


def warn_if_nearly_spent(tx: Transaction, run: Run, accounts: Iterable[Account], more_turns: int = 0) -> None:
    for account in accounts:
        budget, spent = account.budget, account.spent
        used = {"turns": spent.turns + more_turns, "tokens": spent.tokens, "usd": spent.micro_usd / 1e6}
        for unit, amount in used.items():
            most = getattr(budget, unit)
            is_near = most and round(100 * amount - NEARLY * most, 6) >= 0
            # A run that reaches its own limit is announced when it stops.
            if is_near and (account.period or amount < most) and _is_news(tx, run, account, f"{unit} {most}"):
                run.record(
                    EventType.BUDGET_NEARLY_SPENT,
                    tx.now,
                    None,
                    scope=account.scope,
                    name=account.name,
                    limit=f"limits.{account.scope}.{unit}",
                    unit=unit,
                    maximum=most,
                    used=amount,
                    per=account.period,
                )


def _is_news(tx: Transaction, run: Run, account: Account, limit: str) -> bool:
    """A budget that has been raised is another one, and is announced again."""
    if account.period:
        return tx.repo.is_first_warning(account.id, f"{limit} {account.period.first_day(tx.now)}", tx.now)
    is_new_in_run = run.is_first_mention(f"{account.scope} {limit}")
    return is_new_in_run and (
        account.scope == "run" or tx.repo.is_first_warning(f"session:{run.session}", limit, tx.now)
    )
