"""The sections of a policy that bound a run, as opposed to judging a call."""

from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from checkrein.core.sections import ANY_CASE, Count, Dollars, Seconds, Section, ToolPattern, ToolPatterns

CharLimit = Annotated[Count, Field(ge=40)]


class Budget(Section):
    turns: Count | None = None
    """The most requests that may be sent to the provider."""
    tool_calls: Count | None = None
    """The most calls that may be released."""
    per_tool: dict[ToolPattern, Count] = Field(default_factory=dict)
    """The same, by tool name or glob. The tools that match one glob share its number."""
    tokens: Count | None = None
    """The most input and output tokens, cached ones included."""
    usd: Dollars | None = None
    """The most dollars. A model with no price is refused."""
    time: Seconds | None = None
    """The longest time, not counting waits for a person."""


class TurnLimits(Section):
    output_tokens: Annotated[Count, Field(ge=16)] | None = None
    """A ceiling on the output that one request may ask for."""


class Limits(Section):
    turn: TurnLimits = Field(default_factory=TurnLimits)
    run: Budget = Field(default_factory=Budget)
    session: Budget = Field(default_factory=Budget)
    provider_errors: Annotated[Count, Field(ge=1)] | None = None
    """Stop a run after this many failures in a row of the kind that clients retry."""
    idle: Annotated[Seconds, Field(gt=0)] = 30 * 60
    """A run that sends no request for this long ends, and its name is free again. 30m unless set."""


class Price(Section):
    """Dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    """The price of input unless set."""
    cache_write: Dollars | None = None
    """The price of input unless set."""


class Approvals(Section):
    wait: Seconds = 4 * 60
    """How long a reply is held for a person before the turn ends with a notice. 4m unless set."""
    expires: Annotated[Seconds, Field(gt=0)] = 60 * 60
    """How long an approval can be decided and used. 1h unless set."""
    notice: bool = False
    """Whether a line of streamed text says what the agent is waiting for."""


class Match(StrEnum):
    CYCLE = "cycle"
    CALL = "call"


class Repeats(Section):
    match: Annotated[Match, ANY_CASE] = Match.CYCLE
    """cycle: the same calls with the same results, back to back. call: the same call again, whatever came of it."""
    warn: Annotated[Count, Field(ge=2)] | None = 3
    """Warn the model at this many. null never warns."""
    stop: Annotated[Count, Field(ge=2)] | None = 5
    """Stop the run at this many. null never stops."""
    failures: Annotated[Count, Field(ge=1)] | None = 8
    """Stop the run when one tool has failed or timed out this many times running."""
    calls: Annotated[Count, Field(ge=2)] | None = 100
    """Stop the run at this many identical calls, whatever their results."""
    ignore: ToolPatterns = Field(default=["poll_*"])
    """Tools that may repeat, besides the known agents' own wait tools."""


class ToolOutput(Section):
    max_chars: CharLimit | None
    """The cap for this tool. null leaves its results whole."""


def _cap_alone(written: Any) -> Any:
    return written if isinstance(written, dict) else {"max_chars": written}


class Outputs(Section):
    max_chars: CharLimit | None = 30_000
    """The longest tool result that the model gets, marker included. null leaves results whole."""
    tools: dict[
        ToolPattern,
        Annotated[ToolOutput, BeforeValidator(_cap_alone, json_schema_input_type=ToolOutput | int | None)],
    ] = Field(default_factory=dict)
    """Caps by tool name or glob."""

    def cap_for(self, tool: str) -> int | None:
        """An exact name wins, then the tightest matching glob."""
        if tool in self.tools:
            return self.tools[tool].max_chars
        caps = [output.max_chars for pattern, output in self.tools.items() if fnmatchcase(tool, pattern)]
        if not caps:
            return self.max_chars
        return min((cap for cap in caps if cap is not None), default=None)
