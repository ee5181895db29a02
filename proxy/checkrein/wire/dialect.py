"""What a dialect provides: a view of requests, a reader of replies, and its own shape of error."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from checkrein.core import jsontext
from checkrein.core.calls import CUT_OFF, REPEATED_KEY, Call
from checkrein.core.conversation import Prompt, Reply, Result, Withheld
from checkrein.core.errors import Cause, RefusalError
from checkrein.core.jsontext import Json
from checkrein.core.notices import WAITING
from checkrein.wire.detours import Detours
from checkrein.wire.frames import Frame, Outgoing
from checkrein.wire.tool_lists import DeclaredTool

# 400 is the one status that no OpenAI or Gemini client retries. A dialect overrides what differs for its clients.
STATUS = {
    Cause.BAD_REQUEST: 400,
    Cause.TOO_LARGE: 413,
    Cause.UNSUPPORTED: 400,
    Cause.UNAUTHENTICATED: 401,
    Cause.FORBIDDEN: 403,
    Cause.NOT_FOUND: 404,
    Cause.UPGRADE: 426,
    Cause.DENIED: 400,
    Cause.STOPPED: 400,
    Cause.RATE_LIMITED: 429,
    Cause.PROVIDER: 502,
    Cause.UNAVAILABLE: 503,
    Cause.INTERNAL: 500,
}
MAX_VALUES = 2_000_000
MAX_DEPTH = 256
_TOOL_CHOICES = ("tool_choice", "function_call", "toolConfig", "tool_config")
_READ_AS_A_STATUS = re.compile("429|50[0234]|524")


def parse_body(raw: bytes) -> Json:
    # Each value takes many times the memory that it takes bytes.
    if len(raw) > MAX_VALUES and sum(map(raw.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise RefusalError(Cause.TOO_LARGE, f"The request has more than {MAX_VALUES:,} commas and brackets.")
    try:
        body = jsontext.loads(raw)
    except ValueError as error:
        raise RefusalError(Cause.BAD_REQUEST, f"The request body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise RefusalError(Cause.BAD_REQUEST, "The request body must be a JSON object.")
    if jsontext.is_deeper_than(body, MAX_DEPTH):
        raise RefusalError(Cause.BAD_REQUEST, f"The request is nested more than {MAX_DEPTH} levels deep.")
    return body


class Request(ABC):
    """A request's JSON, which is sent on as the bytes it came in unless something is edited."""

    _HISTORY = "messages"

    def __init__(self, raw: bytes, path: str) -> None:
        body = parse_body(raw)
        self.raw, self._path = raw, path
        self.body: Json = body
        self._edited, self._model = False, ""
        self.prompt = self._read(path)

    def encode(self) -> bytes:
        return jsontext.dumps(self.body) if self._edited else self.raw

    def rewrite(self, result: Result, texts: list[str], note: str) -> None:
        """Give a result these texts, which may be fewer than it had, and a note for the model after them."""
        self._touch()
        self._write_result(result.source, texts, note)

    def as_it_came(self) -> Self:
        request = type(self)(self.raw, self._path)
        if self._model:
            request.set_model(self._model)
        return request

    def set_model(self, model: str) -> None:
        """One that is named in the path is left to whoever writes that."""
        self._model = self.prompt.model = model
        if "model" in self.body:
            self._touch()
            self.body["model"] = model

    def followed_by(self, entries: list[Json]) -> Self:
        """The agent's next request, had it nothing to add to these."""
        request = self.as_it_came()
        Request.extend(request, entries, "")
        return type(self)(request.encode(), self._path)

    def extend(self, hidden: list[Json], last_id: str) -> None:
        """Add the earlier attempts at this reply, of which `last_id` is the last."""
        self._touch()
        self.body[self._HISTORY] = [*self._entries(), *hidden]

    def swap_entries(self, swaps: Sequence[tuple[list[Json], list[Json]]]) -> None:
        """Put the second of each pair in the place of the first."""
        if swaps:
            self._touch()
            places = {id(entry): new if entry is old[0] else [] for old, new in swaps for entry in old}
            self.body[self._HISTORY] = [each for entry in self._entries() for each in places.get(id(entry), [entry])]

    def continue_from(self, reply_id: str) -> None:  # noqa: B027
        """Name another stored reply than the one that the request continues."""

    def edit_tools(self, hidden: Collection[str], notes: Mapping[str, str]) -> None:
        if not (hidden or notes):
            return
        self._touch()
        # The provider refuses a choice of a tool that is not declared.
        chosen = jsontext.dumps([self.body.get(key) for key in _TOOL_CHOICES]).decode()
        for tool in self.declared_tools():
            if tool.full_name in hidden and f'"{tool.name}"' not in chosen:
                tool.hide()
            elif tool.full_name in notes:
                tool.add_to_description(notes[tool.full_name])

    def tool_schemas(self) -> Json:
        return {tool.full_name: tool.schema for tool in self.declared_tools()}

    def repair(self, withheld: Sequence[Withheld]) -> None:
        """Undo what we wrote into earlier replies, as far as the provider would refuse it or the model imitate it."""
        if any(WAITING in text for each in self.prompt.rounds for text in each.reply_text):
            self._touch()
            self._remove_waiting_lines()

    @property
    def temperature(self) -> float | None:
        """None if it is left to the provider."""
        written = self._sampling().get("temperature")
        return written if isinstance(written, int | float) else None

    def set_temperature(self, temperature: float) -> None:
        self._touch()
        self._sampling()["temperature"] = temperature

    def limit_output(self, tokens: int) -> None:
        self._touch()
        self._limit_output(tokens)

    def turn_tools_off(self) -> None:
        """The tools stay declared, since the prompt cache and signed thinking depend on them."""
        self._touch()
        self._turn_tools_off()

    def ask_for_usage(self) -> None:  # noqa: B027
        """Ask for a token count, if the provider would not otherwise send one."""

    def take_back_usage_request(self, error_body: bytes) -> bool:
        """Undo `ask_for_usage` if it is what the provider objects to."""
        return False

    def _touch(self) -> None:
        self._edited = True

    def _sampling(self) -> Json:
        return self.body

    def _entries(self) -> list[Json]:
        entries = self.body.get(key := self._HISTORY)
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise RefusalError(Cause.BAD_REQUEST, f'The request needs "{key}", as a list of objects.')
        return entries

    @abstractmethod
    def _read(self, path: str) -> Prompt: ...

    @abstractmethod
    def _write_result(self, source: Json, texts: list[str], note: str) -> None: ...

    @abstractmethod
    def _remove_waiting_lines(self) -> None: ...

    @abstractmethod
    def _limit_output(self, tokens: int) -> None: ...

    @abstractmethod
    def _turn_tools_off(self) -> None: ...

    @abstractmethod
    def hosted_tools(self) -> list[str]:
        """The offered tools that the provider would run itself. One of an unknown kind counts."""

    @abstractmethod
    def declared_tools(self) -> list[DeclaredTool]: ...

    @abstractmethod
    def reader(self) -> "Reader":
        """A new reader for this request's reply."""


