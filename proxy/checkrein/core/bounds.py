"""The sections of a policy that bound a run, as opposed to judging a call."""

from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from checkrein.core.sections import ANY_CASE, Count, Seconds, Section, ToolPattern, ToolPatterns

CharLimit = Annotated[Count, Field(ge=40)]


class RunLimits(Section):
    turns: Count | None = None
    """The most requests that a run may send to the provider."""
    tokens: Count | None = None
    """The most input and output tokens that a run may use, cached ones included."""


class Limits(Section):
    run: RunLimits = Field(default_factory=RunLimits)
    idle: Annotated[Seconds, Field(gt=0)] = 30 * 60
    """A run that sends no request for this long ends, and its name is free again. 30m unless set."""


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
