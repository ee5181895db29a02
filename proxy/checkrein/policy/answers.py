"""The `answer` key of a policy, and why a final answer fails it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

from checkrein.core import jsontext
from checkrein.core.sections import Section
from checkrein.core.text import printable
from checkrein.core.text_formats import COMPUTED
from checkrein.policy.conditions import AnswerCondition, Scope
from checkrein.policy.json_schemas import Schema, UncheckableError


class Answer(Section, arbitrary_types_allowed=True):
    json_schema: Annotated[Schema | None, BeforeValidator(Schema), WithJsonSchema({"type": "object"})] = None
    """A JSON Schema that the final answer must fit."""
    accept: AnswerCondition = None
    """A CEL condition over answer, json and run that the final answer must meet."""
    repair: bool | None = None
    """Whether an answer that fails is sent back to the model. Unless set, it is under on_deny: steer."""

    @property
    def is_checked(self) -> bool:
        return bool(self.json_schema or self.accept)

    def demand(self, key: str) -> str:
        """What the check under this key asks for, in words for the model."""
        if key == "answer.json_schema" and self.json_schema:
            return f"It must be JSON alone, and fit this schema: {printable(self.json_schema.source, 4000)}"
        return f"It must meet this CEL condition: {self.accept and self.accept.source}"

    def fault_in(self, text: str, scope_for: Callable[[str | None], Scope]) -> tuple[str, str] | None:
        """The key of the check that the answer fails, and how."""
        known = None if COMPUTED.search(text) else text  # Code works it out, after the reply has been released.
        if self.json_schema and (fault := _schema_fault(self.json_schema, known)):
            return "answer.json_schema", fault
        if self.accept and not (met := self.accept.evaluate(scope_for(known))):
            return "answer.accept", "the condition " + ("could not be evaluated" if met is None else "is not met")
        return None


def answer_variables(text: str | None, called: list[str], succeeded: list[str]) -> dict[str, Any]:
    """With no text, a condition that needs it cannot be evaluated."""
    variables: dict[str, Any] = {"run.called": called, "run.succeeded": succeeded}
    if text is not None:
        variables["answer"] = text
        with suppress(ValueError):
            variables["json"] = jsontext.loads_strictly(text)
    return variables


def _schema_fault(schema: Schema, text: str | None) -> str:
    if text is None:
        return "code computes it, so it cannot be checked; write it out in full"
    try:
        parsed = jsontext.loads_strictly(text)
    except ValueError:
        return "it is not JSON"
    try:
        return schema.fault_in(parsed)
    except UncheckableError as error:
        return str(error)
