"""The keys of `facts`, and of a rule's `grounded`."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from checkrein.core.sections import ONE_OR_MANY, Section, ToolPatterns, listed
from checkrein.policy.conditions import ArgumentsExpression, ResultExpression

USER, SYSTEM = "user", "system"

# With the length in the pattern, pydantic would build a hundred copies of Unicode's letters, and take megabytes.
FactName = Annotated[str, Field(pattern=r"^[\w.-]+$", max_length=100)]


class Fact(Section, arbitrary_types_allowed=True):
    tools: Annotated[ToolPatterns, Field(min_length=1)]
    """The tools whose calls set it or add to it."""
    key: ResultExpression = None
    """A CEL expression that says which entry is meant, such as args.order_id. Without it there is one entry."""
    value: ResultExpression = None
    """A CEL expression over args and result, which is kept when a call succeeds."""
    add: ArgumentsExpression = None
    """In place of a value: an amount to add when a call is released. It is taken back if the call fails."""
    show: bool = False
    """Put it before the model once old results have been cleared or summarised."""

    @model_validator(mode="after")
    def _is_a_value_or_a_sum(self) -> Self:
        if (self.value is None) == (self.add is None):
            raise ValueError('give the fact either "value" or "add".')
        if self.add and self.key and "result" in self.key.source.replace("args.result", ""):
            raise ValueError('the key of a sum cannot use "result", since a call is counted before it has one.')
        return self


def _argument_path(written: Any) -> Any:
    return written.strip().removeprefix("args.") if isinstance(written, str) else written


ArgumentPath = Annotated[str, BeforeValidator(_argument_path), Field(pattern=r"^[^\s,.\[\]*]+(\.[^\s,.\[\]*]+)*$")]


class Grounded(Section):
    args: Annotated[list[ArgumentPath], BeforeValidator(listed), ONE_OR_MANY, Field(min_length=1)]
    """Arguments by name. payments.id is the id in each of the payments."""
    origins: Annotated[ToolPatterns, Field(min_length=1, alias="in")]
    """Where each value must have appeared: user, system, or globs over the tools whose results count."""

    @property
    def tools(self) -> list[str]:
        return [each for each in self.origins if each.lower() not in (USER, SYSTEM)]

    def trusts(self, speaker: str) -> bool:
        return speaker in map(str.lower, self.origins)
