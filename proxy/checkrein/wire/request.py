"""A view of a request, which each dialect reads and edits in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from typing import Any, Self

from checkrein.core import jsontext
from checkrein.core.conversation import Prompt, Reply, Result, Withheld
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json, as_object, as_text
from checkrein.core.notices import QUESTION, has_status_line
from checkrein.core.text_formats import TextCalls
from checkrein.wire.body import parse_body
from checkrein.wire.history import drop_media, write_content
from checkrein.wire.reader import Reader
from checkrein.wire.sampling import has_fixed_temperature
from checkrein.wire.text_agents.history import read_text_history
from checkrein.wire.text_agents.messages import MessageFinder, texts_of, write_stretches
from checkrein.wire.text_agents.reply import TextCallReader
from checkrein.wire.text_calls import Span, TextProtocol, recognise, seems_to_act
from checkrein.wire.text_calls.recognition import with_formats
from checkrein.wire.tool_lists import DeclaredTool, listed_in
from checkrein.wire.typed import TypedText, typed_texts
from checkrein.wire.user_answers import (
    ChatAnswer,
    approvals_confirmed_in_place,
    newest_answer,
    replace_question,
    without_confirmations,
)

_AUTO, _OFF = TextCalls(), TextCalls(mode="off")
_TOOL_CHOICES = ("tool_choice", "function_call", "toolConfig", "tool_config")
_STOPS = frozenset(["stop", "stop_sequences", "stopSequences"])
_LAST_TURN = "[checkrein] This is your last turn, and no tool can be called. Give your final answer now, in this form:"


class Request(ABC):
    """A request's JSON, which is sent on as the bytes it came in unless something is edited."""

    _HISTORY = "messages"
    text_protocol: TextProtocol | None = None  # How its agent writes calls as text, if it does.
    worded_notices: tuple[str, ...] = ()  # Notices in a policy's own words, for `repair` to know.
    text_shown = ""  # What such an agent has already been sent of our earlier attempts at the reply.

    def __init__(self, raw: bytes, path: str, text_calls: TextCalls = _AUTO) -> None:
        body = parse_body(raw)
        self.raw, self._path, self._text_calls = raw, path, text_calls
        self.body: Json = body
        self._edited, self._model = False, ""
        self.prompt = self._read(path)
        if text_calls.mode == "auto":
            self._look_for_a_text_protocol()
        has_question = self._quotes_a_question()
        may_answer = has_question or self.prompt.continues
        self.chat_answer = newest_answer(self.prompt, self._entries()) if may_answer else ChatAnswer()
        if has_question:
            self._drop_confirmations()

    def encode(self) -> bytes:
        return jsontext.dumps(self.body) if self._edited else self.raw

    def reader(self) -> Reader:
        """A new reader for this request's reply."""
        if self.text_protocol is None:
            return self._dialect_reader()
        prefill = "".join(self.prompt.newest.reply_text)
        return TextCallReader(self._dialect_reader(), self.text_protocol, prefill + self.text_shown)

    @property
    def saved_text_protocol(self) -> Json | None:
        return self.text_protocol.saved() if self.text_protocol else None

    def use_text_protocol(self, saved: Json | None, follows_a_call: bool = False) -> None:
        """Take over the protocol of an earlier request, whose prompt this one need not repeat."""
        if saved:
            self.text_protocol = self.text_protocol or TextProtocol.restored(saved)
            fresh = self._read(self._path)
            self.prompt.rounds, self.prompt.newest_message = fresh.rounds, fresh.newest_message
            self._read_as_text(follows_a_call)
            self.chat_answer = newest_answer(self.prompt, self._entries())

    def unread_action(self, reply: Reply) -> str:
        """Why the agent seems about to act on a reply in which no call was found. Empty if it does not."""
        prompt = self.prompt
        if reply.calls or not reply.text or self._text_calls.is_off:
            return ""
        texts = () if prompt.has_tools else self._user_texts()
        return seems_to_act(prompt.instructions, texts, prompt.stops, prompt.has_tools, reply.text)

    def typed_texts(self) -> list[TypedText]:
        return typed_texts(self.prompt, self.body, self._HISTORY, self._entries())

    def replace_typed(self, typed: TypedText, span: Span, new: str) -> None:
        self._mark_edited()
        typed.written.replace(span, new)

    def add_note(self, note: str) -> None:
        """Add a paragraph for the model to the last text of the history."""
        self._mark_edited()
        entries = self._entries()
        for last in map(deepcopy, entries[-1:]):  # It may be a hidden entry, which is stored as it is.
            for written in list(texts_of(last))[-1:]:
                written.replace(Span(len(written.text), len(written.text)), f"\n\n{note}")
            self.body[self._HISTORY] = [*entries[:-1], last]

    def rewrite(self, result: Result, texts: list[str], note: str) -> None:
        """Give a result these texts, which may be fewer than it had, and a note for the model after them."""
        self._mark_edited()
        if result.stretches:
            write_stretches(result.stretches, texts, note)
        else:
            self._write_result(result.source, texts, note)

    def withhold(self, result: Result, notice: str) -> None:
        """Put a notice in place of a result's texts, documents and images."""
        if not result.stretches:
            drop_media(result.source)
        self.rewrite(result, [notice], "")

    def unedited_copy(self) -> Self:
        request = type(self)(self.raw, self._path, self._text_calls)
        if self._model:
            request.set_model(self._model)
        return request

    def as_edited(self) -> Self:
        """A copy whose prompt is what the provider would read now."""
        return type(self)(self.encode(), self._path, self._text_calls if self.text_protocol else _OFF)

    def with_body(self, body: Json) -> Self:
        """A request of our own for the same address, whose reply is read as plain text."""
        return type(self)(jsontext.dumps(body), self._path, _OFF)

    @property
    def entries(self) -> list[Json]:
        return self._entries()

    def replace_entries(self, entries: list[Json]) -> None:
        self._mark_edited()
        self.body[self._HISTORY] = entries

    def set_model(self, model: str) -> None:
        """Change the model in the body. If it is named in the path, the code that builds the URL changes it."""
        self._model = self.prompt.model = model
        if "model" in self.body:
            self._mark_edited()
            self.body["model"] = model

    def followed_by(self, entries: list[Json]) -> Self:
        """The request that the agent would send next if it added only these entries."""
        request = self.unedited_copy()
        Request.extend(request, entries, "")
        return type(self)(request.encode(), self._path, self._text_calls)

    def extend(self, hidden: list[Json], last_id: str) -> None:
        """Add the earlier attempts at this reply, of which `last_id` is the last."""
        self._mark_edited()
        self.body[self._HISTORY] = [*self._entries(), *hidden]

    def swap_entries(self, swaps: Sequence[tuple[list[Json], list[Json]]]) -> None:
        """Put the second of each pair in the place of the first."""
        if swaps:
            self._mark_edited()
            places = {id(entry): new if entry is old[0] else [] for old, new in swaps for entry in old}
            self.body[self._HISTORY] = [each for entry in self._entries() for each in places.get(id(entry), [entry])]

    def continue_from(self, reply_id: str) -> None:  # noqa: B027
        """Name another stored reply than the one that the request continues."""

    def use_container(self, container: str) -> None:  # noqa: B027
        """Name the container in which the provider's code is waiting for our results."""

    def edit_tools(self, hidden: Collection[str], notes: Mapping[str, str]) -> None:
        if not (hidden or notes):
            return
        self._mark_edited()
        # The provider refuses a choice of a tool that is not declared.
        chosen = jsontext.dumps(self._tool_choices()).decode()
        for tool in self.declared_tools():
            if tool.full_name in hidden and f'"{tool.name}"' not in chosen and not self._must_stay(tool):
                tool.hide()
            elif tool.full_name in notes:
                tool.add_to_description(notes[tool.full_name])

    def tool_schemas(self) -> Json:
        listed = self.text_protocol.tools.values() if self.text_protocol else ()
        in_the_prompt = {tool.name: tool.schema for tool in listed if tool.schema}
        return in_the_prompt | {tool.full_name: tool.schema for tool in self.declared_tools()}

    def repair(self, withheld: Sequence[Withheld]) -> None:
        """Undo what we wrote into earlier replies, as far as the provider would refuse it or the model imitate it."""
        if any(has_status_line(text) for each in self.prompt.rounds for text in each.reply_text):
            self._mark_edited()
            self._remove_status_lines()

    def remove_questions(self) -> None:
        """Rewrite our questions that got no "yes". Call it last, since `repair` knows a notice by its text."""
        if self._quotes_a_question():
            self._mark_edited()
            confirmed = approvals_confirmed_in_place(self.prompt) if self.text_protocol else ()
            for entry in filter(self._is_reply, self._entries()):
                if not any(approval in each.text for approval in confirmed for each in texts_of(entry)):
                    replace_question(entry)

    @property
    def temperature(self) -> float | None:
        """None if it is left to the provider, or if the model takes no other."""
        written = self._sampling().get("temperature")
        if not isinstance(written, int | float):
            return None
        models = (self.prompt.model, *self._fallback_models())
        return None if any(has_fixed_temperature(model, self.body) for model in models) else written

    def other_models(self) -> list[str]:
        """The models that the provider may call as well as the request's own, or in its place."""
        return self._fallback_models()

    @property
    def is_compaction(self) -> bool:
        """Whether it goes to a route that only compacts, and takes no settings for a reply."""
        return False

    @property
    def runs_in_background(self) -> bool:
        """Whether the provider goes on without the connection, and keeps the reply to be fetched."""
        return False

    @property
    def conversation(self) -> str:
        """The id of a conversation at the provider, to which it adds the request and the reply."""
        return ""

    @property
    def is_warm_up(self) -> bool:
        """Whether it only prepares the provider for a request to come, and asks for no output."""
        return False

    @property
    def least_output_tokens(self) -> int:
        """The lowest ceiling that the provider would take for it."""
        return 1

    def set_temperature(self, temperature: float) -> None:
        self._mark_edited()
        self._sampling()["temperature"] = temperature

    def may_exceed(self, tokens: int) -> bool:
        """Whether `limit_output` has anything to do."""
        return not 0 < self.prompt.max_output_tokens <= tokens

    def limit_output(self, tokens: int) -> None:
        self._mark_edited()
        self._limit_output(tokens)

    def turn_tools_off(self) -> None:
        """The tools stay declared, since the prompt cache and signed thinking depend on them."""
        self._mark_edited()
        if self.prompt.tool_count or self.text_protocol is None:
            self._turn_tools_off()
        if self.text_protocol:
            self.add_note(f"{_LAST_TURN}\n{self.text_protocol.notice('', 'YOUR ANSWER')}")

    def ask_for_usage(self) -> None:  # noqa: B027
        """Ask for a token count, if the provider would not otherwise send one."""

    def take_back_usage_request(self, error_body: bytes) -> bool:
        """Undo `ask_for_usage` if it is what the provider objects to."""
        return False

    def _quotes_a_question(self) -> bool:
        return any(QUESTION in text for each in self.prompt.rounds for text in each.reply_text)

    def _drop_confirmations(self) -> None:
        """This runs before anything else reads the request, so that it looks as if no question had been asked."""
        entries = self._entries()
        kept = without_confirmations(self.prompt, entries)
        if len(kept) < len(entries):
            self._mark_edited()
            self.body[self._HISTORY] = kept
            self.prompt = self._read(self._path)
            if self.text_protocol:
                self._read_as_text()

    def _look_for_a_text_protocol(self) -> None:
        prompt, settings, own_formats = self.prompt, self._sampling(), self._text_calls.formats
        for key in _STOPS & settings.keys():
            written = settings[key] if isinstance(settings[key], list) else [settings[key]]
            prompt.stops = [stop for stop in written if stop and isinstance(stop, str)]
        added = self._text_calls.added_formats
        texts = self._user_texts() if own_formats or added or not prompt.has_tools else ()
        self.text_protocol = recognise(
            prompt.instructions, texts, prompt.stops, prompt.has_tools, own_formats, prompt.rounds
        )
        if added:
            self.text_protocol = with_formats(self.text_protocol, prompt.instructions, texts, prompt.stops, added)
        if self.text_protocol:
            self._read_as_text()

    def _read_as_text(self, follows_a_call: bool = False) -> None:
        assert self.text_protocol
        finder = MessageFinder(self.body, self._HISTORY, self._entries())
        read_text_history(self.prompt, finder, self.text_protocol, follows_a_call)

    def _user_texts(self) -> list[str]:
        return [text for each in self.prompt.rounds for text in each.user_text]

    def _tool_choices(self) -> list[Any]:
        """The parts of the request that choose among its tools by name."""
        return [self.body.get(key) for key in _TOOL_CHOICES]

    def _is_reply(self, entry: Json) -> bool:
        return entry.get("role") in ("assistant", "model")

    def _mark_edited(self) -> None:
        self._edited = True

    def _write_result(self, source: Json, texts: list[str], note: str) -> None:
        write_content(source, "content", texts, note, "text")

    def _must_stay(self, tool: DeclaredTool) -> bool:
        """Whether the provider would refuse the request without this tool."""
        return False

    def _fallback_models(self) -> list[str]:
        """OpenRouter takes `models`. Anthropic and LiteLLM take `fallbacks`."""
        entries = [each for key in ("models", "fallbacks") for each in listed_in(self.body, key)]
        names = (as_text(each) or as_text(as_object(each).get("model")) for each in entries)
        return list(dict.fromkeys(filter(None, names)))

    def _sampling(self) -> Json:
        return self.body

    def _entries(self) -> list[Json]:
        entries = self.body.get(self._HISTORY)
        if not isinstance(entries, list) or not set(map(type, entries)) <= {dict}:
            raise ProxyError(Cause.BAD_REQUEST, f'The request needs "{self._HISTORY}", as a list of objects.')
        return entries

    @abstractmethod
    def _read(self, path: str) -> Prompt: ...

    @abstractmethod
    def _remove_status_lines(self) -> None: ...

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
    def _dialect_reader(self) -> Reader: ...
