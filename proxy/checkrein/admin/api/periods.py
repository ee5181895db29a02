"""The periods that lists, charts and counts cover, in the viewer's time zone."""

import re
import time
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import count, takewhile
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationInfo, WithJsonSchema

from checkrein.core.moments import moment_in
from checkrein.core.periods import DAY
from checkrein.core.text import printable
from checkrein.runs.rollups import HOUR, MINUTE

# The length of each period and of its buckets, in seconds.
_PERIODS = {
    "1h": (HOUR, 2 * MINUTE),
    "6h": (6 * HOUR, 10 * MINUTE),
    "24h": (DAY, HOUR),
    "7d": (7 * DAY, 6 * HOUR),
    "30d": (30 * DAY, DAY),
}
_OFFSET = re.compile(r"([-+ ])([01]\d):(00|15|30|45)")  # A plus sign that was not escaped arrives as a space.


def zone_named(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        sign, hours, minutes = offset.groups()
        return timezone(timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1))
    try:
        return UTC if name in ("", "UTC") else ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):
        raise ValueError(
            f'"{printable(name, 60)}" is not a time zone. Give a name or an offset, as in Asia/Kolkata or +05:30.'
        ) from None


def _known_zone(name: str) -> str:
    zone_named(name)
    return name


def _moment(written: object, given: ValidationInfo) -> float:
    """A date is in the query's `zone`, if it has one."""
    return moment_in(str(written), time.time(), zone_named((given.data or {}).get("zone", "")))


Moment = Annotated[
    float, BeforeValidator(_moment), WithJsonSchema({"type": "string", "examples": ["24h", "2026-03-01"]})
]
ZoneName = Annotated[str, AfterValidator(_known_zone)]


class PeriodQuery(BaseModel, defer_build=True):
    period: Literal["1h", "6h", "24h", "7d", "30d"] = "24h"

    def start(self, now: float) -> float:
        return round(now - _PERIODS[self.period][0], 3)  # As it is written in a reply.

    def buckets(self, now: float, zone: tzinfo) -> list[int]:
        return bucket_starts(self.start(now), now, _PERIODS[self.period][1], zone)


def bucket_starts(since: float, until: float, seconds: int, zone: tzinfo) -> list[int]:
    """Round times on the zone's clocks. The first bucket holds `since`, and the last `until`."""
    midnight = datetime.fromtimestamp(since, zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    if seconds > HOUR:  # These follow the clock, so a day may have 23 or 25 hours.
        times = (int((midnight + timedelta(seconds=each)).timestamp()) for each in count(0, seconds))
    else:
        offset = int((datetime.fromtimestamp(until, zone).utcoffset() or timedelta()).total_seconds())
        times = (each - offset for each in count(int(since + offset) // seconds * seconds, seconds))
    starts = sorted(set(takewhile(lambda start: start <= until, times)))
    return starts[sum(start <= since for start in starts) - 1 :]
