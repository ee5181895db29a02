"""Finding what a request names, or answering 404."""

from typing import TypeVar

from starlette.exceptions import HTTPException

from checkrein.core.text import printable
from checkrein.runs.approvals import Approval
from checkrein.runs.model import Run
from checkrein.store.repository import Repository

T = TypeVar("T")


def or_404(found: T | None, kind: str, name: str) -> T:
    if found is None:
        raise HTTPException(404, f'No {kind} is known as "{printable(name)}".')
    return found


def get_run(repo: Repository, reference: str, team: str) -> Run:
    """`reference` is an id, a name or the start of an id. With a `team`, it is as if no other team had runs."""
    if (run := repo.find_run(reference)) and team in ("", run.team):
        return run
    if run := repo.latest_run_named(reference, team=team):
        return run
    # Without `run_` before it, the start of an id could be a mistyped name.
    matches = repo.runs_starting_with(reference, 2, team) if reference.startswith("run_") else []
    return _only_match(matches, "run", reference)


def get_approval(repo: Repository, reference: str, team: str) -> Approval:
    """`reference` is an id or the start of one. With a `team`, it is as if no other team had approvals."""
    if (approval := repo.find_approval(reference)) and team in ("", repo.run(approval.run).team):
        return approval
    prefix = "apr_" + reference.removeprefix("apr_")
    return _only_match(repo.approvals_starting_with(prefix, 2, team), "approval", reference)


def _only_match(matches: list[T], kind: str, prefix: str) -> T:
    """Closed ones count too, so that a prefix copied for an old approval or run never selects a newer one."""
    if len(matches) > 1:
        raise HTTPException(409, f'More than one {kind} has an id that starts with "{printable(prefix)}". Give more.')
    return or_404(next(iter(matches), None), kind, prefix)