class Reader(ABC):
    """Follows one reply, and rewrites the part of it that was held."""

    def __init__(self) -> None:
        self._reply = Reply()
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self.ended = False  # The last frame that means anything has come.

    @abstractmethod
    def see(self, frame: Frame) -> bool:
        """Take in a frame of a stream. True if it holds any part of a call."""

    @abstractmethod
    def see_whole(self, frame: Frame) -> None:
        """Take in a reply that was not streamed."""

    def reply(self) -> Reply:
        self._reply.text, self._reply.reasoning = "".join(self._text), "".join(self._reasoning)
        self._reply.calls, self._reply.shadows = self._assemble_calls()
        if self._reply.failed:  # More calls may have been meant to follow.
            for call in self._reply.calls:
                call.fault = CUT_OFF
        self._reply.shadows = [
            shadow
            for shadow in self._reply.shadows
            if not any(_same_reading(shadow, call) for call in self._reply.calls)
        ]
        return self._reply

    @abstractmethod
    def _assemble_calls(self) -> tuple[list[Call], list[Call]]:
        """The reply's calls, and its shadows."""

    @abstractmethod
    def without_calls(self, held: list[Frame], notice: str) -> list[Outgoing]:
        """The held end of a stream, with the notice in place of the calls."""

    @abstractmethod
    def with_line_first(self, held: list[Frame], line: str) -> list[Outgoing]:
        """The held end of a stream, with a line of text before the calls if there is a place for one."""

    @abstractmethod
    def whole_without_calls(self, body: Json, notice: str) -> Json: ...

    @abstractmethod
    def failure(self, refusal: RefusalError) -> list[Outgoing]:
        """How to end a stream that has begun, so that clients show the refusal."""

    def keepalive(self) -> Json | None:
        """An event that says nothing. None is a blank line."""
        return None

    def hides(self, frame: Frame) -> bool:
        """Whether the frame answers something that we asked for and the agent did not."""
        return False

    def tidied(self, held: list[Frame]) -> list[Outgoing] | None:
        """The held frames made unambiguous, if clients could assemble them into other calls than were judged."""
        return None

    def _add_text(self, text: Any) -> None:
        if text and isinstance(text, str):
            self._text.append(text)
            self._reply.output_chars += len(text)

    def _add_reasoning(self, text: Any) -> None:
        if text and isinstance(text, str):
            self._reasoning.append(text)
            self._reply.output_chars += len(text)

    def _count_output(self, text: Any) -> None:
        if isinstance(text, str):
            self._reply.output_chars += len(text)

    def _after_text(self, notice: str) -> str:
        """Clients join a reply's texts with nothing between them."""
        return f"\n\n{notice}" if self._text else notice


