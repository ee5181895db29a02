"""How one request's agent writes and reads calls."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

from checkrein.core import jsontext
from checkrein.core.calls import Call
from checkrein.core.text import digest
from checkrein.core.text_formats import ANSWER, CODE_KINDS, SHELL_TOOL, Family, TextFormat
from checkrein.wire.text_calls import lenient_json
from checkrein.wire.text_calls.answers import AnswerWriter
from checkrein.wire.text_calls.bounds import TOO_MUCH, TooMuchError, WorkLeft, limited
from checkrein.wire.text_calls.elements import typed
from checkrein.wire.text_calls.markers import Openings, Watcher
from checkrein.wire.text_calls.syntax import Found, TextTool, text_call
from checkrein.wire.text_calls.transcripts import QuotedStep, ResultMarkers, Span

_NAMING_FAMILIES = (Family.LINES, Family.JSON, Family.TAGS)
_ADDED_CALLS = "Calling tools:"  # smolagents repeats a reply's calls after this.
_NEW_TASK = "\nNew task:"  # It puts this between the output of a final answer and the person's next message.
_CLOSE_ENOUGH = 0.85  # CrewAI runs the tool whose name is at least this similar.
_RENAMED = {"bash": "terminal", "execute_bash": "terminal", "str_replace_editor": "file_editor"}  # By OpenHands.
_MOST_SHORT_CHARS = 20_000
_MOST_CACHED_CHARS = 500_000


class Reading(NamedTuple):
    calls: list[Call]  # Their ids are empty.
    alternative_readings: list[Call]
    answer: str | None  # The text of a final answer. None if the agent will go on.
    acts: bool  # The agent will run something and send a result, even if that is only code that calls no tool.
    keys: tuple[str, ...]  # The first key of this reply, as a later request quotes it, is one of these.
    closing_answer: str | None = None  # The agent ends with this once it has acted. It may be a computed value.


class TextProtocol:
    """It has no state, and is shared by the requests that have the same prompt."""

    def __init__(
        self, formats: Sequence[TextFormat], tools: Mapping[str, TextTool], stops: Sequence[str], opening: str = ""
    ) -> None:
        """The first format says how to answer. `opening` is how the user's message begins, if the prompt is in one."""
        from checkrein.wire.text_calls.families import SYNTAXES  # Most proxies never need them.

        self.formats, self.tools = formats, tools
        self._format, self._stops, self._opening = formats[0], stops, opening
        self.name = self._format.name
        self.final_tools = frozenset(name for each in formats for name in each.final_tools)
        self._syntaxes = [SYNTAXES[each.family](each, tools) for each in formats]
        self._result_markers = list(dict.fromkeys(marker for each in formats for marker in each.result))
        before, _, after = self._format.answer.partition(ANSWER)
        self._answer_label, self._answer_end = before.strip().rpartition("\n")[2], after.strip()

    def saved(self) -> jsontext.Json:
        """For a later request that does not repeat the prompt."""
        return {
            "formats": [each.model_dump(mode="json", exclude_defaults=True) for each in self.formats],
            "tools": [[each.name, list(each.parameters), each.schema] for each in self.tools.values()],
            "stops": list(self._stops),
            "is_aside": isinstance(self, Aside),
        }

    @staticmethod
    def restored(saved: jsontext.Json) -> "TextProtocol":
        return _restored(jsontext.dumps(saved))

    def joined_with(self, other: "TextProtocol") -> "TextProtocol":
        """It reads the other's calls too. The other's final tools are judged, since they may be real ones."""
        ours = {(each.family, each.call) for each in self.formats}
        added = [each.model_copy(update={"final_tools": []}) for each in other.formats]
        formats = [*self.formats, *(each for each in added if (each.family, each.call) not in ours)]
        return TextProtocol(formats, {**other.tools, **self.tools}, self._stops, self._opening)

    def watcher(self) -> Watcher:
        return Watcher(self._openings, any(each.bare for each in self.formats))

    def read(self, text: str) -> Reading:
        return self._read_within_bounds(text)

    def read_quoted(self, text: str) -> Reading:
        """A reply as a later request quotes it, without what the client has added. Its calls must not be changed."""
        if len(text) > _MOST_CACHED_CHARS:
            return _read_quoted(self, text)
        return (_read_short_quoted if len(text) <= _MOST_SHORT_CHARS else _read_long_quoted)(self, text)

    def notice(self, sent: str, text: str) -> str:
        """What to send after `sent`, which a watcher set free, so that the agent ends with `text` as its answer."""
        written = self._answer_writer.write(text)
        return f"\n\n{written}" if sent else written

    def result_in(self, message: str, after: str) -> Span | None:
        """The result in a user's message, given the reply before it. None if a person wrote the message."""
        reply, marked = self.read_quoted(after), self._results.result_in(message)
        if complaint := self._results.complaint_in(message):
            return complaint
        if reply.answer is not None and after.strip() and self._format.family is not Family.EDITS:
            return Span(marked.start, message.index(_NEW_TASK)) if marked and _NEW_TASK in marked.of(message) else None
        if marked:
            return marked
        # After an edit, it is the person who speaks next.
        return Span(0, len(message)) if reply.acts and self._format.family is not Family.EDITS else None

    def steps_in(self, message: str, is_finished: bool = False) -> list[QuotedStep]:
        """The replies and results that a client has gathered in one message. A finished one ends with an answer."""
        has_prompt = bool(self._opening) and message.startswith(self._opening)
        start = max(0, message.find(self._answer_label)) if has_prompt else 0  # The example ends with an answer.
        return self._results.steps_in(message, start, self._last_call_in, self._answer_label if is_finished else "")

    def write_result(self, call: Call, text: str) -> str:
        """A user's message that gives the model `text` as the result of the call."""
        marker = next(iter(self._result_markers), "")
        if re.fullmatch(r"<[\w-]+>", marker):
            return f"{marker}\n{text}\n</{marker[1:]}"
        if marker and not marker.endswith(":"):
            return f"{marker} [{call.name}]:\n{text}"
        return f"{marker} {text}".lstrip()

    def _read_within_bounds(self, text: str) -> Reading:
        try:
            return self._read(text, WorkLeft())
        except TooMuchError:
            return Reading([text_call("unreadable", {}, TOO_MUCH)], [], None, True, (digest(text.strip()),))

    def _read(self, text: str, work: WorkLeft) -> Reading:
        found = self._find(text, work)
        calls, others = list[Call](), list[Call]()
        answer = next((each.answer for each in found if each.answer is not None), None)
        answered_at = self._answer_position(text)
        for each in found:
            # Of labelled lines, clients run one call, and most run none that follows an answer.
            is_unlikely = self._format.family is Family.LINES and (bool(calls) or 0 <= answered_at < each.start)
            for call in each.calls:
                if call.name not in self.final_tools:
                    (others if is_unlikely else calls).append(call)
                    continue
                answer = _text_of(call.args) if answer is None else answer
                if call.name == "attempt_completion" and isinstance(call.args.get("command"), str):  # Cline runs it.
                    calls.append(text_call(SHELL_TOOL, {"command": call.args["command"]}))
            others += (call for call in each.alternatives if call.name not in self.final_tools)
        others += [other for call in limited([*calls, *others]) for other in self._as_a_client_may_take(call, work)]
        digests = {call.digest for call in calls}
        others = list({call.digest: call for call in others if call.digest not in digests}.values())
        code = next((each.code for each in found if each.code), "")
        acts = bool(calls) or (bool(code) and answer is None)
        if answer is None and not acts:
            answer = self._plain_answer(text, work)
        keys = [digest(code)] if code else [call.digest for call in (*calls, *others)] or [digest(text.strip())]
        return Reading(
            calls, others, None if acts else answer, acts, tuple(dict.fromkeys(keys)), answer if acts else None
        )

    def _find(self, text: str, work: WorkLeft) -> list[Found]:
        found = limited(each for syntax in self._syntaxes for each in syntax.find(text, work))
        return sorted(found, key=lambda each: each.start)

    def _as_a_client_may_take(self, call: Call, work: WorkLeft) -> Iterator[Call]:
        """Under the name of a similar tool, and with a bare input as the tool's first parameter."""
        if call.kind in CODE_KINDS or self._format.family not in _NAMING_FAMILIES:
            return
        for name in [call.name] if call.name in self.tools else self._similar_tools(call.name, work):
            yield text_call(name, call.args)
            parameters = self.tools[name].parameters
            if call.args.keys() == {"input"} and parameters and "input" not in parameters:
                given = call.args | {parameters[0]: call.args["input"]}
                yield text_call(name, typed(given, self.tools[name]))

    def _similar_tools(self, name: str, work: WorkLeft) -> list[str]:
        work.step(len(self.tools) * 10)
        names = {_simplified(each): each for each in self.tools if each not in self.final_tools}
        close = difflib.get_close_matches(_simplified(_RENAMED.get(name, name)), names, cutoff=_CLOSE_ENOUGH)
        return [names[each] for each in close]

    def _answer_position(self, text: str) -> int:
        return text.find(self._answer_label) if self._answer_label.endswith(":") else -1

    def _plain_answer(self, text: str, work: WorkLeft) -> str | None:
        """Of a reply that calls nothing, not even a final tool."""
        if any(name in self._format.answer for name in self.final_tools):
            return None
        if (key := re.search(r'"([^"]+)": *"$', self._answer_label)) and "{" in text:
            parsed = lenient_json.parse(text, text.find("{"), work)
            return _text_of(parsed.value.get(key[1], text)) if parsed else text
        if self._answer_label and self._answer_label in text:
            answer = text.partition(self._answer_label)[2]
            return (answer.rpartition(self._answer_end)[0] if self._answer_end else "").strip() or answer.strip()
        # A client asks again if a label is there but its call cannot be read.
        return None if self._format.family is Family.LINES and f"\n{self._format.call}" in text else text

    def _last_call_in(self, text: str) -> int | None:
        """A hostile result may come before it, so if that is too much to read, its end alone is."""
        for start in dict.fromkeys(max(0, len(text) - chars) for chars in (100_000, 1000)):
            with suppress(TooMuchError):
                found = self._find(text[start:], WorkLeft(5000 + (len(text) - start) // 2))
                return next((start + each.start for each in reversed(found) if each.calls or each.code), None)
        return None

    @cached_property
    def _openings(self) -> Openings:
        return Openings.of(marker for each in self._syntaxes for marker in each.openings())

    @cached_property
    def _results(self) -> ResultMarkers:
        return ResultMarkers(self._result_markers)

    @cached_property
    def _answer_writer(self) -> AnswerWriter:
        final_tool = next((self.tools[name] for name in self._format.final_tools if name in self.tools), None)
        others = [*self._stops, _ADDED_CALLS, *(each.closing for each in self.formats)]
        return AnswerWriter(self._format.answer, self._openings.whole.pattern, others, final_tool)


class Aside(TextProtocol):
    """A request that smolagents makes beside its steps, for a plan or a last answer. It runs nothing."""

    _INSTRUCTIONS = ("\nBased on the above, please provide an answer", "\nNow write your updated facts below")

    def watcher(self) -> Watcher:
        return Watcher(Openings.of([]), holds_everything=False)

    def read(self, text: str) -> Reading:
        return Reading([], [], text, False, (digest(text.strip()),))

    def notice(self, sent: str, text: str) -> str:
        return f"\n\n{text}" if sent else text

    def result_in(self, message: str, after: str) -> Span | None:
        """The instruction is joined to the last result."""
        span = self._results.result_in(message)
        ends = [at for each in self._INSTRUCTIONS if span and (at := message.rfind(each, span.start)) >= 0]
        return Span(span.start, span.start + len(message[span.start : max(ends)].rstrip())) if span and ends else span


def _read_quoted(protocol: TextProtocol, text: str) -> Reading:
    written, _, added = text.rpartition(_ADDED_CALLS)
    if not added.lstrip().startswith("[{") or added == text:
        steps = protocol.steps_in(text)
        return protocol._read_within_bounds(text[: steps[0].reply.end] if steps else text)
    reading = protocol._read_within_bounds(written)
    if reading.acts or reading.answer is not None:
        return reading
    # The calls were native, and this is the only place where their ids survive.
    reading = protocol._read_within_bounds(added)
    ids = re.findall(r"\{'id': '([^']*+)', 'type': 'function', 'function': \{'name': '([^']*+)'", added)
    for call, id in zip(reading.calls, (id for id, name in ids if name not in protocol.final_tools), strict=False):
        call.id = id
    return reading


# Every request quotes all the earlier replies again. Long ones cost the most to read, and to keep.
_read_short_quoted = lru_cache(maxsize=512)(_read_quoted)
_read_long_quoted = lru_cache(maxsize=16)(_read_quoted)


@lru_cache(maxsize=32)
def _restored(saved: bytes) -> TextProtocol:
    written = jsontext.loads(saved)
    # A learned format has no signs, so it would not pass for one that a person wrote.
    formats = [TextFormat.model_construct(**each | {"family": Family(each["family"])}) for each in written["formats"]]
    tools = {name: TextTool(name, tuple(parameters), schema) for name, parameters, schema in written["tools"]}
    return (Aside if written.get("is_aside") else TextProtocol)(formats, tools, written["stops"])


def _text_of(value: object) -> str:
    """A final tool's only argument, or else all of them."""
    if isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    return jsontext.dumps_unless_text(value)


def _simplified(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name[:200])).strip("_").lower()
