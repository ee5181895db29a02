"""checkrein audit"""

import json
from itertools import islice
from typing import Any

import click

from checkrein.cli import options
from checkrein.cli.records import open_records
from checkrein.cli.tables import as_table, local_time

_FILTERS = ("by", "action", "target", "team", "since", "until")


@click.command(short_help="List what operators did.")
@click.option("--by", metavar="NAME", help="Only what was done by this approver, or by admin.")
@click.option("--action", metavar="ACTION", help="Only this action, as in key.created, or this kind, as in key.")
@click.option("--target", metavar="NAME", help="Only what was done to this key, run, session, approval or policy.")
@click.option("--team", metavar="TEAM", help="Only what concerns this team.")
@click.option("--since", metavar="TIME", type=options.MOMENT, help="Only since this, as in 24h, 7d or 2026-03-01.")
@click.option("--until", metavar="TIME", type=options.MOMENT, help="Only before this.")
@click.option("--limit", metavar="N", type=options.COUNT, default=50, show_default=True, help="The most to list.")
@options.as_json
@options.records
def audit(limit: int, as_json: bool, **given: Any) -> None:
    """List what operators did, and which policies were loaded, the newest first.

    It asks the proxy that is serving. If there is none, or with --store, it reads the store.
    """
    filters = {key: given.pop(key) for key in _FILTERS}
    with open_records(**given) as records:
        found = list(islice(records.audit(**filters), limit + 1))
    if as_json:
        click.echo(json.dumps(found[:limit], indent=2))
    elif found:
        click.echo(as_table([["AT", "BY", "ACTION", "TARGET", "TEAM", "DETAILS"], *map(_row, found[:limit])]))
    else:
        click.echo("No entries match." if any(filters.values()) else "The audit trail is empty.")
    if len(found) > limit:
        click.echo("There are older entries. Raise --limit to see them.", err=True)


def _row(entry: dict[str, Any]) -> list[str]:
    by = entry["by"] + (f' (as "{entry["claimed_name"]}")' if entry["claimed_name"] else "")
    details = " ".join(f"{name}={_in_short(value)}" for name, value in entry["details"].items() if value is not None)
    at = local_time(entry["at"], "%Y-%m-%d %H:%M:%S")
    return [at, by, entry["action"], entry["target"], entry["team"] or "-", details]


def _in_short(value: Any) -> str:
    """Text with a space is quoted, so that a note cannot pass for more details."""
    is_a_word = isinstance(value, str) and value.split() == [value]
    return str(value) if is_a_word else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
