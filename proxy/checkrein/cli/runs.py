"""checkrein runs"""

import json
import os
from itertools import islice
from typing import Any

import click

from checkrein.cli import options
from checkrein.cli.admin_client import AdminClient
from checkrein.cli.compare import compare
from checkrein.cli.export import export
from checkrein.cli.records import open_records
from checkrein.cli.show import show
from checkrein.cli.tables import runs_table
from checkrein.cli.wording import ORPHANED
from checkrein.core.text import printable
from checkrein.runs.states import State

_FILTERS = ("state", "session", "model", "tool", "rule", "verdict", "q", "workspace", "since", "until", *options.OWNER)


@click.group(commands=[show, export, compare])
def runs() -> None:
    """Look at runs, or stop one.

    These commands ask the proxy that is serving. If there is none, or with --store, all but cancel read the store.
    """


@runs.command("list")
@click.option("--state", type=click.Choice([state.value for state in State]), help="Only runs in this state.")
@click.option("--session", help="Only runs of this session.")
@click.option("--model", help="Only runs that asked for this model.")
@click.option("--tool", help="Only runs in which the model called this tool.")
@click.option("--rule", help="Only runs in which this rule gave a verdict.")
@click.option(
    "--verdict",
    type=click.Choice(["allow", "ask", "deny", "simulate", "reported"]),
    help="Only runs in which a call had this verdict.",
)
@click.option("--text", "q", metavar="TEXT", help="Only runs in which a call's recorded arguments have this text.")
@options.owner
@click.option("--workspace", metavar="FOLDER", type=os.path.realpath, help="Only runs that worked in this folder.")
@options.period
@click.option("--limit", metavar="N", type=options.COUNT, default=20, show_default=True, help="The most runs to list.")
@options.as_json
@options.records
def list_runs(limit: int, as_json: bool, **given: Any) -> None:
    """List runs, the newest first.

    --tool, --rule, --verdict and --text together describe one call, which is shown in the last column.
    """
    filters = {key: given.pop(key) for key in _FILTERS}
    with open_records(**given) as records:
        found = list(islice(records.runs(**filters), limit))
    if as_json:
        click.echo(json.dumps(found, indent=2))
    elif found:
        click.echo(runs_table(found))
        if any(run.get("orphaned") for run in found):
            click.echo(ORPHANED, err=True)
    else:
        click.echo(
            "No runs match." if any(filters.values()) else "No runs yet. Point an agent's base URL at the proxy."
        )


@runs.command(short_help="Stop a run or a session.")
@click.argument("run")
@click.option(
    "--session", "is_session", is_flag=True, help="RUN is a session: stop its runs, and refuse any later one."
)
@options.admin_address
def cancel(run: str, is_session: bool, **address: Any) -> None:
    """Stop the run with the id or name RUN, and cut any reply on its way."""
    AdminClient.from_options(**address).post("sessions" if is_session else "runs", run, "cancel")
    click.echo(f"Cancelled {printable(run)}.")
