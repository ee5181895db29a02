"""checkrein runs show"""

import json
from collections.abc import Iterator
from typing import Any

import click

from checkrein.cli import options
from checkrein.cli.admin_client import Json
from checkrein.cli.records import open_records, with_events
from checkrein.cli.tables import as_table, local_time, runs_table
from checkrein.cli.wording import ORPHANED, changes_in_words, store_flag
from checkrein.core.text import printable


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
    click.echo(runs_table([found]))
    click.echo(f"\nmodel {printable(found['model'])}, session {printable(found['session'])}, trace {found['trace_id']}")
    click.echo(f"\n{_events_table(found['events'])}" if raw else "\n".join(_story(found["events"])))
    if found["facts"]:
        click.echo(f"\nThe session's facts now:\n{_facts_table(found['facts'])}")
    if found.get("orphaned"):
        click.echo(f"\n{ORPHANED}")
    if changes := changes_in_words(found, store_flag(source["store"])):
        click.echo(f"\n{changes}")


def _story(events: list[Json]) -> Iterator[str]:
    from checkrein.telemetry.story import tell_story

    lines, day = tell_story(events), ""
    turns = [f"turn {line.turn}" if line.turn else "" for line in lines]
    width = max(map(len, turns), default=0)
    for line, turn in zip(lines, turns, strict=True):
        if (its_day := local_time(line.at, "%Y-%m-%d")) != day:
            day = its_day
            yield f"\n{day}"
        yield f"{local_time(line.at, '%H:%M:%S')}  {turn:<{width}}  {line}"


def _facts_table(facts: list[Json]) -> str:
    rows = [[each["fact"], each["key"] or "-", _value_of(each)] for each in facts]
    return as_table([["FACT", "KEY", "VALUE"], *rows])


def _value_of(fact: Json) -> str:
    return json.dumps(fact["value"], ensure_ascii=False) + (" (sum)" if fact["is_sum"] else "")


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
            tokens = f"{event['input_tokens']:,} tokens in, {event['output_tokens']:,} out"
            return f"{event['outcome']}, {tokens}{' (estimated)' if event['estimated'] else ''}"
        case EventType.CALL_RESULT_SEEN:
            return f"{event['tool']}: {event['status']}, {event['chars']:,} characters"
        case EventType.CALL_PROPOSED if "args" in event:
            return f"{event['tool']} {json.dumps(event['args'], ensure_ascii=False)}"
        case EventType.FACT_CHANGED:
            name = f"{event['fact']} {event['key']}".rstrip()
            return f"{name}: {_value_of(event) if 'value' in event else 'forgotten'}"
        case _:
            return narrate(event["type"], event) or str(event.get("tool", ""))
