"""The periods that lists, charts and counts cover."""

import time
from datetime import UTC
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from checkrein.core.moments import moment_in
from checkrein.runs.rollups import HOUR, MINUTE

Moment = Annotated[float, BeforeValidator(lambda written: moment_in(str(written), time.time(), UTC))]

# The length of a bucket in seconds, and the number of buckets.
_BUCKETS = {
    "1h": (2 * MINUTE, 30),
    "6h": (10 * MINUTE, 36),
    "24h": (HOUR, 24),
    "7d": (6 * HOUR, 28),
    "30d": (24 * HOUR, 30),
}


class PeriodQuery(BaseModel, defer_build=True):
    period: Literal["1h", "6h", "24h", "7d", "30d"] = "24h"

    def buckets(self) -> range:
        """The time at which each starts. The last one holds the present."""
        seconds, count = _BUCKETS[self.period]
        since = (int(time.time()) // seconds - count + 1) * seconds
        return range(since, since + seconds * count, seconds)
