"""The little that checkrein needs to know about a request and its reply."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Self

from msgspec import Struct

from checkrein.core.calls import Call, Source, ToolName
from checkrein.core.text import printable
from checkrein.core.usage import Usage

CHARS_PER_TOKEN = 4


# A request has results, calls and rounds by the hundred, and a Struct is much quicker to make than a dataclass.
class Result(Struct, frozen=True):
    """What a tool returned. `texts` leaves out images and anything signed."""

    call_id: str
    tool: str
    texts: list[str]
    source: dict[str, Any]  # Its object in the request's JSON, which the dialect writes edits to.
    flagged: bool = False  # The client marked it as a failure, outside its text.
    documents: Sequence[dict[str, Any]] = ()  # Parts that hold text in a structure of their own.
    namespace: str = ""
    stretches: Sequence[Any] = ()  # Where its texts are, if it is a part of some message and no object of its own.

    @property
    def tool_name(self) -> ToolName:
        return ToolName(printable(self.tool), printable(self.namespace))

    @property
    def chars(self) -> int:
        return sum(map(len, self.texts))


class ResultStatus(StrEnum):
    OK = "ok"
    EMPTY = "empty"
    ERROR = "error"
    TIMEOUT = "timeout"

    @property
    def failed(self) -> bool:
        return self in (ResultStatus.ERROR, ResultStatus.TIMEOUT)


class PastCall(Struct, frozen=True):
    """A call as a request quotes it. Few are ever looked at, so the arguments stay unparsed."""

    id: str
    name: str
    arguments: Any

    def parsed(self) -> Call:
        return Call.parse(self.id, self.name, self.arguments)


class Round(Struct):
    """What the agent said, and then what the model replied. A request's last round usually has no reply yet."""

    user_text: list[str] = []
    results: list[Result] = []
    attachments: list[Any] = []  # Images and the like, in a result or beside it.
    replied: bool = False
    reply_text: list[str] = []
    calls: list[PastCall] = []
    item_ids: list[str] = []
    instructions_before: int = 0
    signatures: list[str] = []  # What identifies each piece of the reply's signed thinking.
    entries: list[dict[str, Any]] = []  # The reply's objects in the request's JSON.
    # The rest is for a text agent, which rewrites its history.
    lasting_words: str = ""  # What the agent said, as far as it will say the same in later requests.
    reply_key: str = ""  # One of the `keys` of the reply that it got.
    call_id: str = ""  # The id of the reply's first call, if that has survived.


@dataclass(slots=True)
class Prompt:
    """A request, as the proxy sees it."""

    model: str
    instructions: list[str]
    rounds: list[Round]
    newest_message: list[str]  # The texts of the last message that the user wrote.
    continues: str  # The id of a reply that the provider keeps, when the request holds only what is new since.
    streamed: bool
    has_tools: bool
    needs_structure: bool  # It forces a tool or a JSON answer, so a notice in prose would be misread.
    estimated_tokens: int
    max_output_tokens: int
    tool_count: int = 0
    binds_thinking: bool = False  # It holds thinking that is valid only after exactly what came before it.
    resume_token: str = ""  # It sends back this token of an unfinished reply, for the model to carry on from.
    stops: Sequence[str] = ()
    is_text_agent: bool = False  # Its model writes calls as text, or it sends results as text.

    @property
    def opening_instructions(self) -> list[str]:
        """The system prompt, without the reminders that some clients add as a conversation goes on."""
        return self.instructions[: self.rounds[0].instructions_before or None]

    @property
    def newest(self) -> Round:
        return self.rounds[-1]


@dataclass(slots=True)
class Reply:
    """A reply, or as much of one as arrived."""

    id: str = ""
    model: str = ""
    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    # Other readings of the reply that some client would run. They are judged too, but are not calls of their own.
    alternative_readings: list[Call] = field(default_factory=list)
    item_ids: list[str] = field(default_factory=list)
    usage: Usage | None = None
    output_chars: int = 0
    finish_reason: str = ""
    complete: bool = False  # The provider said that it had ended, one way or another.
    failed: bool = False  # It ended in the provider's own error.
    unfinished: bool = False  # It is no answer yet: it asks to be sent back, or its agent will go on.
    has_alternatives: bool = False  # The agent asked for several to choose from.
    resumable: bool = False  # A later request may name it in place of the history.
    resume_token: str = ""  # The agent sends this back to resume an unfinished reply.
    container: str = ""  # The provider's code container, which the next request has to name.
    final_answer: str | None = None  # The answer alone, if the agent has a syntax for one.
    keys: Sequence[str] = ()  # If the agent will rewrite the reply, what its version may come to.
    native_calls: Sequence[Call] = ()  # Of such an agent. They include a call that is only its final answer.

    @property
    def is_answer(self) -> bool:
        """A text agent's code can make calls and then give the final answer, all in one reply."""
        return not self.unfinished and (not self.calls or self.final_answer is not None)

    @property
    def answer(self) -> str:
        return self.text if self.final_answer is None else self.final_answer


class Caller(NamedTuple):
    """What a request's address and headers say about who sent it."""

    run_name: str = ""
    session_name: str = ""
    client_session: str = ""
    agent_name: str = ""
    is_subagent: bool | None = None  # None when the client does not say.
    is_side_request: bool = False
    traceparent: str = ""
    key: str = ""  # The name of the checkrein key that it presented.
    team: str = ""  # That key's.
    end_user: str = ""  # Whom the agent says that it acts for.

    @property
    def names(self) -> tuple[str, ...]:
        return self.run_name, self.session_name, self.client_session, self.key

    @property
    def may_be_main(self) -> bool:
        return not (self.is_subagent or self.is_side_request)


class Withheld(NamedTuple):
    """A call that the provider's stored copy of a conversation still has, and wants an answer to."""

    id: str
    kind: str
    explanation: str
    namespace: str = ""
    caller: dict[str, str] | None = None
    name: str = ""

    @classmethod
    def of(cls, call: Call, explanation: str) -> Self:
        written = call.caller.items() if call.caller else ()
        caller = {printable(key): printable(value) for key, value in written if isinstance(value, str)}
        kind = str(Source.TEXT) if call.source is Source.TEXT else call.kind
        namespace, name = printable(call.namespace), printable(call.name)
        return cls(printable(call.id), printable(kind), explanation, namespace, caller or None, name)

    @property
    def was_text(self) -> bool:
        """The provider saw no call, and would refuse a result."""
        return self.kind == Source.TEXT
