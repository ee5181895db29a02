"""What the guard is asked to decide on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from checkrein.core.calls import Call
from checkrein.core.conversation import Caller
from checkrein.core.jsontext import Json
from checkrein.guard.side_requests import AgentKey
from checkrein.guard.usage import TurnUsage
from checkrein.runs.approvals import Hold
from checkrein.runs.model import RunIdentity
from checkrein.runs.turns import Turn


@dataclass(frozen=True)
class Retries:
    """Whether the model can be asked again, and how often it already has been for this reply."""

    possible: bool = False
    after_denials: int = 0
    after_simulations: int = 0
    after_questions: int = 0  # Ones that nobody answered.


@dataclass(frozen=True)
class Proposal:
    run: RunIdentity
    turn: Turn
    calls: Sequence[Call]
    # Other readings of the same calls, which some client would run. They are judged, but are no calls of their own.
    alternative_readings: Sequence[Call] = ()
    answer: str | None = None  # Text that the agent would take for the final answer.
    schemas: Callable[[], Json] = dict  # Of the declared tools' arguments, by tool. Few policies ask for them.
    uses_stored_schemas: bool = False  # The tools were declared earlier in the session, and not again.
    usage: TurnUsage = field(default_factory=TurnUsage)  # Conditions see it before the run is charged for it.
    retries: Retries = Retries()
    can_wait: bool = True
    can_ask_in_chat: bool = False  # A person may read what the agent gets, and reply to it.
    caller: Caller = field(default_factory=Caller)
    agent_key: AgentKey = field(default_factory=AgentKey)  # For a judge at the agent's own upstream.
    hold: Hold | None = None  # Set when a proposal that waits for a person is decided again.

    @property
    def readings(self) -> list[Call]:
        return [*self.calls, *self.alternative_readings]
