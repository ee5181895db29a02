"""The keys of a check by a model or a classifier."""

from enum import StrEnum
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from checkrein.core.calls import Effect
from checkrein.core.policy_keys import ModelName
from checkrein.core.sections import ANY_CASE, Count, Seconds
from checkrein.policy.rule_schema import AnyRule, Labels


class Of(StrEnum):
    """The kinds of text that a check can be of."""

    MESSAGE = "message"
    RESULT = "result"
    CALL = "call"
    ANSWER = "answer"


def _url(written: str) -> str:
    """No message quotes it, since its query may hold a key."""
    try:
        parts = urlsplit(written)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not (is_valid and written.isprintable()) or " " in written:
        raise ValueError("this is not a URL that starts with http:// or https://.")
    if parts.username or parts.password:
        raise ValueError("the URL has a password in it, which is not supported.")
    return written


class Check(AnyRule):
    of: Annotated[Of, ANY_CASE]
    """What is checked: a user's message, a tool's result, a call's arguments, or the final answer."""
    tools: Labels = Field(default=["*"])
    """For a result or a call: globs over the tool's name."""
    question: Annotated[str, Field(min_length=1)] | None = None
    """A yes-or-no question about the text. Yes fires the check."""
    model: ModelName | None = None
    """The model that is asked, as UPSTREAM/MODEL."""
    url: Annotated[str, AfterValidator(_url)] | None = None
    """In place of a question: a classifier that is posted the text and answers {"flagged": true} or false."""
    effect: Annotated[Literal[Effect.DENY, Effect.ASK], ANY_CASE] | None = None
    """What follows when the check fires. ask waits for a person."""
    label: Labels = Field(default_factory=list)
    """Labels that the session gets when the check fires."""
    timeout: Annotated[Seconds, Field(gt=0)] = 10
    """With no answer in this time, the check fires. 10s unless set."""
    max_chars: Annotated[Count, Field(ge=1000)] = 16_000
    """A longer text is put to the model in pieces of this size."""

    @model_validator(mode="after")
    def _has_one_judge_and_an_outcome(self) -> Self:
        if self.url and (self.question or self.model):
            raise ValueError('give the check either "url", or "question" and "model", but not both.')
        if not (self.url or (self.question and self.model)):
            raise ValueError('give the check "question" and "model", or else "url".')
        if not (self.effect or self.label):
            raise ValueError('give the check "effect: deny", "effect: ask" or "label".')
        if "tools" in self.model_fields_set and self.of not in (Of.RESULT, Of.CALL):
            raise ValueError(f'"tools" is for a check of a result or a call, and this one is "of: {self.of}".')
        if "max_chars" in self.model_fields_set and self.url:
            raise ValueError('"max_chars" is for a question. A URL gets the whole text.')
        return self
