"""checkrein diff"""

import sys
from typing import Any

import click

from checkrein.cli import options
from checkrein.cli.records import open_records
from checkrein.cli.wording import store_flag
from checkrein.core.text import printable

_STAT = ("--stat=1000", "--stat-graph-width=30")
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command(short_help="Show what a run changed in its workspace.")
@click.argument("run", required=False)
@click.option("--turn", metavar="N", type=options.COUNT, help="Only what this turn's calls changed.")
@click.option("--stat", is_flag=True, help="List the files, and how many lines changed in each.")
@options.records
def diff(run: str | None, turn: int | None, stat: bool, **source: Any) -> None:
    """Show what the run with the id or name RUN changed in its workspace, as a unified diff.

    The default is this folder's latest run.
    """
    from checkrein.cli.run_changes import (
        choose_run,
        note,
        note_omissions,
        note_other_runs,
        open_history,
    )
    from checkrein.sandbox.snapshots.omissions import names_with_reasons
    from checkrein.sandbox.snapshots.patches import beyond_a_diff, git_diff

    with open_records(**source) as records:
        chosen = choose_run(records, run)
    timeline = chosen.timeline_from(turn, alone=True)
    subject = f"Turn {turn} of run {chosen.id}" if turn else f"Run {chosen.id}"
    if not timeline.spans:
        note(f"{subject} has no snapshot, so there are no changes to show.")
        note_other_runs(chosen, "diff", store_flag(source["store"]))
        return

    on_terminal = sys.stdout.isatty()
    git_options = _STAT if stat else ("--patch",) if on_terminal else ("--patch", "--binary")
    with open_history(chosen.workspace, **source) as history:
        changes = history.changes_in(timeline.joined_spans())
        output = git_diff(history.repository, changes.changes, git_options)
    if on_terminal or stat:
        _print_as_text(output)
    else:
        click.echo(output, nl=False)

    if hidden := beyond_a_diff(changes.changes):
        note(f"Changes that a diff cannot hold: {names_with_reasons(hidden)}.")
    elif not output:
        note(f"{subject} changed no file that is in its snapshots.")
    if timeline.is_unclosed:
        state = "is still working" if chosen.is_working else "has no snapshot of its end"
        note(f"Run {chosen.id} {state}, so this includes all changes up to now, whoever made them.")
    if turn and (later := [each for span in timeline.spans for each in span.failed_turns if each != turn]):
        note(f"This includes the changes up to turn {max(later)}, whose own snapshot failed.")
    note_omissions(changes)
    note_other_runs(chosen, "diff", store_flag(source["store"]))


def _print_as_text(output: bytes) -> None:
    """The agent chose these names and contents, so a terminal must not act on them."""
    for line in output.decode(errors="backslashreplace").split("\n")[:-1]:
        text = "\t".join(printable(part, len(part)) for part in line.split("\t"))
        click.secho(text, fg=_COLOURS.get(text[:1]), bold=text.startswith("diff ") or None)
