"""Marks: how a request shows which of our replies it follows, with no help from the agent."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from checkrein.core.calls import Call
from checkrein.core.conversation import Prompt, Reply, Round
from checkrein.core.notices import find_notice
from checkrein.core.text import digest

REPLIES_TO_TRY = 4  # The newest few may be the client's own: a prefill, or a reply that broke off.
_RANDOM_PART = re.compile(r"(?=[A-Za-z0-9]{0,40}(?:\d|[A-Z][a-z]{0,3}[A-Z]))[A-Za-z0-9]{8}")


class Quote(NamedTuple):
    mark: str
    is_latest: bool  # The request's newest words respond to this reply.


class _Context(NamedTuple):
    history: str
    last_words: str


def plain_id(id: str) -> str:
    """OpenCode replaces the odd characters in a call's id."""
    return re.sub(r"[^A-Za-z0-9]", "_", id[:300])


def is_strong(id: str, tool: str = "") -> bool:
    """Whether an id looks random enough to belong to one call only, unlike `call_0` or `functions.getURL:0`."""
    return bool(_RANDOM_PART.search(id[:300].replace(tool, " ") if len(tool) >= 8 else id[:300]))


class Marks:
    """The marks that one request quotes, and those to give its reply."""

    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._contexts: dict[int, _Context] = {}
        # System prompts are left out, since some hold the time. So is white space, which clients trim.
        history = hashlib.sha256(prompt.continues.encode(errors="surrogatepass"))
        first_needed = len(prompt.rounds) - REPLIES_TO_TRY - 1
        for position, each in enumerate(prompt.rounds):
            said = [*each.user_text, *(text for result in each.results for text in result.texts)]
            words = "".join(map(str.strip, said)).encode(errors="surrogatepass")
            history.update(words + b"\0")
            if position >= first_needed:
                self._contexts[position] = _Context(history.hexdigest(), hashlib.sha256(words).hexdigest())
            replied = "".join(call.name for call in each.calls) or "".join(each.reply_text).strip()
            history.update(replied.encode(errors="surrogatepass") + b"\0")
        self._newest = self._contexts[len(prompt.rounds) - 1]

    @property
    def request(self) -> str:
        """The same for a request that is sent again."""
        return digest("request", self._prompt.model, self._newest.history)

    def quoted(self) -> Iterator[Quote]:
        """The newest reply first, and for each the most telling mark first."""
        rounds = self._prompt.rounds
        for position in sorted(self._contexts, reverse=True):
            if rounds[position].replied:
                for mark in _marks_of_round(self._contexts[position], rounds[position]):
                    yield Quote(mark, is_latest=position >= len(rounds) - 2)
        # A client that keeps little history may send results without the calls.
        for result in self._prompt.newest.results[:1]:
            if is_strong(result.call_id, result.tool):
                yield Quote(_id_mark(result.call_id), is_latest=True)

    def continued(self) -> str | None:
        return _id_mark(self._prompt.continues) if self._prompt.continues else None

    def of_reply(self, reply: Reply, notice: str) -> list[str]:
        """`notice` is what the agent got in place of the calls, if they were withheld."""
        calls = [] if notice else reply.calls
        marks = _marks(self._newest, notice or reply.text, calls, reply.item_ids[-1:] if not notice else [])
        if reply.resumable and reply.id:
            marks.append(_id_mark(reply.id))
        return marks


def _marks_of_round(context: _Context, quoted: Round) -> list[str]:
    calls = [Call.parse(call.id, call.name, call.arguments) for call in quoted.calls]
    return _marks(context, "".join(quoted.reply_text), calls, quoted.item_ids[-1:])


def _marks(context: _Context, text: str, calls: Sequence[Call], item_ids: list[str]) -> list[str]:
    # Text beside a call or a notice is not always sent back, or not in its place.
    said = digest(*(call.digest for call in calls)) if calls else "".join((find_notice(text) or text).split())
    ids = [plain_id(call.id) for call in calls if call.id]
    strong = [_id_mark(call.id) for call in calls if is_strong(call.id, call.name)]
    marks = [digest(context.history, said, *ids)] if ids else []
    marks += strong + [_id_mark(id) for id in item_ids if is_strong(id)]
    if said:
        marks.append(digest(context.history, said))
        if not strong:  # For a client that trims its history as it goes.
            marks.append(digest(context.last_words, said))
    return list(dict.fromkeys(marks))


def _id_mark(id: str) -> str:
    return digest("id", plain_id(id))
