"""The actions that a rule is about: its patterns, less those that start with `!`."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.patterns.commands import CommandPatterns
from checkrein.policy.patterns.hosts import HostPatterns
from checkrein.policy.patterns.paths import PathPatterns, Site
from checkrein.policy.patterns.sql import SqlPatterns

PATH_KEYS = ("reads", "writes", "deletes")
KINDS_BY_KEY = {
    "commands": (Kind.RUN,),
    "reads": (Kind.READ,),
    "writes": (Kind.WRITE, Kind.DELETE),
    "deletes": (Kind.DELETE,),
    "hosts": (Kind.FETCH, Kind.UPLOAD),
    "uploads": (Kind.UPLOAD,),
    "sql": (Kind.SQL,),
}


class Patterns(Protocol):
    def covers(self, action: Action) -> bool: ...
    def touches(self, action: Action) -> bool | None: ...


class _PatternList(NamedTuple):
    included: Patterns
    excepted: Patterns | None


class Selection:
    def __init__(self, written: Mapping[str, Sequence[str]], site: Site, permits: bool) -> None:
        self._permits = permits
        self.lists: dict[Kind, list[_PatternList]] = {}
        for key, patterns in written.items():
            included = [each for each in patterns if not each.startswith("!")]
            excepted = [each[1:].lstrip() for each in patterns if each.startswith("!")]
            build = _builder(key, site)
            compiled = _PatternList(build(included, not permits), build(excepted, permits) if excepted else None)
            for kind in KINDS_BY_KEY[key]:
                self.lists.setdefault(kind, []).append(compiled)

    def matches(self, action: Action) -> bool | None:
        """None if the answer depends on something computed. For an allow rule that is False."""
        if action.kind is Kind.DOUBT:
            return False if self._permits else None
        answer: bool | None = False
        for included, excepted in self.lists.get(action.kind, ()):
            if self._permits:
                if included.covers(action) and not (excepted and excepted.touches(action) is not False):
                    return True
            elif (touched := included.touches(action)) is not False and not (excepted and excepted.covers(action)):
                if touched and not (excepted and excepted.touches(action) is None):
                    return True
                answer = None
        return answer


def _builder(key: str, site: Site) -> Callable[[Sequence[str], bool], Patterns]:
    """The builder takes the patterns, and whether a match makes the verdict stricter, in which case they match more."""
    if key == "commands":
        return lambda written, restricts: CommandPatterns(written)
    if key == "sql":
        return SqlPatterns
    if key in ("hosts", "uploads"):
        return lambda written, restricts: HostPatterns(written, site, of_uploads=key == "uploads")
    return lambda written, restricts: PathPatterns(written, site, with_contents=restricts and key != "deletes")
