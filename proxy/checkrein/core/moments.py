"""Reading a moment as a person writes it."""

import re
from datetime import datetime, tzinfo

from checkrein.core.sections import seconds_in
from checkrein.core.text import printable

_SECONDS_SINCE_THE_EPOCH = re.compile(r"\d{9,11}(\.\d+)?")
_LATEST = 10**11  # In the year 5138, which every time zone can still write.


def moment_in(written: str, now: float, zone: tzinfo | None, is_ahead: bool = False) -> float:
    """Seconds since the epoch, for a duration before `now` (or ahead of it), or for a date with or without a time.

    A date that names no zone is in `zone`, where None is the local one.
    """
    text = written.strip()
    if _SECONDS_SINCE_THE_EPOCH.fullmatch(text):
        return float(text)
    try:
        seconds = _date_in(text, zone) if "-" in text else now + (1 if is_ahead else -1) * seconds_in(text)
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            f'"{printable(written, 60)}" is not a time. Give a duration or a date, '
            "as in 24h, 7d, 2026-03-01 or 2026-03-01T18:00."
        ) from None
    return min(max(seconds, 0), _LATEST)


def _date_in(text: str, zone: tzinfo | None) -> float:
    date = datetime.fromisoformat(text)
    return date.replace(tzinfo=date.tzinfo or zone).timestamp()
