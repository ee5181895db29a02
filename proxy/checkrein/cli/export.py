"""checkrein runs export"""

import json
from itertools import islice
from typing import Any

import click

from checkrein.cli import options
from checkrein.cli.records import open_records, with_events


@click.command(short_help="Print runs as JSON Lines.")
@click.argument("runs", nargs=-1)
@click.option("--session", help="Only runs of this session.")
@options.owner
@options.period
@click.option("--limit", metavar="N", type=options.COUNT, help="Only the latest this many.")
@options.records
def export(runs: tuple[str, ...], limit: int | None, **given: Any) -> None:
    """Print RUNS, or all runs, as JSON Lines: one run with its events on each, the newest first."""
    filters = {key: given.pop(key) for key in ("session", "since", "until", *options.OWNER)}
    if runs and any(filters[name] for name in options.OWNER):
        raise click.UsageError("Give RUNS, or choose them with --key, --team and --user, but not both.")
    with open_records(**given) as records:
        for run in islice(map(records.run, runs) if runs else records.runs(**filters), limit):
            click.echo(json.dumps(with_events(records, run)))
