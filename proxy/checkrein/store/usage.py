"""What keys, teams and end users have used, by day. The table keeps the name that it was released with."""

from collections.abc import Iterable

from checkrein.core.periods import DAY, Period
from checkrein.core.usage import Priced
from checkrein.runs.accounts import USER_PREFIX
from checkrein.runs.costs import Spent
from checkrein.store.queries import Queries

_LONGEST_PERIOD = 31 * DAY
_SUMS = ("turns", "tokens", "micro_usd", "estimated_turns", "unpriced_turns")
_ADD_USAGE = (
    f"INSERT INTO key_usage (key, day, {', '.join(_SUMS)}) VALUES (?, ?, ?, ?, ?, ?, ?) "
    "ON CONFLICT (key, day) DO UPDATE SET "
    + ", ".join(f"{each} = key_usage.{each} + excluded.{each}" for each in _SUMS)
)


class UsageQueries(Queries):
    def spent_by(self, account: str, period: Period, now: float) -> Spent:
        sql = "SELECT sum(turns), sum(tokens), sum(micro_usd) FROM key_usage WHERE key = ? AND day >= ?"
        turns, tokens, micro_usd = (int(each or 0) for each in self._rows(sql, account, period.first_day(now))[0])
        return Spent(turns=turns, tokens=tokens, micro_usd=micro_usd)

    def spent_by_keys_and_teams(self, period: Period, now: float) -> dict[str, tuple[Spent, Priced]]:
        sums = ", ".join(f"sum({each})" for each in _SUMS)
        sql = f"SELECT key, {sums} FROM key_usage WHERE day >= ? AND key NOT LIKE ? GROUP BY key"
        rows = self._rows(sql, period.first_day(now), f"{USER_PREFIX}%")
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
            self._db.execute(_ADD_USAGE, (account, int(at // DAY), turns, tokens, micro_usd, estimated, unpriced))

    def is_first_warning(self, account: str, budget: str, now: float) -> bool:
        """True the first time that it is called with these two."""
        sql = "INSERT INTO budget_warnings (account, budget, at) VALUES (?, ?, ?) "
        return bool(self._db.execute(sql + "ON CONFLICT (account, budget) DO NOTHING", (account, budget, now)).rowcount)

    def forget_past_periods(self, now: float) -> None:
        """Agents choose the names of users, so their rows go once no budget can need them, whatever the retention."""
        before = now - _LONGEST_PERIOD
        self._db.execute("DELETE FROM key_usage WHERE day < ? AND key LIKE ?", (int(before // DAY), f"{USER_PREFIX}%"))
        self._db.execute("DELETE FROM budget_warnings WHERE at < ?", (before,))
