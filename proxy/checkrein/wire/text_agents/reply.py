"""A reader that finds the calls in a reply's text, around the dialect's own, which finds the native ones."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from checkrein.core import jsontext
from checkrein.core.calls import Call
from checkrein.core.conversation import Reply
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json
from checkrein.wire.frames import Frame, Outgoing
from checkrein.wire.reader import Reader, TextPlace
from checkrein.wire.text_agents.choices import ChoiceText
from checkrein.wire.text_calls import Reading, TextProtocol

# How the dialects say that a reply did not end where the model meant it to.
_CUT_SHORT = ("length", "model_length", "max_tokens", "model_context_window_exceeded", "incomplete", "content_filter")
# These spell a reply out, token by token.
_TOKEN_LISTS = ("logprobs", "logprobsResult", "logprobs_result")


class TextCallReader(Reader):
    def __init__(self, native: Reader, protocol: TextProtocol, before: str) -> None:
        """`before` is text that the agent will join the reply to: its own prefill, or our earlier attempts."""
        super().__init__()
        self._native, self._protocol, self._before = native, protocol, before
        self._choices: dict[int, ChoiceText] = {}
        self._undecided: deque[list[tuple[ChoiceText, int]]] = deque()  # For each such frame, where its texts end.
        self._has_native_call = False
        self._readings: dict[int, Reading] = {}
        self._is_read = False

    def see(self, frame: Frame) -> bool:
        self._has_native_call |= self._native.see(frame)
        self.ended = self._native.ended
        ends = [(choice, choice.length) for choice in self._take_text(frame.data, is_whole=False)]
        if not self.hides(frame):
            self._undecided.append(ends)
        while self._undecided and all(choice.is_free_to(end) for choice, end in self._undecided[0]):
            self._undecided.popleft()
        # Text stays undecided to the end, since what looks like a call may turn out to be the final answer.
        self.undecided_frames = None if self._has_native_call else len(self._undecided)
        return self._has_native_call or bool(self._undecided)

    def see_whole(self, frame: Frame) -> None:
        self._native.see_whole(frame)
        self._take_text(frame.data, is_whole=True)

    def reply(self) -> Reply:
        if self._is_read:
            return self._reply
        reply = self._reply = self._native.reply()
        was_cut_short = reply.finish_reason.lower() in _CUT_SHORT
        self._readings = {index: choice.read(was_cut_short) for index, choice in sorted(self._choices.items())}
        reply.native_calls = reply.calls
        if reply.native_calls:
            self._note_native_calls()
        elif reading := self._readings.get(0):
            reply.keys = reading.keys
            reply.final_answer = reading.closing_answer if reading.calls else reading.answer
            reply.unfinished |= not reading.calls and reading.answer is None
        self._is_read = True
        return self._with_calls()

    def without_calls(self, held: list[Frame], notice: str) -> list[Outgoing]:
        if self.reply().native_calls:
            ending = self._cut_for_native_notice(held, notice, is_whole=False)
            events = self._native.without_calls(held, ending)
        else:
            self._cut(held, notice, is_whole=False)
            events = [*held]
        # A frame's bytes still have the text that was cut from its data.
        return self._native.without_empty_text(
            [each.data or each if isinstance(each, Frame) else each for each in events]
        )

    def whole_without_calls(self, body: Json, notice: str) -> Json:
        frame = Frame(b"")
        frame.data = body
        if self.reply().native_calls:
            body = self._native.whole_without_calls(body, self._cut_for_native_notice([frame], notice, is_whole=True))
        else:
            self._cut([frame], notice, is_whole=True)
        return jsontext.as_object(self._native.without_empty_text([body])[0])

    def breaking_off(self, held: list[Frame]) -> list[Json]:
        self._cut(held, "", is_whole=False)
        return self._native.breaking_off(held)

    def with_line_first(self, held: list[Frame], line: str) -> list[Outgoing]:
        """There is no place for one. A program reads the whole text, and the line quotes the call."""
        return [*held]

    def failure(self, error: ProxyError) -> list[Outgoing]:
        events = self._native.failure(error)
        for event in events:  # Some dialects give an error as text.
            for holder, key, *_ in self.text_places(event.data if isinstance(event, Frame) else event, False):
                holder[key] = "\n\n" + self._protocol.notice("", holder[key].strip())
        return events

    def text_places(self, event: Json, is_whole: bool) -> Iterable[TextPlace]:
        return self._native.text_places(event, is_whole)

    def keepalive(self) -> Json | None:
        return self._native.keepalive()

    def hides(self, frame: Frame) -> bool:
        return self._native.hides(frame)

    def tidied(self, held: list[Frame]) -> list[Outgoing] | None:
        return self._native.tidied(held)

    def _assemble_calls(self) -> tuple[list[Call], list[Call]]:
        written = [call for each in self._readings.values() for call in each.calls]
        others = [call for each in self._readings.values() for call in each.alternative_readings]
        others += self._reply.alternative_readings
        if native := self._reply.native_calls:  # An agent reads the text only when it gets no native call.
            return list(filter(self._is_action, native)), list(filter(self._is_action, [*written, *others]))
        return written, others

    def _is_action(self, call: Call) -> bool:
        return call.name not in self._protocol.final_tools

    def _note_native_calls(self) -> None:
        reply = self._reply
        reply.keys = [call.digest for call in reply.native_calls]
        if not any(map(self._is_action, reply.native_calls)):
            reply.final_answer = _answer_in(reply.native_calls[0].args)

    def _take_text(self, event: Json, is_whole: bool) -> list[ChoiceText]:
        """Returns the choices that the event has text of."""
        self._is_read = False
        found = []
        for place in self.text_places(event, is_whole):
            if place.holder[place.key]:
                if place.choice not in self._choices:
                    self._choices[place.choice] = ChoiceText(self._protocol, self._before)
                found.append(self._choices[place.choice])
                found[-1].add(place)
        return found

    def _cut_for_native_notice(self, held: list[Frame], notice: str, is_whole: bool) -> str:
        """The dialect writes the notice where the native calls were."""
        self._cut(held, "", is_whole)
        return self._protocol.notice("", notice)

    def _cut(self, held: list[Frame], notice: str, is_whole: bool) -> None:
        """With a notice, the choices that have no call stay as they are."""
        places = [place for frame in held for place in self.text_places(frame.data, is_whole)]
        with_calls = {index for index, each in self._readings.items() if each.calls or each.alternative_readings}
        for index in with_calls if notice and with_calls else self._choices:
            if self._choices[index].cut([each for each in places if each.choice == index], notice) is None and notice:
                raise ProxyError(Cause.DENIED, notice)
        for frame in held:
            _remove_token_lists(frame.data)


def _answer_in(args: Any) -> str:
    values = list(args.values()) if isinstance(args, dict) else [args]
    return values[0] if len(values) == 1 and isinstance(values[0], str) else jsontext.dumps(args).decode()


def _remove_token_lists(event: Json) -> None:
    unseen: list[Any] = [event]
    while unseen:
        if isinstance(value := unseen.pop(), list):
            unseen += value
        elif isinstance(value, dict):
            value |= {key: [] if isinstance(value[key], list) else None for key in _TOKEN_LISTS if value.get(key)}
            unseen += value.values()
