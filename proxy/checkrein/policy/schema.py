"""What one policy file may say. The JSON Schema for editors is made from these models."""

from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from checkrein.core.bounds import Approvals, Limits, Outputs, Price, Repeats
from checkrein.core.calls import Effect
from checkrein.core.events import Record
from checkrein.core.sections import ANY_CASE, ONE_OR_MANY, Seconds, Section, ToolPattern, ToolPatterns, listed
from checkrein.policy.answers import AnswerSchema
from checkrein.policy.conditions import OVER_A_CALL, OVER_A_REQUEST, OVER_AN_ANSWER, Condition


class Mode(StrEnum):
    ENFORCE = "enforce"
    REPORT = "report"


class OnDeny(StrEnum):
    STOP = "stop"
    ERROR = "error"


def _known_version(version: int) -> int:
    if version != 1:
        raise ValueError(f"version {version} is not known to this release, which reads version 1.")
    return version


class FinalTurn(StrEnum):
    NORMAL = "normal"
    ANSWER = "answer"


def _compiler(variables: tuple[str, ...]) -> BeforeValidator:
    def compile_condition(written: Any) -> Condition:
        # An empty `when:` is an error rather than no condition, which would widen the rule.
        if not isinstance(written, str | bool):
            raise ValueError("a condition is one CEL expression, such as: args.amount > 100")
        return Condition(written if isinstance(written, str) else str(written).lower(), variables)

    return BeforeValidator(compile_condition)


_AS_TEXT = WithJsonSchema({"type": "string"})
CallCondition = Annotated[Condition | None, _compiler(OVER_A_CALL), _AS_TEXT]
RequestCondition = Annotated[Condition | None, _compiler(OVER_A_REQUEST), _AS_TEXT]
AnswerCondition = Annotated[Condition | None, _compiler(OVER_AN_ANSWER), _AS_TEXT]


class AnyRule(Section, arbitrary_types_allowed=True):
    id: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    """Names the rule in notices, logs, traces and metrics."""
    reason: str | None = None
    """Shown to the agent when this rule stands in its way."""
    mode: Annotated[Mode, ANY_CASE] | None = None
    """report records what this rule would have done and changes nothing."""


class Rule(AnyRule):
    effect: Annotated[Effect, ANY_CASE]
    """The strictest matching rule wins, in any order. ask holds the call for a person."""
    tools: ToolPatterns = Field(default=["*"])
    """Globs over the tool's name as the model wrote it."""
    when: CallCondition = None
    """A CEL condition over tool, args and run that must hold."""
    unless: CallCondition = None
    """A CEL condition that must not hold."""

    @model_validator(mode="after")
    def _matches_something(self) -> Self:
        if not self.tools or not self.model_fields_set & {"tools", "when", "unless"}:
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
    def _does_one_thing(self) -> Self:
        if (self.effect is None) == (self.temperature is None):
            raise ValueError('give the rule either "effect: deny" or "temperature".')
        narrowed = self.hosted_tools or self.model_fields_set & {"models", "when", "unless"}
        if not self.models or (self.effect and not narrowed):
            raise ValueError('the rule does not say what it covers. Give it "models", "hosted_tools" or "when".')
        return self


class Answer(Section, arbitrary_types_allowed=True):
    json_schema: Annotated[AnswerSchema | None, BeforeValidator(AnswerSchema), WithJsonSchema({"type": "object"})] = (
        None
    )
    """A JSON Schema that the final answer must fit."""
    accept: AnswerCondition = None
    """A CEL condition over answer, json and run that the final answer must meet."""


class PolicyFile(Section, title="checkrein policy"):
    version: Annotated[int, AfterValidator(_known_version)] | None = None
    """Always 1."""
    include: Annotated[list[str], BeforeValidator(listed), ONE_OR_MANY] = Field(default_factory=list)
    """Packs (pack:NAME) and files, relative to this one. Rules add up, and this file's settings win."""
    default: Annotated[Effect, ANY_CASE] | None = None
    """The verdict on a call that no rule covers. Required here or in an include."""
    mode: Annotated[Mode, ANY_CASE] | None = None
    """report records what would have happened and changes nothing."""
    on_deny: Annotated[OnDeny, ANY_CASE] = OnDeny.STOP
    """stop ends the turn with a notice in plain text. error ends it with the provider's kind of error."""
    record: Annotated[Record, ANY_CASE] = Record.CALLS
    """calls stores arguments, full also prompts, replies and results, none only names and digests."""
    rules: Annotated[list[Rule], BeforeValidator(listed)] = Field(default_factory=list)
    limits: Limits = Field(default_factory=Limits)
    repeats: Repeats = Field(default_factory=Repeats)
    outputs: Outputs = Field(default_factory=Outputs)
    approvals: Approvals = Field(default_factory=Approvals)
    requests: Annotated[list[RequestRule], BeforeValidator(listed)] = Field(default_factory=list)
    """Rules for a request, before the model is called."""
    answer: Answer = Field(default_factory=Answer)
    """Checks on the final answer, whose text is held while any is set."""
    final_turn: Annotated[FinalTurn, ANY_CASE] = FinalTurn.NORMAL
    """answer sends the last permitted turn with tools turned off."""
    tool_timeout: Annotated[Seconds, Field(gt=0)] | None = None
    """A released call with no result after this long is recorded as timed out."""
    prices: dict[ToolPattern, Price] = Field(default_factory=dict)
    """Prices by model name or glob, in place of litellm's."""


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **PolicyFile.model_json_schema()}
