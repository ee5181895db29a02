"""What `diff` and `undo` share: finding the run and its snapshots, and saying what those lack."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import click

from checkrein.cli.records import Records
from checkrein.core.errors import SetupError
from checkrein.core.events import EventType
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots import GitSnapshots
from checkrein.sandbox.snapshots.changes import ChangeSet
from checkrein.sandbox.snapshots.history import WorkspaceHistory
from checkrein.sandbox.snapshots.manifest import abridged
from checkrein.sandbox.snapshots.omissions import NAMES_IN_A_LINE, omissions_in_words
from checkrein.sandbox.snapshots.timeline import RunTimeline
from checkrein.server.data_folder import data_folder
from checkrein.server.settings import read_settings

_RUNS_TO_SEARCH = 500


@dataclass(frozen=True)
class ChosenRun:
    id: str
    workspace: str
    turns: int
    is_working: bool
    timeline: RunTimeline
    others: list[str]  # If no run was named, the other runs worth naming.

    def timeline_from(self, turn: int | None, alone: bool) -> RunTimeline:
        """Of the whole run, of one turn, or of that turn and all after it. Says what is missing from it."""
        if turn is not None and turn > self.turns:
            raise SetupError(f"Run {self.id} has no turn {turn}. Its last is turn {self.turns}.")
        first = turn or 0
        timeline = self.timeline.of_turns(range(first, (first if alone and turn else self.turns) + 1))
        for missing in timeline.missing_turns:
            failure = f"The snapshot before turn {missing} failed: {printable(timeline.failures[missing], 500)}"
            if missing == turn or not timeline.spans:
                raise SetupError(failure)
            note(f"{failure} What that turn changed is missing here.")
        return timeline


def note(text: str) -> None:
    """On standard error, so that a piped diff has nothing else in it."""
    click.echo(text, err=True)


def choose_run(records: Records, reference: str | None) -> ChosenRun:
    run, others = (records.run(reference), []) if reference else _default_run(records)
    if not run["workspace"]:
        raise SetupError(f"Run {run['id']} has no snapshots, because it was not started by `checkrein exec`.")
    events = list(records.events(run["id"]))
    timeline = RunTimeline.from_events(events)
    taken_in = (event["workspace"] for event in events if event["type"] == EventType.SNAPSHOT_TAKEN)
    turns = max([run["turns"], *timeline.failures, *(span.turn for span in timeline.spans)])
    if not timeline.spans and not timeline.failures and run["tool_calls"]:
        note("A snapshot is taken only before a call that may write, and only if the policy has `snapshots: true`.")
    is_working = run["ended_at"] is None and not run["orphaned"]
    return ChosenRun(run["id"], next(taken_in, run["workspace"]), turns, is_working, timeline, others)


def runs_here(records: Records) -> list[Json]:
    """Those of this folder, or else of the nearest one above it that has any. The newest first."""
    try:
        here = Path.cwd()
    except FileNotFoundError:
        raise SetupError("This folder no longer exists. Change to another, and name the run.") from None
    for folder in (here, *here.parents):
        if runs := list(islice(records.runs(workspace=str(folder)), _RUNS_TO_SEARCH)):
            return runs
    raise SetupError(f"No run has worked in {printable(str(here))}. Name one, or start an agent with `checkrein exec`.")


def _default_run(records: Records) -> tuple[Json, list[str]]:
    """The last run that changed files in the latest session, since agents also make side runs that only talk.

    An earlier session's run is never chosen: `undo --yes` would then revert work that its user has long accepted.
    """
    runs = runs_here(records)
    changing = [run for run in runs if run["first_snapshot"] and run["files_changed"] != 0]
    session = [run for run in runs if run["session"] == runs[0]["session"]]
    if candidates := [run for run in session if run in changing]:
        # A run that started another ends after it.
        chosen = max(candidates, key=lambda run: (run["ended_at"] is None, run["ended_at"]))
        return chosen, [run["id"] for run in candidates if run is not chosen]
    chosen = max(session, key=lambda run: (bool(run["first_snapshot"]), bool(run["tool_calls"])))
    return chosen, [run["id"] for run in changing[:1]]


@contextmanager
def open_history(workspace: str, config: Path | None, **given: Any) -> Iterator[WorkspaceHistory]:
    """Takes the values of `options.records`."""
    store = read_settings(config, given).store_location
    own_paths = [data_folder(), store] if isinstance(store, Path) else [data_folder()]
    try:
        with GitSnapshots(data_folder() / "snapshots", own_paths).history(workspace) as history:
            yield history
    except SnapshotError as error:
        raise SetupError(str(error)) from None


def note_other_runs(run: ChosenRun, command: str, flags: str) -> None:
    if run.others:
        commands = ", ".join(
            abridged([f"`checkrein {command} {other}{flags}`" for other in run.others], NAMES_IN_A_LINE)
        )
        note(f"Other runs changed files here: {commands}.")


def note_omissions(changes: ChangeSet) -> None:
    for text in omissions_in_words(changes):
        note(text)
