"""Reading a text agent's history again, with its results set apart from what a person wrote."""

import re
from collections.abc import Collection
from typing import NamedTuple

from msgspec import structs

from checkrein.core.conversation import Prompt, Result, Round
from checkrein.core.lines import lines_with_content
from checkrein.core.notices import QUESTION
from checkrein.wire.text_agents.messages import Message, MessageFinder
from checkrein.wire.text_calls import QuotedStep, Span, TextProtocol

# How smolagents, after the call's id, and AutoGen's executors begin a failure.
_FAILURE = re.compile(r"\S{1,100}\nError:\n|The script ran\b.{0,80}exit code(?: was)?: -?[1-9]|exitcode: -?[1-9]")
_HEADING = re.compile(r"\A\s*[\w ]{1,30}:\n")


class _Quoted(NamedTuple):
    """What a reply comes to, as the agent quotes it."""

    key: str = ""
    tool: str = ""
    call_id: str = ""
    is_answer: bool = False
    question: str = ""  # Ours, without the quoting that the agent's syntax gave it.


def read_text_history(prompt: Prompt, finder: MessageFinder, protocol: TextProtocol, follows_a_call: bool) -> None:
    """`follows_a_call` is for a request that continues a stored reply, which it does not quote."""
    history = _TextHistory(protocol, follows_a_call)
    sides = [(finder.messages_with(each.user_text), finder.messages_with(each.reply_text)) for each in prompt.rounds]
    following = [*(said for said, _ in sides[1:]), []]
    for old, (said, replied), answering in zip(prompt.rounds, sides, following, strict=True):
        history.add_agents_side(old, said, may_have_steps=old is prompt.newest, continues=bool(prompt.continues))
        if old.replied:
            history.add_reply(old, replied, answering)
    history.rounds[0].instructions_before = prompt.rounds[0].instructions_before
    for each in history.rounds:
        each.lasting_words = _lasting_words(each, protocol.tools)
    prompt.rounds, prompt.newest_message = history.rounds, history.newest_message
    prompt.is_text_agent = prompt.has_tools = True
    prompt.needs_structure &= not protocol.final_tools  # A notice is then written as a call of that tool.


class _TextHistory:
    def __init__(self, protocol: TextProtocol, follows_a_call: bool) -> None:
        self._protocol, self._follows_a_call = protocol, follows_a_call
        self.rounds = [Round()]
        self.newest_message: list[str] = []
        self._last_reply, self._quoted = "", _Quoted()
        self._opener: str | None = None  # The name on the first message.

    def add_agents_side(self, old: Round, messages: list[Message], may_have_steps: bool, continues: bool) -> None:
        if old.results or old.attachments or messages:
            self._unanswered_round().results += old.results
        for message in messages:
            span = self._result_in(message) if continues or len(self.rounds) > 1 else None
            if span is not None:
                self._add_result_message(message, span)
            elif may_have_steps and (steps := self._protocol.steps_in(message.text)):
                self._add_scratchpad(message, steps)
            else:
                self._add_words(message.texts)
            if self._opener is None:
                self._opener = message.speaker
        self.rounds[-1].attachments += old.attachments

    def add_reply(self, old: Round, messages: list[Message], answering: list[Message]) -> None:
        text = "".join(old.reply_text)
        # If a message gives the result, one in the reply is the model's own invention.
        is_answered = old.calls or (answering and self._protocol.result_in(answering[0].text, after="") is not None)
        steps = [
            [] if is_answered else self._protocol.steps_in(each.text, bool(answering) and each is messages[-1])
            for each in messages
        ]
        if not any(steps):
            before = self._unanswered_round()
            self.rounds[-1] = structs.replace(
                old, user_text=before.user_text, results=before.results, attachments=before.attachments
            )
            self._note_reply(text)
            return
        for message, own in zip(messages, steps, strict=True):
            first = self._unanswered_round()
            first.entries.append(message.entry)
            self._add_steps(message, own)
            if lines_with_content(rest := message.text[own[-1].result.end if own else 0 :]):
                self._add_reply_text(rest)

    def _result_in(self, message: Message) -> Span | None:
        """A result with no marker is known by its place: first after the call, or from another member of a team."""
        is_first = not (self.rounds[-1].results or self.rounds[-1].user_text)
        after = self._last_reply if is_first or message.speaker not in ("", self._opener) else ""
        span = self._protocol.result_in(message.text, after)
        if span is None and is_first and self._follows_a_call and len(self.rounds) == 1:
            return Span(0, len(message.text))
        return span

    def _add_result_message(self, message: Message, span: Span) -> None:
        rest = message.text[span.end :]
        if self._quoted.is_answer and rest.strip():  # The agent echoes its last answer before the next task.
            self._add_words([_HEADING.sub("", rest)])
        else:
            self._add_result(message, span, heading=message.text[: span.start])

    def _add_scratchpad(self, message: Message, steps: list[QuotedStep]) -> None:
        """The agent keeps all its steps in the middle of the message that has the task."""
        self._add_words([message.text[: steps[0].reply.start] + message.text[steps[-1].result.end :]])
        self._add_steps(message, steps)

    def _add_steps(self, message: Message, steps: list[QuotedStep]) -> None:
        for reply, result in steps:
            self._add_reply_text(reply.of(message.text))
            self._add_result(message, result, heading=message.text[reply.end : result.start])

    def _add_words(self, texts: list[str]) -> None:
        self._unanswered_round().user_text += texts
        self.newest_message = texts

    def _add_result(self, message: Message, span: Span, heading: str) -> None:
        stretches = message.stretches(span)
        texts = [each.text for each in stretches]
        has_failed = "error" in heading.lower() or bool(_FAILURE.match(message.text, span.start))
        result = Result("", self._quoted.tool, texts, message.entry, has_failed, stretches=stretches)
        self._unanswered_round().results.append(result)

    def _add_reply_text(self, text: str) -> None:
        current = self._unanswered_round()
        current.replied, current.reply_text = True, [text]
        self._note_reply(text)

    def _note_reply(self, text: str) -> None:
        current = self.rounds[-1]
        if current.calls:  # The agent has turned the text into native calls, or they were native all along.
            call = current.calls[0].parsed()
            quoted = _Quoted(call.digest, call.name, call.id)
        else:
            quoted = _read(self._protocol, text)
        current.reply_key, current.call_id = quoted.key, quoted.call_id
        if quoted.question:
            current.reply_text = [quoted.question]
        self._last_reply, self._quoted = text, quoted

    def _unanswered_round(self) -> Round:
        if self.rounds[-1].replied:
            self.rounds.append(Round())
        return self.rounds[-1]


def _read(protocol: TextProtocol, text: str) -> _Quoted:
    reading = protocol.read_quoted(text)
    if reading.calls:
        return _Quoted(reading.keys[0], reading.calls[0].name, reading.calls[0].id)
    answer = reading.answer
    return _Quoted(
        reading.keys[0], is_answer=answer is not None, question=answer if answer and QUESTION in answer else ""
    )


def _lasting_words(said: Round, tools: Collection[str]) -> str:
    """Some agents move their list of tools to the newest message, and write a new prompt beside each result."""
    if said.results:
        return "\n".join(text.strip() for result in said.results for text in result.texts)
    lines = lines_with_content("\n".join(said.user_text))
    return "\n".join(line for line in lines if len(tools) < 2 or not all(name in line for name in tools))
