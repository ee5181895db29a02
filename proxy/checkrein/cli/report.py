"""checkrein report"""

import json
from collections.abc import Iterator
from typing import Any

import click

from checkrein.cli import options
from checkrein.cli.admin_client import Json
from checkrein.cli.records import open_records
from checkrein.cli.tables import as_table, local_time, tokens_in_words
from checkrein.core.figures import count
from checkrein.runs.costs import cost_in_words


@click.command(short_help="Add up runs, cost, denials and changed files.")
@click.option(
    "--by",
    type=click.Choice(["workspace", "agent", "model", "key", "team", "user", "day"]),
    default="workspace",
    show_default=True,
    help="What each row stands for.",
)
@options.owner
@options.period
@options.as_json
@options.records
def report(by: str, as_json: bool, **given: Any) -> None:
    """Add up runs, cost, denials, unanswered approvals and changed files.

    A run counts whole, at the time when it started, and days are local. By model, each turn's tokens and cost go to
    its own model, and all else about a run goes to the model that took most of its turns.
    """
    filters = {key: value for key in ("since", "until", *options.OWNER) if (value := given.pop(key))}
    with open_records(**given) as records:
        found = records.report(by="quarter_hour" if by == "day" else by, **filters)
    if by == "day":
        found |= {"by": by, "items": _in_local_days(found["items"])}
    if as_json:
        click.echo(json.dumps(found, indent=2))
    elif not found["items"]:
        click.echo(f"No runs{_period(found)}.")
    else:
        click.echo(f"{count(found['total']['runs'], 'run')}{_period(found)}\n\n{_table(found)}")
        if notes := list(_notes(found)):
            click.echo("\n" + "\n".join(notes))


def _in_local_days(quarters: list[Json]) -> list[Json]:
    """The proxy may be in another time zone, so it is not asked for days."""
    from checkrein.admin.api.models import TotalsReply
    from checkrein.runs.totals import Totals, add_up

    days = add_up((local_time(each["name"], "%Y-%m-%d"), Totals.from_json(each)) for each in quarters)
    return [TotalsReply.of(day, totals).as_json() for day, totals in sorted(days.items())]


def _period(found: Json) -> str:
    bounds = [bound for bound in ("since", "until") if found[bound]]
    return "".join(f" {bound} {local_time(found[bound], '%Y-%m-%d %H:%M')}" for bound in bounds)


def _table(found: Json) -> str:
    rows = [[found["by"].upper(), "RUNS", "FAILED", "TOKENS", "USD", "DENIALS", "UNANSWERED", "FILES CHANGED"]]
    rows += [[item["name"] or "(none)", *_figures(item)] for item in found["items"]]
    if len(found["items"]) > 1:
        rows.append(["total", *_figures(found["total"])])
    return as_table(rows)


def _figures(item: Json) -> list[str]:
    files = "-" if item["files_changed"] is None else f"{item['files_changed']:,}"
    if item["uncounted"]:
        files = f"{files} + unknown" if item["files_changed"] else "unknown"
    return [
        f"{item['runs']:,}",
        f"{item['failed']:,}",
        tokens_in_words(item),
        cost_in_words(item["usd"], item["priced"], unit=""),
        f"{item['denials']:,}",
        f"{item['unanswered']:,}",
        files,
    ]


def _notes(found: Json) -> Iterator[str]:
    total = found["total"]
    if total["waiting"]:
        yield f"Still waiting for approval: {count(total['waiting'], 'run')}."
    if total["orphaned"]:
        yield f"Orphaned: {count(total['orphaned'], 'run')} did not end, and no proxy is serving the store."
    if total["unguarded"]:
        yield f"Unguarded: {count(total['unguarded'], 'run')} seemed to act in a way that checkrein cannot read."
    if total["blocked"]:
        yield f"The sandbox blocked something {count(total['blocked'], 'time')}."
    if found["by"] == "model" and len(found["items"]) > 1:
        yield "Tokens and cost go to each turn's model. The other figures go to the model with most turns in the run."
