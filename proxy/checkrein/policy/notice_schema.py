"""The keys of `notices`: what an agent's user reads in place of checkrein's own words."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from checkrein.core.sections import Section


def _plain_text(written: Any) -> Any:
    if not isinstance(written, str) or not written.strip():
        raise ValueError('give the text that the user is to read, as in "Sorry, I can\'t do that."')
    if any(character < " " and character not in "\n\t" for character in written):
        raise ValueError("the text holds a control character.")
    return written


Wording = Annotated[str, Field(max_length=1000), BeforeValidator(_plain_text)]


class NoticeWordings(Section, title="Notices"):
    denied: Wording = ""
    """In place of a call that is denied or rejected. It also stands in for unapproved and refused."""
    unapproved: Wording = ""
    """In place of a call or a request that nobody has approved in time."""
    refused: Wording = ""
    """The error for a request or a final answer that a rule or a check refuses."""
    stopped: Wording = ""
    """The error for a run that a limit, a loop or an operator has stopped."""

    @property
    def for_unapproved(self) -> str:
        return self.unapproved or self.denied

    @property
    def for_refused(self) -> str:
        return self.refused or self.denied