@dataclass(frozen=True)
class Dialect:
    name: str
    maker: str  # The upstream that it goes to by default.
    request: Callable[[bytes, str], Request]
    error: Callable[[RefusalError], tuple[int, Json]]
    detours: Detours
    named_events: bool = False
    streams_arrays: bool = False


def error_message(refusal: RefusalError) -> str:
    message = refusal.message if refusal.message.startswith("[checkrein]") else f"[checkrein] {refusal.message}"
    if refusal.cause.may_pass:
        return message
    # OpenCode retries any error with such digits in its text, as a rule's reason may have. A word joiner hides them.
    return _READ_AS_A_STATUS.sub(lambda digits: f"{digits[0][0]}\u2060{digits[0][1:]}", message)


def read_call(frame: Frame, id: Any, name: Any, arguments: Any, namespace: Any = "", kind: str = "") -> Call:
    """A call from fields of `frame`."""
    call = Call.parse(jsontext.as_text(id), jsontext.as_text(name), arguments, jsontext.as_text(namespace), kind)
    # Arguments that came as an object lost any repeated key when the frame was parsed.
    if arguments and not isinstance(arguments, str) and frame.repeats_a_key():
        call.fault = REPEATED_KEY
    return call


def replace_calls(entries: Iterable[Any], is_call: Callable[[Json], bool], notice: Callable[[], Json]) -> list[Any]:
    """Put a notice for each stretch of calls. Merely removing them would join the reasoning on either side."""
    kept: list[Any] = []
    in_stretch = False
    for entry in entries:
        was_in_stretch, in_stretch = in_stretch, isinstance(entry, dict) and is_call(entry)
        if not in_stretch:
            kept.append(entry)
        elif not was_in_stretch:
            kept.append(notice())
    return kept


def _same_reading(one: Call, other: Call) -> bool:
    return (one.name, one.namespace, one.fault, one.digest) == (other.name, other.namespace, other.fault, other.digest)
