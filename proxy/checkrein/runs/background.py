"""Turns that go on at the provider after their request has ended, and conversations that it keeps."""

from dataclasses import dataclass, field
from enum import StrEnum

from checkrein.core.conversation import Withheld
from checkrein.core.jsontext import Json


class Stage(StrEnum):
    OPEN = "open"  # The next fetch that finds the reply finished has it judged.
    HELD = "held"  # Its calls wait for a person, and each fetch asks the guard again.
    DECIDED = "decided"


@dataclass(slots=True)
class BackgroundTurn:
    run: str
    turn: int
    reply: str  # The reply's correlation id.
    request: Json  # What judging the reply needs of its request. It is dropped with the decision.
    due_at: float | None  # When its agent counts as gone, unless it fetches the reply again.
    stage: Stage = Stage.OPEN
    calls: str = ""  # A digest of the calls that were first judged. No later copy of the reply may have others.
    estimate: list[int] = field(default_factory=list)  # Input, output and micro-dollars, if it was charged unseen.
    refusal: Json = field(default_factory=dict)  # The error that every fetch gets in place of the reply, if any.


@dataclass(slots=True)
class Conversation:
    id: str  # Its correlation id.
    used_at: float
    unanswered: list[Withheld] = field(default_factory=list)  # The calls that its next turn has to answer.
    written: list[str] = field(default_factory=list)  # Digests of the calls that the agent itself has added to it.
