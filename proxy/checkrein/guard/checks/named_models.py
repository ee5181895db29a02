"""Holding the judges and writers that a key's policy names to its team's upstreams and the baseline's rules."""

from checkrein.guard.facts import counters_of
from checkrein.guard.side_requests import SideRequests
from checkrein.guard.transactions import Transaction
from checkrein.runs.model import Run


def why_forbidden(
    tx: Transaction, run: Run, side_requests: SideRequests | None, model: str, message: list[str] | None = None
) -> str:
    """Why a key's policy may not ask UPSTREAM/MODEL, about that user's message if there is one. Empty if it may."""
    assert side_requests, "a guard that asks models has a way to"
    upstream, baseline = model.partition("/")[0].lower(), tx.policy.members[0]
    if (team := tx.teams.get(run.team)) and not team.may_use(upstream):
        return f'the team "{team.name}" may not use the upstream "{upstream}"'
    if baseline.is_baseline:
        name = side_requests.name_sent_for(model)
        for active, _ in baseline.rules_for_request(name, message, list, counters_of(run)):
            if active.rule.effect and active.enforced:
                return f'the baseline\'s rule "{active.id}" refuses a request to "{name}"'
    return ""
