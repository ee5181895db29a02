"""What the `tests` of a policy file may say."""

import json
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from checkrein.core.calls import Call, Effect
from checkrein.core.sections import ANY_CASE, Count, Dollars, Section


def _as_result(written: Any) -> str:
    if not isinstance(written, str):
        return json.dumps(written, default=str)
    word = written.strip().lower()
    return word if word in ("ok", "error") else written


class RunSoFar(Section):
    id: str = ""
    name: str = ""
    session: str = ""
    turns: Count = 0
    tool_calls: Count = 0
    tokens: Count = 0
    usd: Dollars = 0
    user: str = ""
    key: str = ""
    team: str = ""


class Step(Section):
    tool: str | None = None
    args: dict[str, Any] = Field(default_factory=dict)
    command: str | None = None
    """Short for a call to the tool bash."""
    run: RunSoFar = Field(default_factory=RunSoFar)
    """What conditions see as run."""
    args_schema: dict[str, Any] | None = None
    """The schema that the agent declared, for valid_args."""
    expect: Annotated[Effect, ANY_CASE] | None = None
    rule: str | None = None
    """A rule that must be behind the verdict."""
    user: str = ""
    """What the user wrote before this call, for grounded."""
    system: str = ""
    """The system prompt, for grounded."""
    result: Annotated[str, BeforeValidator(_as_result), WithJsonSchema({})] = "ok"
    """How the call turns out, for the steps after it: ok, error, or what it returns, as text or as YAML data."""
    checks: dict[str, bool] = Field(default_factory=dict)
    """What each check answers in this step, by its id: yes or no. One that is not named answers no."""

    @property
    def has_a_call(self) -> bool:
        return bool(self.tool or self.command)

    @property
    def call(self) -> Call:
        return Call("", self.tool or "bash", self.args | ({"command": self.command} if self.command else {}))

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.has_a_call or self.checks):
            raise ValueError('give it "tool" or "command".')
        return self


class Test(Step):
    id: str | None = None
    """Names the test when it fails."""
    steps: list[Step] = Field(default_factory=list)
    """In place of one call: several, one after the other in one run."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.steps) == bool(self.model_fields_set - {"id", "steps"}) or not (
            self.steps or self.has_a_call or self.checks
        ):
            raise ValueError('give a test either "tool" or "command", or else "steps".')
        if not any(step.expect for step in self.steps or [self]):
            raise ValueError('"expect" is missing.')
        return self
