"""From the rules that match a call to one effect. Each votes, as does the default, and the strictest wins."""

from typing import NamedTuple

from checkrein.core.calls import STRICTEST_FIRST, Effect
from checkrein.core.text import printable
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.rules import ActiveRule, Finding
from checkrein.policy.tools import Part

DEFAULT_RULE = "default"
DOUBT_RULE = "on_doubt"

_UNCOVERED = {
    Kind.READ: "a path that this call reads",
    Kind.WRITE: "a path that this call writes",
    Kind.DELETE: "a path that this call deletes",
    Kind.FETCH: "a host that this call contacts",
    Kind.UPLOAD: "a host that this call contacts",
    Kind.SQL: "an SQL statement in this call",
}


class _Vote(NamedTuple):
    effect: Effect
    rule: str
    reason: str
    result: str = ""


class Tally(NamedTuple):
    effect: Effect
    rules: tuple[str, ...]  # Those that voted for it.
    reason: str
    result: str  # What a simulated call returns.


def count_votes(findings: list[Finding], parts: list[Part], default: Effect, sql_allows: list[ActiveRule]) -> Tally:
    votes = [vote for each in findings if (vote := _vote(each))]
    if (uncovered := _first_uncovered(findings, parts, sql_allows)) is not None:
        verb = {Effect.DENY: "allows", Effect.ASK: "covers"}.get(default)
        votes.append(_Vote(default, DEFAULT_RULE, f"No rule {verb} {uncovered}." if verb else ""))
    if len(votes) == 1:
        return Tally(votes[0].effect, (votes[0].rule,), votes[0].reason, votes[0].result)
    effect = next((effect for effect in STRICTEST_FIRST for vote in votes if vote.effect is effect), Effect.ALLOW)
    winners = [vote for vote in votes if vote.effect is effect]
    result = winners[0].result if winners else ""
    rules = tuple(dict.fromkeys(vote.rule for vote in winners))
    reasons = list(dict.fromkeys(vote.reason for vote in winners if vote.reason))
    return Tally(effect, rules, " ".join(reasons[:10]), result)


def _vote(finding: Finding) -> _Vote | None:
    active = finding.rule
    if active.effect and finding.doubt:
        return _Vote(active.on_doubt, DOUBT_RULE, f"The call cannot be checked, because {finding.doubt}.")
    return _Vote(active.effect, active.id, finding.reason, active.rule.simulate or "") if active.effect else None


def _first_uncovered(findings: list[Finding], parts: list[Part], sql_allows: list[ActiveRule]) -> str | None:
    """Words for the first thing that is left to the default. They are stored, so they quote no argument."""
    covered = {(each.part, each.action) for each in findings if each.rule.effect and not each.doubt}
    if (0, None) in covered:
        return None
    for number, part in enumerate(parts):
        if (number, None) in covered:
            continue
        # Allowing a database client allows its SQL, unless the policy says which kinds of SQL it allows.
        limits_sql = any(each.names(part.call) for each in sql_allows)
        needed = [action for action in part.actions if not action.implied or (limits_sql and action.kind is Kind.SQL)]
        if not needed and (number or len(parts) == 1):
            return f"a call to {printable(part.call.name, 100)}" if number else "this call"
        if action := next((each for each in needed if (number, each) not in covered), None):
            return _describe(action)
    return None


def _describe(action: Action) -> str:
    if action.kind is Kind.RUN:
        return f"this use of {printable(action.target.rpartition('/')[2], 40)}"
    return _UNCOVERED.get(action.kind) or f"a call that cannot be checked, because {action.target}"
