"""Hidden turns: replies that the agent never got as they were, and how to find their place in a later request."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from checkrein.core.conversation import Prompt, Round
from checkrein.core.jsontext import Json
from checkrein.core.notices import find_notice
from checkrein.core.text import digest
from checkrein.runs.correlation import is_strong, last_words, plain_id
from checkrein.runs.rewritten import replies_with_edit_keys


@dataclass(frozen=True)
class Attempts:
    """The earlier attempts at the reply that an agent is still waiting for."""

    run: str = ""
    thread: int = 0
    hidden: list[Json] = field(default_factory=list)
    last_id: str = ""
    context_tokens: int = 0
    retries: int = 0
    simulations: int = 0
    unanswered: int = 0
    lines: list[str] = field(default_factory=list)  # What the agent's reply says about them.
    container: str = ""

    @property
    def count(self) -> int:
        return self.retries + self.simulations + self.unanswered


@dataclass(frozen=True)
class HiddenTurns:
    """The edit that puts a reply's hidden turns back before it."""

    dialect: str
    keys: list[str]  # Edit keys, any of which finds the reply in a later request.
    hidden: list[Json]
    final: list[Json]  # The last attempt alone, without what the agent was shown of the others.
    is_signed: bool  # The agent was given signed thinking.
    shown_id: str  # The agent knows the reply by the first attempt's id, and the provider by the last's.
    last_id: str
    shown_chars: int


def keys_of_last_reply(prompt: Prompt) -> list[str]:
    first_tools = {_first_tool(prompt.rounds[-1])}
    _, keys = list(_replies_with_keys(prompt, first_tools))[-1]
    has_strong_call = any(key.startswith("call:") for key in keys)
    return [key for key in keys if not (has_strong_call and key.startswith("said:"))]


def place_hidden_turns(prompt: Prompt, hidden_turns: list[HiddenTurns]) -> list[tuple[Round, HiddenTurns]]:
    by_key = {key: edit for edit in hidden_turns for key in edit.keys}
    first_tools = {key.split(":")[1] for key in by_key if key.startswith("said:")}
    placed: dict[int, tuple[Round, HiddenTurns]] = {}
    replies = replies_with_edit_keys(prompt) if prompt.is_text_agent else _replies_with_keys(prompt, first_tools)
    for quoted, keys in replies:
        if edit := next((by_key[key] for key in keys if key in by_key), None):
            # If a client lists parallel calls one by one, the first stands for the reply.
            placed.setdefault(id(edit), (quoted, edit))
    return list(placed.values())


def _replies_with_keys(prompt: Prompt, first_tools: set[str]) -> Iterator[tuple[Round, list[str]]]:
    """Yield each quoted reply with its edit keys, the most specific first.

    A content key costs a digest, so it is made only for a reply whose first tool is in `first_tools` ("" for none).
    The prefixes are stored and must not change: "seal:" is for a signature, and "said:" for content.
    """
    # Threads of one session can say the very same thing, so what a reply said counts only after the same history.
    history = hashlib.sha256()
    for quoted in (each for each in prompt.rounds if each.replied):
        keys = [f"call:{plain_id(call.id)}" for call in quoted.calls[:1] if is_strong(call.id, call.name)]
        keys += [f"seal:{signature[-64:]}" for signature in quoted.signatures[-1:]]
        keys += [f"item:{id}" for id in quoted.item_ids[-1:] if is_strong(id)]
        if first_tools:
            history.update(
                _without_whitespace([] if quoted.results else quoted.user_text).encode(errors="replace") + b"\0"
            )
            if (first_tool := _first_tool(quoted)) in first_tools:
                keys.append(f"said:{first_tool}:{digest(history.hexdigest(), last_words(quoted), _content_of(quoted))}")
            history.update(ascii([(plain_id(call.id), call.name) for call in quoted.calls]).encode())
        yield quoted, keys


def text_length(quoted: Round) -> int:
    return len(_without_whitespace(quoted.reply_text))


def _without_whitespace(texts: list[str]) -> str:
    """Clients join and trim texts as they like."""
    return "".join("".join(texts).split())


def _first_tool(quoted: Round) -> str:
    return plain_id(quoted.calls[0].name) if quoted.calls else ""


def _content_of(quoted: Round) -> str:
    if quoted.calls:
        return quoted.calls[0].parsed().digest
    text = "".join(quoted.reply_text)
    return _without_whitespace([find_notice(text) or text])
