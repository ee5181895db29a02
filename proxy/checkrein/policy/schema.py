"""What one policy file may say. The JSON Schema for editors is made from these models."""

from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from checkrein.core.bounds import Limits, Outputs, Repeats
from checkrein.core.calls import Effect
from checkrein.core.events import Record
from checkrein.core.sections import ANY_CASE, ONE_OR_MANY, Section, ToolPatterns, listed
from checkrein.policy.conditions import Condition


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


def _compile(written: Any) -> Condition:
    if not isinstance(written, str | bool):
        raise ValueError("a condition is one CEL expression, such as: args.amount > 100")
    return Condition(written if isinstance(written, str) else str(written).lower())


# An empty `when:` is an error rather than no condition, which would widen the rule.
WrittenCondition = Annotated[Condition | None, BeforeValidator(_compile), WithJsonSchema({"type": "string"})]


class Rule(Section, arbitrary_types_allowed=True):
    id: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    """Names the rule in notices, logs, traces and metrics."""
    effect: Annotated[Effect, ANY_CASE]
    """The strictest matching rule wins, in any order."""
    tools: ToolPatterns = Field(default=["*"])
    """Globs over the tool's name as the model wrote it."""
    when: WrittenCondition = None
    """A CEL condition over tool, args and run that must hold."""
    unless: WrittenCondition = None
    """A CEL condition that must not hold."""
    reason: str | None = None
    """Shown to the agent when this rule denies a call."""
    mode: Annotated[Mode, ANY_CASE] | None = None
    """report records what this rule would have done and changes nothing."""

    @model_validator(mode="after")
    def _matches_something(self) -> Self:
        if not self.tools or not self.model_fields_set & {"tools", "when", "unless"}:
            raise ValueError('the rule does not say what it covers. Give it "tools", or tools: ["*"] for all.')
        return self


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


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **PolicyFile.model_json_schema()}
