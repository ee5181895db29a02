"""checkrein undo"""

from typing import Any

import click

from checkrein.cli import options


@click.command(short_help="Put the workspace back as it was before a run.")
@click.argument("run", required=False)
@click.option("--turn", metavar="N", type=options.COUNT, help="Go back only to before this turn's calls.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--force", is_flag=True, help="Also revert files that were changed after the run.")
@click.option("--redo", is_flag=True, help="Take back the last undo.")
@options.records
def undo(run: str | None, turn: int | None, yes: bool, force: bool, redo: bool, **source: Any) -> None:
    """Put back the files that the run with the id or name RUN changed. The default is this folder's latest run.

    It shows what it will do, and saves the present state first.
    """
    from checkrein.cli.undoing import UndoCommand

    if redo and turn:
        raise click.UsageError("--redo takes back the last undo as a whole, so it takes no --turn.")
    command = UndoCommand(yes, force, source)
    if redo:
        command.redo(run)
    else:
        command.undo(run, turn)
