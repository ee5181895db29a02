"""The dialogue of `checkrein undo`: the plan, the question and the outcome."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from checkrein.cli.records import open_records
from checkrein.cli.run_changes import choose_run, note, note_omissions, note_other_runs, open_history, runs_here
from checkrein.cli.wording import store_flag
from checkrein.core.errors import SetupError
from checkrein.core.figures import count
from checkrein.core.text import printable
from checkrein.sandbox.snapshots.changes import FileChange
from checkrein.sandbox.snapshots.history import WorkspaceHistory
from checkrein.sandbox.snapshots.manifest import is_folder, shown
from checkrein.sandbox.snapshots.planning import RestorePlan
from checkrein.sandbox.snapshots.undoing import Redo, Reversal, Undo

ReversalT = TypeVar("ReversalT", bound=Reversal)


@dataclass(frozen=True)
class UndoCommand:
    yes: bool
    force: bool
    source: dict[str, Any]

    def undo(self, reference: str | None, turn: int | None) -> None:
        with open_records(**self.source) as records:
            run = choose_run(records, reference)
        flags = store_flag(self.source["store"])
        if run.is_working and not self.force:
            raise SetupError(
                f"Run {run.id} is still working, and may change these files again. Stop the agent, or run "
                f"`checkrein runs cancel {run.id}`. --force undoes it all the same."
            )
        timeline = run.timeline_from(turn, alone=False)
        subject = f"{run.id} from turn {turn} on" if turn else run.id
        if not timeline.spans:
            click.echo(f"Nothing to undo: run {subject} has no snapshot.")
            note_other_runs(run, "undo", flags)
            return
        if timeline.is_unclosed:
            note(f"Run {run.id} has no snapshot of its end, so its last changes cannot be told from later ones.")

        def prepare(history: WorkspaceHistory) -> Undo:
            return Undo(history, run.id, timeline.joined_spans(), self.force)

        def show(undo: Undo) -> None:
            if undo.plan.steps or undo.plan.left_alone:
                click.echo(f"Undo run {subject}, in {printable(run.workspace, 1000)}:")
                _show_plan(undo.plan)
            elif undo.was_done_before:
                click.echo(f"Run {subject} is already undone. `checkrein undo --redo{flags}` takes back the last undo.")
            else:
                click.echo(f"Nothing to undo: the saved files are as they were before run {subject}.")
            note_omissions(undo.changes)

        if done := self._ask_and_carry_out(run.workspace, prepare, show):
            click.echo(f"Undid the changes to {_extent(done.plan)}. `checkrein undo --redo{flags}` takes that back.")
        note_other_runs(run, "undo", flags)

    def redo(self, reference: str | None) -> None:
        with open_records(**self.source) as records:
            run = records.run(reference) if reference else runs_here(records)[0]
        if not run["workspace"]:
            raise SetupError(f"Run {run['id']} has no workspace, so it has never been undone.")

        def show(redo: Redo) -> None:
            if reference and redo.record.run != run["id"]:
                raise SetupError(f"The last undo in that workspace was of run {redo.record.run}. Take it back first.")
            click.echo(f"Take back the undo of run {redo.record.run}, in {printable(run['workspace'], 1000)}:")
            _show_plan(redo.plan)

        if done := self._ask_and_carry_out(run["workspace"], lambda history: Redo(history, self.force), show):
            click.echo(f"Took back the undo of {_extent(done.plan)}.")
            if done.plan.forced:
                command = f"git -C {shlex.quote(str(done.git_folder))} show snapshots/{done.saved.id}:files/PATH"
                click.echo(f"To get back a file that was overwritten by force: {command}")

    def _ask_and_carry_out(
        self, workspace: str, prepare: Callable[[WorkspaceHistory], ReversalT], show: Callable[[ReversalT], None]
    ) -> ReversalT | None:
        """Returns None if nothing was changed. No lock is held during the question, so that agents can work on."""
        with open_history(workspace, **self.source) as history:
            planned = prepare(history)
            show(planned)
            if self.yes or not planned.plan.steps:
                return _carry_out(planned)
        if not sys.stdin.isatty():
            raise SetupError("Nothing was changed, since there is no terminal to ask on. Add --yes to go ahead.")
        click.confirm("Go ahead?", abort=True)
        with open_history(workspace, **self.source) as history:
            confirmed = prepare(history)
            if confirmed.plan.steps != planned.plan.steps:
                raise SetupError("Some of those files have changed since the question, so nothing was done. Try again.")
            return _carry_out(confirmed)


def _carry_out(reversal: ReversalT) -> ReversalT | None:
    if failures := reversal.carry_out():
        lines = [f"Cannot restore {shown(path)}: {reason}." for path, reason in sorted(failures.items())]
        raise SetupError("\n".join([*lines, "The rest is done. Put that right, and run the same command again."]))
    return reversal if reversal.plan.steps else None


def _show_plan(plan: RestorePlan) -> None:
    for path, step in sorted(plan.steps.items()):
        name = shown(path + b"/" if is_folder(step.after or step.before) else path)
        click.echo(f"  {_verb(step):8} {name}{' (by force)' if path in plan.forced else ''}")
    for path, reason in sorted(plan.left_alone.items()):
        click.echo(f"  {'leave':8} {shown(path)} ({reason})")
    if plan.force_would_help:
        click.echo("--force also reverts the files that have changed since, and saves them first.")
    if not plan.steps:
        click.echo("Nothing was changed.")


def _verb(step: FileChange) -> str:
    if step.after is None:
        return "delete"
    return "restore" if step.before else "recreate"


def _extent(plan: RestorePlan) -> str:
    files = sum(step.changes_a_file for step in plan.steps.values())
    return count(files, "file") if files else count(len(plan.steps), "folder")
