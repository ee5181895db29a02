"""How one request's agent writes and reads calls."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from checkrein.core.calls import Call
from checkrein.core.text import digest
from checkrein.core.text_formats import ANSWER, Family, TextFormat
from checkrein.wire.text_calls.answers import AnswerWriter
from checkrein.wire.text_calls.declared import DeclaredTool
from checkrein.wire.text_calls.lines import Lines
from checkrein.wire.text_calls.markers import Openings, Watcher
from checkrein.wire.text_calls.syntax import TOO_MUCH, Syntax, TooMuchError, text_call
from checkrein.wire.text_calls.transcripts import Span, Step, result_span

_SYNTAXES: dict[Family, type[Syntax]] = {Family.LINES: Lines}


class Reading(NamedTuple):
    calls: list[Call]  # Their ids are empty.
    alternative_readings: list[Call]
    answer: str | None  # The text of a final answer. None if the agent will go on.
    acts: bool  # The agent will run something and send a result, even if that is only code that calls no tool.
    keys: tuple[str, ...]  # The first key of this reply, as a later request quotes it, is one of these.


class TextProtocol:
    """It has no state, and is shared by the requests that have the same prompt."""

    def __init__(self, formats: Sequence[TextFormat], tools: Mapping[str, DeclaredTool], stops: Sequence[str]) -> None:
        self._format, self._stops = formats[0], stops
        self.name = self._format.name
        self.tools = tools
        self.final_tools = frozenset(name for each in formats for name in each.final_tools)
        self._syntaxes = [_SYNTAXES[each.family](each, tools) for each in formats]
        self._result_markers = [marker for each in formats for marker in each.result]

    def watcher(self) -> Watcher:
        return Watcher(self._openings, any(each.format.bare for each in self._syntaxes))

    def read(self, text: str) -> Reading:
        try:
            found = sorted((each for syntax in self._syntaxes for each in syntax.find(text)), key=lambda each: each[0])
        except TooMuchError:
            return Reading([text_call("unreadable", {}, TOO_MUCH)], [], None, True, (digest(text),))
        calls = [call for each in found for call in each.calls]
        others = [call for each in found for call in each.alternatives]
        keys = tuple(dict.fromkeys(each.digest for each in (*calls, *others))) or (digest(text.strip()),)
        before = self._format.answer.partition(ANSWER)[0].rpartition("\n")[2].strip()
        answer = None if calls else text.rpartition(before)[2].strip() if before else text
        return Reading(calls[:1], [*calls[1:], *others], answer, bool(calls), keys)

    def notice(self, sent: str, text: str) -> str:
        """What to send after `sent`, which a watcher set free, so that the agent ends with `text` as its answer."""
        written = self._answer_writer.write(text)
        return f"\n\n{written}" if sent else written

    def result_in(self, message: str, after: str) -> Span | None:
        """The result in a user's message, given the reply before it. None if a person wrote the message."""
        return result_span(message, self._result_markers)

    def steps_in(self, message: str) -> list[Step]:
        """The replies and results that a client has gathered in one message, of the user or of the assistant."""
        return []

    def write_result(self, call: Call, text: str) -> str:
        """A user's message that gives the model `text` as the result of the call."""
        return f"{self._result_markers[0]} {text}" if self._result_markers else text

    def read_quoted(self, text: str) -> Reading:
        """A reply as a later request quotes it, without what the client has added."""
        return self.read(text)

    @cached_property
    def _openings(self) -> Openings:
        return Openings.of(marker for each in self._syntaxes for marker in each.openings())

    @cached_property
    def _answer_writer(self) -> AnswerWriter:
        final_tool = next((self.tools[name] for name in self._format.final_tools if name in self.tools), None)
        others = [*self._stops, *(each.format.closing for each in self._syntaxes)]
        return AnswerWriter(self._format.answer, self._openings.whole.pattern, others, final_tool)
