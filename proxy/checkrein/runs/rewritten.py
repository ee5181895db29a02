"""Knowing a reply again when the agent has rewritten it, as most text agents do."""

import hashlib
from collections.abc import Iterator, Sequence

from checkrein.core.conversation import Prompt, Round
from checkrein.core.lines import lines_with_content
from checkrein.core.text import digest

_MOST_KEYS = 3


def remnants_of(text: str, keys: Sequence[str]) -> list[str]:
    """What may be left of a reply, from all of it to nothing but its place in the history.

    Two agents with one history get the run of the reply that they quote most closely.
    """
    first_line = "".join(lines_with_content(text[:1000])[:1])
    with_keys = [f"{start}\0{key}" for start in (first_line, "") for key in keys[:_MOST_KEYS]]
    return list(dict.fromkeys(["".join(text.split()), *with_keys, ""]))


def ids_without_history(before: Round, keys: Sequence[str]) -> list[str]:
    """For an agent that trims its history, or rewrites more of its prompt than is known to change."""
    words = before.lasting_words
    versions = [words] if before.results else dict.fromkeys([words[:200], words.partition("\n")[0]])
    return [digest("rewritten", said, key) for said in versions for key in keys[:_MOST_KEYS]]


def ids_of_appended_reply(prompt: Prompt, text: str) -> list[str]:
    """For an agent that adds each reply, the stop that ended it and a result to one growing message."""
    return _ids_of_transcript("\n".join(prompt.newest_message), text) if prompt.stops else []


def ids_quoted_before_a_stop(prompt: Prompt) -> list[str]:
    message = "\n".join(prompt.newest_message)
    end = max(message.rfind(stop.strip() or stop) for stop in prompt.stops)
    return _ids_of_transcript(message[:end], "") if end > 0 else []


def _ids_of_transcript(message: str, reply: str) -> list[str]:
    """By all of it, and by its first and last lines, since the agent may keep only a part of the reply."""
    whole, ending = "".join((message + reply).split()), lines_with_content((reply or message)[-1000:])[-1:]
    return [digest("transcript", whole), digest("transcript", *lines_with_content(message[:200])[:1], *ending)]


def edit_keys_of_next_reply(prompt: Prompt, keys: Sequence[str]) -> list[str]:
    *_, (_, history) = _histories(prompt)
    return [_edit_key(history, key) for key in keys[:_MOST_KEYS]]


def replies_with_edit_keys(prompt: Prompt) -> Iterator[tuple[Round, list[str]]]:
    return ((each, [_edit_key(history, each.reply_key)]) for each, history in _histories(prompt) if each.replied)


def _histories(prompt: Prompt) -> Iterator[tuple[Round, str]]:
    history = hashlib.sha256()
    for each in prompt.rounds:
        history.update(each.lasting_words.encode(errors="surrogatepass") + b"\0")
        yield each, history.hexdigest()


def _edit_key(history: str, key: str) -> str:
    return f"text:{digest(history, key)}"
