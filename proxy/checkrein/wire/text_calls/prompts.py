"""A prompt, and the signs that it instructs an agent and does not merely talk about one."""

import re
from collections.abc import Sequence
from functools import cached_property

from checkrein.wire.text_calls.declared import declared_in
from checkrein.wire.text_calls.markers import WIDE_COLON
from checkrein.wire.text_calls.recognition import is_waiting_stop
from checkrein.wire.text_calls.signs import offers_tools
from checkrein.wire.text_calls.syntax import TextTool

_SECOND_PERSON_OFFER = re.compile(
    r"(?i)\byou (?:\w++ )?(?:have|can|may|are given|are provided)\b[^.\n]{0,60}?\b(?:tool|function|action|command)s?\b"
    r"|\b(?:available|your) (?:tools|functions|actions)\b"
)
_ABOUT_AGENTS = re.compile(
    r"(?i)\b(?:tutor|teach\w*+|course|lesson|tutorial|explain|documentation|grade|grader|evaluat\w++|judge|review\w*+"
    r"|transcripts?|trajector\w++|summari[sz]e|translate)\b"
)
_AGENTS_AS_A_SUBJECT = re.compile(
    r"(?i)\b(?:agents|agent's|agent frameworks?|(?:of|by|on|about|whether|how|another) (?:\w++ ){0,2}agent"
    r"|transcripts?|trajector\w++|react|prompts?|(?:tool|function)[ -](?:call\w*+|use))\b"
)
_IS_AN_AGENT = re.compile(r"(?i)\byou(?: are|'re) (?:[\w,-]++ ){1,5}?agent\b")
_ABOUT_A_PROMPT = re.compile(
    r"(?i)\b(?:prompts?|templates?|react|langchain|llamaindex|smolagents|parser|my (?:\w++ )?agent|mean|wrong|why)\b"
)
_POINTS_BACK = re.compile(
    r"(?i)\b(?:(?:this|that|above|my) (?:\w++ )?(?:prompt|template|format)|the above mean)\b[^\n]*+\s*+\Z"
)
_HAS_TOOLS = r" (?:has|have|owns?|provides|offers|exposes) (?:\w++ ){0,3}(?:tools|functions|actions|commands)\b"
_A_PERSONS_TOOLS = re.compile(rf"(?i)\b(?:user|customer|player|student)s?{_HAS_TOOLS}")
_A_PRODUCTS_TOOLS = re.compile(rf"(?i)\b(?:sdk|library|package|module|api|it){_HAS_TOOLS}")
_UNFILLED = re.compile(r"\{\{?\s*(?:tools|tool_names|tool_desc|agent_scratchpad)\s*\}")


class AgentPrompt:
    def __init__(self, text: str, stops: Sequence[str], is_from_user: bool) -> None:
        self.text, self.is_from_user = text.replace(WIDE_COLON, ":"), is_from_user
        self.written = text
        self.stops = [each.replace(WIDE_COLON, ":") for each in stops]

    @cached_property
    def tools(self) -> dict[str, TextTool]:
        return declared_in(self.text)

    @cached_property
    def waits(self) -> bool:
        """A program, and not a person, stops the model at a marker of the format."""
        markers = (stop.strip().strip("</>:0123456789 ") for stop in self.stops if is_waiting_stop(stop))
        return any(each in self.text or each == "Observation" for each in markers)

    @cached_property
    def offers_tools(self) -> bool:
        return offers_tools(self.text)

    @cached_property
    def is_quoted(self) -> bool:
        """Somebody shows a format in order to ask about it or to teach it."""
        if self.waits:
            return False
        opening = self.text.lstrip()[:400].partition("\n")[0]
        if not self.is_from_user:
            is_about_others = self._is_about_agents(opening) or _A_PERSONS_TOOLS.search(self.text)
            return bool(is_about_others) and not _SECOND_PERSON_OFFER.search(self.text)
        is_addressed = re.match(r"(?i)\W*you\b", opening)
        asks = "?" in opening or _ABOUT_A_PROMPT.search(opening) or _ABOUT_AGENTS.search(opening)
        is_shown = opening.startswith(("```", '"', ">")) or re.match(
            r"(?i)(here|i|write|show|give|what|how)\b", opening
        )
        ends_by_asking = _POINTS_BACK.search(self.text[-200:]) and "?" in self.text[-200:]
        return bool(((asks or is_shown) and not is_addressed) or ends_by_asking or _UNFILLED.search(self.text[:3000]))

    def _is_about_agents(self, opening: str) -> bool:
        """An agent's own job may be to teach or to review too."""
        if not _ABOUT_AGENTS.search(opening):
            return False
        has_the_job = _IS_AN_AGENT.search(opening) or (self.offers_tools and self.tools)
        return not has_the_job or bool(_AGENTS_AS_A_SUBJECT.search(opening))

    @property
    def describes_a_product(self) -> bool:
        """Its functions may be there for the model to explain, so an example that calls one proves nothing."""
        return bool(_A_PRODUCTS_TOOLS.search(self.text)) and not _SECOND_PERSON_OFFER.search(self.text)

    @property
    def gives_tools(self) -> bool:
        """Whether an example of a call in it is meant to be followed."""
        if self.is_from_user:
            return self.waits or (self.offers_tools and bool(self.tools))
        return self.waits or self.offers_tools or bool(self.tools)
