"""Regular expressions that are compiled when first used. Few of the hundreds are needed by any one process."""

import re
from typing import Any, AnyStr, cast


class LazyRegex:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        found = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, found)  # From now on it is found without coming here.
        return found


def lazy_regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Call its methods. The functions of `re` do not take it."""
    return cast(re.Pattern[AnyStr], LazyRegex(pattern, flags))
