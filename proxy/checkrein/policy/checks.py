"""The checks in force, and the verdict that follows from those that fired. Asking them is the guard's job."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

from checkrein.core.calls import STRICTEST_FIRST, Effect, ToolName, Verdict
from checkrein.core.masking import Masker
from checkrein.core.text import digest
from checkrein.policy.check_schema import Check

_NO_ANSWER = "The check gave no answer, which counts as a yes."


class CheckOwner(NamedTuple):
    source: str
    revision: str
    masker: Masker  # Another policy's patterns for secrets could hide any text from the judge.


@dataclass(frozen=True)
class ActiveCheck:
    written: Check
    id: str
    effect: Effect | None  # After any override.
    enforced: bool
    labels: tuple[str, ...]  # Empty if only this check is in report mode, since a label would change verdicts.
    baseline: CheckOwner | None = None  # If the check is a baseline's.

    @cached_property
    def digest(self) -> str:
        """An answer holds for as long as this stays the same."""
        check, whose = self.written, ["baseline"] if self.baseline else []
        return digest(self.id, check.of, check.question or "", check.model or "", check.url or "", *whose)

    def covers(self, tools: Sequence[ToolName]) -> bool:
        """A tool whose name is not known may be any."""
        return any(not tool.name or tool.matches(self.written.tools) for tool in tools)

    def verdict(self, revision: str, has_failed: bool = False) -> Verdict:
        """For a text on which it fired."""
        if not self.effect:
            return Verdict(Effect.ALLOW, (), "", revision, labels=self.labels)
        reason = _NO_ANSWER if has_failed else self.written.reason or ""
        verdict = Verdict(self.effect, (self.id,), reason, revision, self.enforced, self.labels)
        if owner := self.baseline:
            return verdict._replace(revision=owner.revision, policy=owner.source, baseline_rules=verdict.rules)
        return verdict


def strictest(first: Verdict, *others: Verdict) -> Verdict:
    """Any enforced objection comes before one that is only reported. The labels of all are kept."""
    return reduce(_stricter, others, first)


def _stricter(one: Verdict, other: Verdict) -> Verdict:
    labels = tuple(dict.fromkeys(one.labels + other.labels))
    if other.effect is Effect.ALLOW:
        return one._replace(labels=labels)
    if _rank(one) != _rank(other):
        return min(one, other, key=_rank)._replace(labels=labels)
    if other.baseline_rules and not one.baseline_rules:  # Where both object alike, the baseline has decided.
        one, other = other, one
    return one._replace(
        rules=tuple(dict.fromkeys(one.rules + other.rules)),
        reason=" ".join(dict.fromkeys(filter(None, (one.reason, other.reason)))),
        labels=labels,
        baseline_rules=tuple(dict.fromkeys(one.baseline_rules + other.baseline_rules)),
    )


def _rank(verdict: Verdict) -> tuple[bool, int]:
    return verdict.lets_through, STRICTEST_FIRST.index(verdict.effect)
