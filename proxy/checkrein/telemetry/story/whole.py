"""All the parts of a run's story together, as its page shows them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from checkrein.core.events import EventType
from checkrein.core.jsontext import Json
from checkrein.telemetry.story.costs import ModelCharge, charges_by_model
from checkrein.telemetry.story.lines import Line, tell_story
from checkrein.telemetry.story.summary import summarise
from checkrein.telemetry.story.turns import ToldTurns, tell_turns

_WARNINGS = (EventType.RUN_UNGUARDED, EventType.DRIFT_DETECTED, EventType.LIMIT_REPORTED)


@dataclass
class CheckTally:
    check: str
    outcomes: str  # As in "11 passed, 1 fired".


@dataclass
class RunStory:
    headline: str
    totals: str
    about: str
    warnings: list[Line]
    timeline: ToldTurns
    models: list[ModelCharge]
    blocks: list[Line]  # What the sandbox blocked.
    checks: list[CheckTally]
    snapshots: int
    lacks_text: bool  # It has turns, and what was said in them was not recorded.


def tell_whole_story(run: Json, about: str, events: Sequence[Json]) -> RunStory:
    lines = tell_story(events)
    starts = [event for event in events if event["type"] == EventType.TURN_STARTED]
    return RunStory(
        *summarise(run, events, lines),
        about=about,
        warnings=[line for line in lines if line.type in _WARNINGS],
        timeline=tell_turns(events, lines, run["sub_threads"]),
        models=charges_by_model(events),
        blocks=[
            line for line in lines if line.type == EventType.SANDBOX_BLOCKED or (line.is_connection and line.refusal)
        ],
        checks=_tally_checks(events),
        snapshots=sum(line.type in (EventType.SNAPSHOT_TAKEN, EventType.SNAPSHOT_FAILED) for line in lines),
        lacks_text=bool(starts) and not any("prompt" in event for event in starts),
    )


def _tally_checks(events: Sequence[Json]) -> list[CheckTally]:
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for event in events:
        if event["type"] == EventType.CHECK_COMPLETED:
            outcomes[event["check"]][event["outcome"]] += 1
    return [
        CheckTally(check, ", ".join(f"{times:,} {outcome}" for outcome, times in counted.most_common()))
        for check, counted in outcomes.items()
    ]
