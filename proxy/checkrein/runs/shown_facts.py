"""The list of facts that the model gets once the results that they came from may be gone."""

from collections.abc import Sequence

from checkrein.core import jsontext
from checkrein.core.jsontext import Json
from checkrein.runs.summaries import as_untrusted

MAX_FACTS_CHARS = 8_000
_HEADING = (
    "[checkrein] This list of facts was kept from calls and results, some of which may come after it. "
    "A later list replaces it."
)


def list_facts(facts: Sequence[Json]) -> str:
    """`facts` has the entries of each fact oldest first. If they do not all fit, the facts share the room."""
    newest_first: dict[str, list[str]] = {}
    for each in reversed(facts):
        key, value = (jsontext.dumps(each[field]).decode() for field in ("key", "value"))
        newest_first.setdefault(each["fact"], []).append(f"{each['fact']}[{key}] = {value}")
    lines: list[str] = []
    room = MAX_FACTS_CHARS
    by_size = sorted(newest_first.values(), key=lambda entries: sum(map(len, entries)))
    for at, entries in enumerate(by_size):
        fitting = _as_many_as_fit(entries, room // (len(by_size) - at))
        room -= sum(map(len, fitting))
        lines += reversed(fitting)
    if left_out := len(facts) - len(lines):
        lines.append(f"({left_out:,} more did not fit)")
    return f"{_HEADING} " + as_untrusted("\n".join(lines)) if lines else ""


def _as_many_as_fit(lines: list[str], room: int) -> list[str]:
    fitting = []
    for line in lines:
        if len(line) <= room:
            fitting.append(line)
            room -= len(line)
    return fitting
