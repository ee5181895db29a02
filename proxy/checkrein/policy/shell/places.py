"""Where a script may be at some point, and what its variables may hold there."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from checkrein.policy.actions.paths import ANYWHERE

MAX_PLACES = 8


class Place(NamedTuple):
    """One state that the shell may be in: its folder and its variables."""

    folder: str
    previous: str = ANYWHERE  # For `cd -`.
    stack: tuple[str, ...] = ()  # For popd.
    variables: tuple[tuple[str, str], ...] = ()
    has_missed_a_cd: bool = False

    def with_variable(self, name: str, value: str) -> "Place":
        return self._replace(variables=tuple(sorted((dict(self.variables) | {name: value}).items())))

    @property
    def arguments(self) -> dict[str, str]:
        """`$1` and the rest, by their numbers."""
        return {name: value for name, value in self.variables if name.isdigit()}

    def with_arguments(self, arguments: dict[str, str]) -> "Place":
        named = {name: value for name, value in self.variables if not name.isdigit()}
        return self._replace(variables=tuple(sorted((named | arguments).items())))


Places = tuple[Place, ...]


class PlacesAfter(NamedTuple):
    """The places after a command. `&&` goes on from `succeeded`, and `||` from `failed`."""

    succeeded: Places
    failed: Places

    @classmethod
    def either(cls, places: Places) -> "PlacesAfter":
        return cls(places, places)

    @property
    def all(self) -> Places:
        return self.succeeded if self.succeeded is self.failed else join(self.succeeded, self.failed)


def join(*groups: Iterable[Place]) -> Places:
    """Their union. Past MAX_PLACES, only the folders and the variables that all agree on are kept."""
    places = tuple(dict.fromkeys(chain(*groups)))
    if len(places) <= MAX_PLACES:
        return places
    folders = list(dict.fromkeys(place.folder for place in places))
    shared = tuple(each for each in places[0].variables if all(each in place.variables for place in places))
    return tuple(Place(folder, variables=shared) for folder in (folders if len(folders) <= MAX_PLACES else [ANYWHERE]))
