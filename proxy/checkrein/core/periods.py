"""The periods of budgets, which follow the calendar in UTC."""

import calendar
from datetime import UTC, datetime
from enum import StrEnum

DAY = 86400
BUDGET_UNITS = ("usd", "tokens", "turns")


class Period(StrEnum):
    DAY = "day"
    MONTH = "month"

    def first_day(self, now: float) -> int:
        """In days since the epoch."""
        days_in = datetime.fromtimestamp(now, UTC).day - 1 if self is Period.MONTH else 0
        return int(now // DAY) - days_in

    def ends_at(self, now: float) -> float:
        today = datetime.fromtimestamp(now, UTC)
        days = calendar.monthrange(today.year, today.month)[1] if self is Period.MONTH else 1
        return (self.first_day(now) + days) * DAY
