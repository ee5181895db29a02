"""Edits of tool results. Each is decided once, when its result first arrives, and made again on every later request.

Otherwise the provider's prompt cache is lost, and models that bind their thinking to what came before answer 400.
An edit holds its settings and none of the result, so the store needs no copy of what tools return.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from checkrein.core.conversation import Prompt, Result
from checkrein.core.text import digest
from checkrein.runs.caps import cut
from checkrein.runs.marks import is_strong, plain_id


@dataclass(frozen=True)
class Edit:
    max_chars: int | None = None
    note: str = ""

    def texts(self, result: Result) -> list[str]:
        return result.texts if self.max_chars is None else cut(result.texts, self.max_chars)


class Located(NamedTuple):
    """A result, and how many before it in the history it could be taken for."""

    result: Result
    occurrence: int
    has_strong_id: bool
    continues: str

    @property
    def fingerprint(self) -> str:
        return digest(self.continues, *self.result.texts)

    @property
    def anchor(self) -> str:
        """Names the result within its session. An id such as `call_0` needs the content's help for that."""
        return f"{plain_id(self.result.call_id)}:{self.occurrence}:{'' if self.has_strong_id else self.fingerprint}"


def locate_results(prompt: Prompt) -> list[Located]:
    """Every result in the request, in order."""
    seen: Counter[tuple[str, ...]] = Counter()
    located = []
    for each in prompt.rounds:
        for result in each.results:
            # Counted among equals only, a result keeps its number when the client drops older ones.
            strong = is_strong(result.call_id, result.tool)
            key = (result.call_id,) if strong else (result.call_id or result.tool, *result.texts)
            located.append(Located(result, seen[key], strong, prompt.continues))
            seen[key] += 1
    return located


def decide_edit(result: Result, cap: int | None, note: str) -> Edit | None:
    # The note counts toward the cap, unless it would leave the result less than half.
    if cap is not None and len(note) <= cap // 2:
        cap -= len(note)
    if cap is not None and sum(map(len, result.texts)) > cap:
        return Edit(cap, note)
    return Edit(note=note) if note else None
