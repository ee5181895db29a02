"""The keys of a rule on calls and of a rule on requests."""

from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from checkrein.core import jsontext
from checkrein.core.calls import Effect
from checkrein.core.sections import (
    ANY_CASE,
    Section,
    ToolPatterns,
)
from checkrein.policy.conditions import CallCondition, RequestCondition
from checkrein.policy.memory.schema import Grounded
from checkrein.policy.patterns.selection import KINDS_BY_KEY
from checkrein.policy.patterns.written import CommandList, HostList, PathList, SqlList, ToolList


class Mode(StrEnum):
    ENFORCE = "enforce"
    REPORT = "report"


class AnyRule(Section, arbitrary_types_allowed=True):
    id: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    """Names the rule in notices, logs, traces and metrics."""
    reason: str | None = None
    """Shown to the agent when this rule stands in its way."""
    mode: Annotated[Mode, ANY_CASE] | None = None
    """report records what this rule would have done and changes nothing."""


class Once(StrEnum):
    SESSION = "session"
    RUN = "run"


def _parse_once(written: Any) -> Any:
    word = str(written).strip().lower()
    return {"true": Once.SESSION, "yes": Once.SESSION, "false": None, "no": None}.get(word, word)


def _as_result(written: Any) -> str:
    if written is None or isinstance(written, bool) or not str(written).strip():
        raise ValueError('"simulate" takes the result that the model is to get, as text or as YAML data.')
    return jsontext.dumps_unless_text(written)


Fallback = Annotated[Literal[Effect.ALLOW, Effect.ASK, Effect.DENY], ANY_CASE]
Labels = Annotated[ToolPatterns, Field(min_length=1)]


class Rule(AnyRule):
    effect: Annotated[Effect, ANY_CASE] | None = None
    """The strictest matching rule wins, in any order. ask holds the call for a person."""
    tools: ToolList = Field(default=["*"])
    """Globs over the tool's name as the model wrote it, or permissions such as Bash(git diff:*) and Read(./.env)."""
    commands: CommandList = Field(default_factory=list)
    """Commands, such as: git push --force. One that starts with ! is an exception, here and in the next six."""
    reads: PathList = Field(default_factory=list)
    """Paths that are read. * stays in one folder, ** crosses them, and a relative path is in the workspace."""
    writes: PathList = Field(default_factory=list)
    """Paths that are written or deleted."""
    deletes: PathList = Field(default_factory=list)
    """Paths that are deleted."""
    hosts: HostList = Field(default_factory=list)
    """Hosts that are contacted."""
    uploads: HostList = Field(default_factory=list)
    """Hosts that are sent a file or a command's output."""
    sql: SqlList = Field(default_factory=list)
    """Kinds of SQL statement: read, write, unbounded_write, schema, drop and grant."""
    when: CallCondition = None
    """A CEL condition over tool, args and run that must hold."""
    unless: CallCondition = None
    """A CEL condition that must not hold."""
    labelled: Labels = Field(default_factory=list)
    """The rule applies only in a session that has one of these labels."""
    only_with: Literal["approvals.in_chat"] | None = None
    """The rule applies only while this setting is on."""
    label: Labels = Field(default_factory=list)
    """Labels that a matching call gives its session."""
    requires: Labels = Field(default_factory=list)
    """Tools that must have succeeded earlier in the session."""
    once: Annotated[Once | None, BeforeValidator(_parse_once, json_schema_input_type=Once | bool)] = None
    """true refuses a second identical call in the session, and run does so in the run."""
    valid_args: bool = False
    """The arguments must fit the schema that the agent declared for the tool."""
    grounded: Grounded | None = None
    """These arguments must have appeared, whole, in what the user wrote or in a named tool's result."""
    unless_saved: bool = False
    """The rule does not apply to a git command that only discards edits which this call's snapshot holds."""

    simulate: Annotated[str | None, BeforeValidator(_as_result), WithJsonSchema({})] = None
    """In place of an effect: the call never reaches the agent, and the model gets this as its result."""

    @property
    def patterns(self) -> dict[str, list[str]]:
        return {key: getattr(self, key) for key in KINDS_BY_KEY if key in self.model_fields_set}

    @property
    def has_demands(self) -> bool:
        return bool(self.requires or self.once or self.valid_args or self.grounded)

    @model_validator(mode="after")
    def _has_an_effect_and_a_scope(self) -> Self:
        if self.simulate and (self.effect in (Effect.DENY, Effect.ASK) or self.has_demands):
            raise ValueError(
                "a rule that simulates takes no other effect, "
                'and none of "requires", "once", "valid_args" and "grounded".'
            )
        if self.effect is Effect.SIMULATE and not self.simulate:
            raise ValueError('give the result that the model is to get as "simulate".')
        if not (self.effect or self.simulate or self.label or self.has_demands):
            raise ValueError('"effect" is missing.')
        narrowed = (
            self.patterns
            or self.valid_args
            or self.grounded
            or self.model_fields_set & {"tools", "when", "unless", "labelled"}
        )
        if not (self.tools and narrowed):
            raise ValueError('the rule does not say what it covers. Give it "tools", or tools: ["*"] for all.')
        return self


class Temperature(Section):
    min: Annotated[float, Field(ge=0)] = 0
    max: Annotated[float, Field(ge=0)] = 2

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min > self.max:
            raise ValueError('"min" is above "max".')
        return self


class RequestRule(AnyRule):
    effect: Annotated[Literal["deny"], ANY_CASE] | None = None
    """deny refuses the request before the model is called."""
    temperature: Temperature | None = None
    """In place of an effect: bounds for the temperature that a request asks for."""
    models: ToolPatterns = Field(default=["*"])
    """Globs over the model's name."""
    hosted_tools: ToolPatterns = Field(default_factory=list)
    """Match only a request that offers one of these tools, which the provider runs itself."""
    when: RequestCondition = None
    """A CEL condition over model, message and run that must hold."""
    unless: RequestCondition = None
    """A CEL condition that must not hold."""

    @property
    def reads_message(self) -> bool:
        return any(condition and condition.reads_message for condition in (self.when, self.unless))

    @model_validator(mode="after")
    def _has_one_effect_and_a_scope(self) -> Self:
        if (self.effect is None) == (self.temperature is None):
            raise ValueError('give the rule either "effect: deny" or "temperature".')
        narrowed = self.hosted_tools or self.model_fields_set & {"models", "when", "unless"}
        if not self.models or (self.effect and not narrowed):
            raise ValueError('the rule does not say what it covers. Give it "models", "hosted_tools" or "when".')
        return self
