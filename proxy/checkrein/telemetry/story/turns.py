"""A run's turns, each with what was said in it, the lines that belong to it, and its cost."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from checkrein.core.events import EventType
from checkrein.core.figures import time_between
from checkrein.core.jsontext import Json
from checkrein.telemetry.story.costs import Charge
from checkrein.telemetry.story.lines import Line

_START_CHARS = 400
_START_LINES = 4
_OPENING_TAG = re.compile(r"<[\w-]+>\n")  # Clients put their own notes in a tag, among the user's words.


@dataclass
class Passage:
    """The start of a text. All of it is in the event `seq` under `field`, or is its item `part`."""

    seq: int
    field: str
    part: int | None
    start: str
    chars: int
    is_whole: bool


@dataclass
class ToldTurn:
    number: int
    seq: int
    at: str
    model: str
    sub_agent: int | None
    attempt: int
    served_model: str = ""
    took: str = ""  # Empty until it has ended.
    charge: Charge = field(default_factory=Charge)
    passages: list[Passage] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)


@dataclass
class SubAgent:
    number: int
    charge: Charge = field(default_factory=Charge)


@dataclass
class ToldTurns:
    opening: list[Line]  # What came before the first turn.
    turns: list[ToldTurn]
    sub_agents: list[SubAgent]


def tell_turns(events: Sequence[Json], lines: Sequence[Line], sub_threads: Sequence[int]) -> ToldTurns:
    sub_agents = {thread: SubAgent(number) for number, thread in enumerate(sub_threads, 1)}
    turns: dict[int, ToldTurn] = {}
    for event in events:
        sub_agent = sub_agents.get(event.get("thread", 0))
        if event["type"] == EventType.TURN_STARTED:
            turns[event["turn"]] = _begin(event, sub_agent)
        elif event["type"] == EventType.TURN_COMPLETED and event["turn"] in turns:
            _complete(turns[event["turn"]], event)
            if sub_agent:
                sub_agent.charge.add(event)

    told = ToldTurns([], list(turns.values()), list(sub_agents.values()))
    for line in lines:
        started = bisect_right(told.turns, line.seq, key=lambda turn: turn.seq)
        turn = turns.get(line.turn or 0) or (told.turns[started - 1] if started else None)
        (turn.lines if turn else told.opening).append(line)
    return told


def _begin(event: Json, sub_agent: SubAgent | None) -> ToldTurn:
    attempt, agent = event.get("attempt", 1), sub_agent.number if sub_agent else None
    turn = ToldTurn(event["turn"], event["seq"], event["at"], event["model"], agent, attempt)
    if attempt == 1:  # A later one has our words to the model, which its line tells of.
        turn.passages += _passages(event, "instructions", "prompt")
    return turn


def _complete(turn: ToldTurn, event: Json) -> None:
    turn.took, turn.served_model = time_between(turn.at, event["at"]), event["response_model"]
    turn.charge.add(event)
    turn.passages += _passages(event, "reasoning", "reply")


def _passages(event: Json, *names: str) -> Iterator[Passage]:
    for name in names:
        given = "\n\n".join(event.get(name, ())) if name == "instructions" else event.get(name, "")
        for part, text in enumerate(given) if isinstance(given, list) else [(None, given)]:
            if whole := text.strip():
                lines = 1 if name == "prompt" and _OPENING_TAG.match(whole) else _START_LINES
                start = "\n".join(whole[:_START_CHARS].split("\n")[:lines]).rstrip()
                yield Passage(event["seq"], name, part, start, len(text), start == whole)
