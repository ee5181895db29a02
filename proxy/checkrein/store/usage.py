"""What keys, teams and end users have used, by day. Teams are in `key_usage` beside the keys."""

from collections.abc import Iterable

from checkrein.core.periods import DAY, Period
from checkrein.core.usage import Priced
from checkrein.runs.accounts import USER_PREFIX
from checkrein.runs.costs import Spent
from checkrein.store.queries import Queries

_LONGEST_PERIOD = 31 * DAY
_SUMS = ("turns", "tokens", "micro_usd", "estimated_turns", "unpriced_turns")
_ADD_USAGE = {
    table: f"INSERT INTO {table} (key, day, {', '.join(_SUMS)}) VALUES (?, ?, ?, ?, ?, ?, ?) "
    "ON CONFLICT (key, day) DO UPDATE SET " + ", ".join(f"{each} = {table}.{each} + excluded.{each}" for each in _SUMS)
    for table in ("key_usage", "user_usage")
}


def _table_of(account: str) -> str:
    return "user_usage" if account.startswith(USER_PREFIX) else "key_usage"


class UsageQueries(Queries):
    def spent_by(self, account: str, period: Period, now: float) -> Spent:
        sql = f"SELECT sum(turns), sum(tokens), sum(micro_usd) FROM {_table_of(account)} WHERE key = ? AND day >= ?"
        turns, tokens, micro_usd = (int(each or 0) for each in self._rows(sql, account, period.first_day(now))[0])
        return Spent(turns=turns, tokens=tokens, micro_usd=micro_usd)

    def spent_by_keys_and_teams(self, period: Period, now: float) -> dict[str, tuple[Spent, Priced]]:
        sums = ", ".join(f"sum({each})" for each in _SUMS)
        sql = f"SELECT key, {sums} FROM key_usage WHERE day >= ? GROUP BY key"
        rows = self._rows(sql, period.first_day(now))
        return {
            account: (
                Spent(turns=int(turns), tokens=int(tokens), micro_usd=int(micro_usd)),
                Priced.UNKNOWN if unpriced else Priced.ESTIMATED if estimated else Priced.EXACT,
            )
            for account, turns, tokens, micro_usd, estimated, unpriced in rows
        }

    def add_usage(
        self, accounts: Iterable[str], at: float, turns: int, tokens: int, micro_usd: int, priced: Priced = Priced.EXACT
    ) -> None:
        """On PostgreSQL, of two transactions that add to one account the later starts again, so budgets are exact."""
        estimated, unpriced = int(priced is Priced.ESTIMATED), int(priced is Priced.UNKNOWN)
        for account in accounts:
            self._contended.add(f"key {account}")
            row = account, int(at // DAY), turns, tokens, micro_usd, estimated, unpriced
            self._db.execute(_ADD_USAGE[_table_of(account)], row)

    def is_first_warning(self, account: str, budget: str, now: float) -> bool:
        """True the first time that it is called with these two."""
        sql = "INSERT INTO budget_warnings (account, budget, at) VALUES (?, ?, ?) "
        return bool(self._db.execute(sql + "ON CONFLICT (account, budget) DO NOTHING", (account, budget, now)).rowcount)

    def forget_past_periods(self, now: float) -> None:
        """Agents choose the names of users, so their rows go once no budget can need them, whatever the retention."""
        before = now - _LONGEST_PERIOD
        self._db.execute("DELETE FROM user_usage WHERE day < ?", (int(before // DAY),))
        self._db.execute("DELETE FROM budget_warnings WHERE at < ?", (before,))
