"""checkrein runs show"""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from checkrein.cli import options
from checkrein.cli.admin_client import Json
from checkrein.cli.records import open_records, with_events
from checkrein.cli.tables import as_table, local_time, runs_table
from checkrein.cli.wording import ORPHANED, changes_in_words, store_flag
from checkrein.core.figures import tokens_in_words
from checkrein.core.text import printable

if TYPE_CHECKING:
    from checkrein.telemetry.story.lines import Line


@click.command(short_help="Tell what happened in a run.")
@click.argument("run")
@click.option("--events", "raw", is_flag=True, help="List every event, in place of a line for each call.")
@options.as_json
@options.records
def show(run: str, raw: bool, as_json: bool, **source: Any) -> None:
    """Show the run with the id or name RUN, and what happened in it."""
    with open_records(**source) as records:
        found = with_events(records, records.run(run))
        found["facts"] = list(records.facts(found["id"]))
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    _print_run(found, raw, source["store"])


def _print_run(found: Json, raw: bool, store: str | None) -> None:
    from checkrein.telemetry.story import summarise, tell_story

    lines = tell_story(found["events"])
    click.echo(runs_table([found]))
    click.echo(f"\n{' '.join(summarise(found, found['events'], lines))}")
    click.echo(f"model {printable(found['model'])}, session {printable(found['session'])}, trace {found['trace_id']}")
    click.echo(f"\n{_events_table(found['events'])}" if raw else "\n".join(_dated(lines)))
    if found["facts"]:
        click.echo(f"\nThe session's facts now:\n{_facts_table(found['facts'])}")
    if found.get("orphaned"):
        click.echo(f"\n{ORPHANED}")
    if changes := changes_in_words(found, store_flag(store)):
        click.echo(f"\n{changes}")


def _dated(lines: list["Line"]) -> Iterator[str]:
    day = ""
    turns = [f"turn {line.turn}" if line.turn else "" for line in lines]
    width = max(map(len, turns), default=0)
    for line, turn in zip(lines, turns, strict=True):
        if (its_day := local_time(line.at, "%Y-%m-%d")) != day:
            day = its_day
            yield f"\n{day}"
        yield f"{local_time(line.at, '%H:%M:%S')}  {turn:<{width}}  {line}"


def _facts_table(facts: list[Json]) -> str:
    from checkrein.telemetry.narration import fact_in_words

    rows = [[each["fact"], each["key"] or "-", fact_in_words(each)] for each in facts]
    return as_table([["FACT", "KEY", "VALUE"], *rows])


def _events_table(events: list[Json]) -> str:
    return as_table(
        [[str(each["seq"]), local_time(each["at"], "%H:%M:%S"), each["type"], _details(each)] for each in events]
    )


def _details(event: dict[str, Any]) -> str:
    from checkrein.core.events import EventType
    from checkrein.telemetry.narration import narrate

    match event["type"]:
        case EventType.TURN_STARTED:
            return f"turn {event['turn']}, {event['model']}"
        case EventType.TURN_COMPLETED if event["outcome"] != "provider_error":
            tokens = tokens_in_words(event["input_tokens"], event["output_tokens"], event["estimated"])
            return f"{event['outcome']}, {tokens}"
        case EventType.CALL_RESULT_SEEN:
            return f"{event['tool']}: {event['status']}, {event['chars']:,} characters"
        case EventType.CALL_PROPOSED if "args" in event:
            return f"{event['tool']} {json.dumps(event['args'], ensure_ascii=False)}"
        case _:
            return narrate(event["type"], event) or str(event.get("tool", ""))
