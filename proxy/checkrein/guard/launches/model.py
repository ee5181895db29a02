"""What `exec` says of the agent that it starts, and how the session's runs come to know it."""

from dataclasses import dataclass, replace
from functools import lru_cache

from checkrein.core.conversation import Caller
from checkrein.guard.transactions import Transaction
from checkrein.policy.confinement import Confinement
from checkrein.runs.model import Run
from checkrein.store.repository import Repository
from checkrein.store.sessions import SessionNote


@dataclass(frozen=True)
class Launch:
    workspace: str
    agent: str  # The program's name.
    confinement: Confinement | None = None
    key: str = ""  # The name of the checkrein key that its agent last began a run with, or else was given.


def save_launch(repo: Repository, session: str, launch: Launch | None) -> None:
    """`session` is the name that `exec` chose, without any key's. None says that its agent has ended."""
    if launch is None:
        repo.set_note(session, SessionNote.LAUNCH, None)
        return
    confinement = launch.confinement.model_dump_json() if launch.confinement else ""
    repo.set_note(session, SessionNote.WORKSPACE, launch.workspace)
    repo.set_note(session, SessionNote.LAUNCH, vars(launch) | {"confinement": confinement})


def find_launch(repo: Repository, session: str) -> Launch | None:
    if not (note := repo.note(session, SessionNote.LAUNCH)):
        return None
    return Launch(note["workspace"], note["agent"], _confinement(note["confinement"]), note["key"])


def set_origin(tx: Transaction, run: Run, caller: Caller, model: str) -> None:
    """Give a run that has had no turn its workspace, and what else `exec` has said of its session."""
    if run.is_launched:
        run.introduce(caller, model)
    workspace = tx.repo.note(run.conversation, SessionNote.WORKSPACE) if run.conversation else None
    if launch := find_launch(tx.repo, run.conversation) if workspace else None:
        run.set_origin(tx.settings.workspace or launch.workspace, launch.agent, sandboxed=bool(launch.confinement))
        if run.key and run.key != launch.key:
            save_launch(tx.repo, run.conversation, replace(launch, key=run.key))
    elif folder := tx.settings.workspace or workspace:
        run.set_origin(folder)


@lru_cache(maxsize=32)
def _confinement(written: str) -> Confinement | None:
    return Confinement.model_validate_json(written) if written else None
