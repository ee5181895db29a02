"""What the `overrides` of a policy file may say."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, create_model, model_validator

from checkrein.core.calls import Effect
from checkrein.core.sections import Section
from checkrein.core.yamlfile import fold_key
from checkrein.policy.patterns.selection import KINDS_BY_KEY
from checkrein.policy.rule_schema import Fallback, Rule


class _ExceptedPatterns(Section):
    @classmethod
    def key_descriptions(cls) -> dict[str, str]:
        return Rule.key_descriptions()

    @property
    def lists(self) -> dict[str, list[str]]:
        return {key: getattr(self, key) for key in type(self).model_fields if key in self.model_fields_set}

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.lists and all(self.lists.values())):
            raise ValueError(f'"except" is empty. Give it patterns under any of: {", ".join(type(self).model_fields)}.')
        return self


def _fields_of(model: type[BaseModel], *names: str) -> dict[str, Any]:
    return {name: (model.model_fields[name].annotation, model.model_fields[name]) for name in names}


# Made from a rule's own fields, so that a new kind of pattern can be excepted as soon as it exists.
Except = create_model("Except", __base__=_ExceptedPatterns, **_fields_of(Rule, "tools", *KINDS_BY_KEY))


class Override(Section):
    rule: Annotated[str, Field(min_length=1)]
    """The id of a rule in an included file or pack."""
    excepted: Except | None = Field(default=None, alias="except")  # type: ignore[valid-type]
    """What the rule no longer applies to, written as in an allow rule."""
    effect: Fallback | None = None
    """allow switches the rule off. ask and deny take the place of its effect."""

    @property
    def exceptions(self) -> dict[str, list[str]]:
        patterns: _ExceptedPatterns | None = self.excepted
        return patterns.lists if patterns else {}

    def exception_as_rule(self, effect: Effect) -> Rule:
        return Rule.model_validate({"effect": effect, **self.exceptions})

    @model_validator(mode="before")
    @classmethod
    def _fold_except(cls, written: Any) -> Any:
        """A section folds the case of its fields' names, and no field can be named `except`."""
        if not isinstance(written, dict) or "except" in written:
            return written
        spelling = next((key for key in written if fold_key(key) == "except"), "except")
        return {"except" if key == spelling else key: value for key, value in written.items()}

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.exceptions or self.effect):
            raise ValueError('give the override "except" or "effect".')
        if self.exceptions and self.effect is Effect.ALLOW:
            raise ValueError('"effect: allow" switches the whole rule off. Give either that or "except".')
        return self
