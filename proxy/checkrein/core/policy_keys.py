"""The keys of a policy file that the layers below `policy` read too: budgets, loops, outputs and the like."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from checkrein.core.calls import ToolName
from checkrein.core.masking import compile_pattern
from checkrein.core.periods import Period
from checkrein.core.redaction import Redact, Redaction
from checkrein.core.sections import (
    ANY_CASE,
    ONE_OR_MANY,
    Count,
    Dollars,
    Seconds,
    Section,
    Share,
    ToolPattern,
    ToolPatterns,
    listed,
)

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


class PeriodBudget(Section):
    usd: Dollars | None = None
    """The most dollars. A model with no price is refused."""
    tokens: Count | None = None
    """The most input and output tokens, cached ones included."""
    turns: Count | None = None
    """The most requests that may be sent to the provider."""
    per: Annotated[Period, ANY_CASE] = Period.MONTH
    """The calendar day or month, in UTC. month unless set."""

    @property
    def amounts(self) -> dict[str, float]:
        written = {"usd": self.usd, "tokens": self.tokens, "turns": self.turns}
        return {unit: most for unit, most in written.items() if most is not None}


class TurnLimits(Section):
    output_tokens: Annotated[Count, Field(ge=16)] | None = None
    """A ceiling on the output that one request may ask for."""


class Limits(Section):
    turn: TurnLimits = Field(default_factory=TurnLimits)
    run: Budget = Field(default_factory=Budget)
    session: Budget = Field(default_factory=Budget)
    user: PeriodBudget = Field(default_factory=PeriodBudget)
    """For each end user that the agent names, within one team or else one key."""
    provider_errors: Annotated[Count, Field(ge=1)] | None = None
    """Stop a run after this many failures in a row of the kind that clients retry."""
    warn_at: Share | None = None
    """Tell the model once when this share of a budget is used, as in 80%."""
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


class OnTimeout(StrEnum):
    STOP = "stop"
    STEER = "steer"


class Approvals(Section):
    wait: Seconds = 4 * 60
    """How long a reply is held for a person before the turn ends with a notice. 4m unless set."""
    expires: Annotated[Seconds, Field(gt=0)] = 60 * 60
    """How long an approval can be decided and used. 1h unless set."""
    notice: bool = False
    """Whether a line of streamed text says what the agent is waiting for."""
    on_timeout: Annotated[OnTimeout, ANY_CASE] = OnTimeout.STOP
    """When nobody decides in time: stop ends the turn with a notice, and steer tells the model to carry on."""
    in_chat: bool = False
    """End the turn with the question, and let the user's next message decide. It trusts whatever can type there."""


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


def _expand_bare_cap(written: Any) -> Any:
    return written if isinstance(written, dict) else {"max_chars": written}


def _check_secret_pattern(expression: str) -> str:
    if compile_pattern(expression).search(""):
        raise ValueError("the pattern matches the empty text, so it would mask everything or nothing.")
    return expression


class Outputs(Section):
    max_chars: CharLimit | None = 30_000
    """The longest tool result that the model gets, marker included. null leaves results whole."""
    tools: dict[
        ToolPattern,
        Annotated[ToolOutput, BeforeValidator(_expand_bare_cap, json_schema_input_type=ToolOutput | int | None)],
    ] = Field(default_factory=dict)
    """Caps by tool name or glob."""
    redact: Redact = Redaction()
    """Mask secrets before the provider gets them: true for results, or a list such as [results, messages, cards]."""
    secrets: Annotated[
        list[Annotated[str, AfterValidator(_check_secret_pattern)]], BeforeValidator(listed), ONE_OR_MANY
    ] = Field(default_factory=list)
    """RE2 patterns for secrets of your own, besides the well-known shapes. Events and traces mask them too."""
    say_empty: bool = False
    """Tell the model that an empty result is empty."""
    say_failed: bool = False
    """Tell the model that a failed call failed."""
    fence: ToolPatterns = Field(default_factory=list)
    """Tools whose results are fenced as untrusted data."""
    fence_errors: bool = False
    """Fence the result of any call that failed."""

    def own_cap_for(self, tool: ToolName) -> int | None:
        """The cap that `tools` gives this tool, or None if only the general cap applies."""
        return self.cap_for(*tool) if tool.matches(self.tools) else None

    def cap_for(self, name: str, namespace: str = "") -> int | None:
        """An exact name wins, with its namespace before without, and then the tightest matching glob."""
        tool = ToolName(name, namespace)
        for spelling in reversed(tool.spellings):
            if spelling in self.tools:
                return self.tools[spelling].max_chars
        caps = [output.max_chars for pattern, output in self.tools.items() if tool.matches([pattern])]
        if not caps:
            return self.max_chars
        return min((cap for cap in caps if cap is not None), default=None)


class Steering(Section):
    retries: Annotated[Count, Field(le=10)] = 2
    """How often the model is asked again for one reply, after a denial or a rejected answer."""
    simulations: Annotated[Count, Field(ge=1, le=100)] = 20
    """How many rounds of simulated calls one reply may have."""


class ToolLists(Section):
    hide_denied: bool = False
    """Hide from the model the tools whose every call would be denied."""
    describe_caps: bool = False
    """Say in a tool's description that outputs.tools caps it."""


def _check_model_name(written: str) -> str:
    upstream, _, name = written.partition("/")
    if not (upstream and name and written.isprintable()) or " " in written:
        raise ValueError(f'"{written}" is not UPSTREAM/MODEL, as in openai/gpt-4o-mini.')
    return written


ModelName = Annotated[str, AfterValidator(_check_model_name)]


class Context(Section):
    clear_above: Annotated[Count, Field(ge=1)] | None = None
    """Past this many input tokens, results that the model has used are replaced by a line each."""
    summarize_above: Annotated[Count, Field(ge=1)] | None = None
    """Past this many input tokens, the oldest turns are replaced by a summary."""
    summary_model: ModelName | None = None
    """The model that writes summaries, as UPSTREAM/MODEL. The agent's own unless set."""
    summary_timeout: Annotated[Seconds, Field(gt=0)] = 60
    """How long a request waits for its summary before it goes on without one. 60s unless set."""
    keep_turns: Annotated[Count, Field(ge=1)] = 5
    """This many recent turns are neither cleared nor summarised."""
    keep_tools: ToolPatterns = Field(default_factory=list)
    """Tools whose results always stay."""
    step: Share = 0.35
    """Nothing is cleared or summarised until that would replace this share of the input."""
