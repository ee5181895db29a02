"""Correlation ids: how a request shows which of our replies it follows, with no help from the agent."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from checkrein.core import jsontext
from checkrein.core.calls import Call
from checkrein.core.conversation import Prompt, Reply, Round
from checkrein.core.notices import find_notice
from checkrein.core.text import digest
from checkrein.runs.keys import scoped_to_key
from checkrein.runs.rewritten import ids_of_appended_reply, ids_quoted_before_a_stop, ids_without_history, remnants_of

# Several are tried, since the newest may be a prefill, a reply that broke off, or parallel calls listed one by one.
REPLIES_TO_TRY = 8
_MOST_STEPS_TO_TRY = 250
_DISTINCTIVE_CHARS = 200
_ENDING_CHARS = 16
_ODD_CHARACTER = re.compile(r"[^A-Za-z0-9_]")
_RANDOM_PART = re.compile(r"(?=[A-Za-z0-9]{0,40}(?:\d|[A-Z][a-z]{0,3}[A-Z]))[A-Za-z0-9]{8}")


class Quote(NamedTuple):
    """A correlation id that a request's history gives for one of our replies."""

    id: str
    replies_since: int  # 0 if the request's newest words respond to this reply.


class _ReplyContext(NamedTuple):
    history: str  # A hash of everything that was said before the reply.
    before: Round


def last_words(before: Round) -> str:
    """A digest of what the agent said last, without any note that it adds to a request and does not keep."""
    said = [text for result in before.results for text in result.texts] or before.user_text[:1]
    return digest(*map(str.strip, said))


def plain_id(id: str) -> str:
    """OpenCode replaces the odd characters in a call's id."""
    return _ODD_CHARACTER.sub("_", id[:300])


def is_strong(id: str, tool: str = "") -> bool:
    """Whether an id looks random enough to belong to one call only, unlike `call_0` or `functions.getURL:0`."""
    return bool(_RANDOM_PART.search(id[:300].replace(tool, " ") if len(tool) >= 8 else id[:300]))


class CorrelationIds:
    """The correlation ids that one request quotes, and the ones to store for its reply."""

    def __init__(self, prompt: Prompt, key: str = "", history: str = "") -> None:
        """`key` is the name of the agent's key. Ids under different keys never match.

        `history` is that of an earlier request, for a prompt that is only an outline of it.
        """
        self._prompt, self._key = prompt, key
        self._contexts: dict[int, _ReplyContext] = {}
        # System prompts are left out, since some hold the time. So is white space, which clients trim.
        said_so_far = hashlib.sha256(prompt.continues.encode(errors="surrogatepass"))
        first_needed = len(prompt.rounds) - _replies_to_try(prompt) - 1
        for position, each in enumerate(prompt.rounds):
            said = [*each.user_text]
            for result in each.results:
                said += result.texts
            words = each.lasting_words or "".join(map(str.strip, said))
            said_so_far.update(words.encode(errors="surrogatepass") + b"\0")
            if position >= first_needed:
                self._contexts[position] = _ReplyContext(said_so_far.hexdigest(), each)
            replied = "".join([call.name for call in each.calls]) or "".join(each.reply_text).strip()
            said_so_far.update(replied.encode(errors="surrogatepass") + b"\0")
        self._newest = self._contexts[len(prompt.rounds) - 1]
        if history:
            self._newest = self._newest._replace(history=history)

    @property
    def history(self) -> str:
        """A hash of everything that was said before this request's reply."""
        return self._newest.history

    @cached_property
    def request(self) -> str:
        """The request's own id, which is the same when it is sent again."""
        attachments = jsontext.dumps(self._prompt.newest.attachments).decode()
        resumed = [self._prompt.resume_token] if self._prompt.resume_token else []
        said = self._prompt.newest.user_text if self._prompt.is_text_agent else []  # Its history leaves some out.
        return digest("request", self._key, self._prompt.model, self._newest.history, attachments, *resumed, *said)

    def quoted(self) -> Iterator[Quote]:
        """Yield the newest reply's ids first, and the most specific id of each reply first."""
        return (Quote(scoped_to_key(self._key, quote.id), quote.replies_since) for quote in self._quoted())

    def _quoted(self) -> Iterator[Quote]:
        prompt = self._prompt
        if prompt.resume_token:  # It repeats the request before, so its newest words respond to an earlier reply.
            yield Quote(_from_token(prompt.resume_token), 1)
        if prompt.continues:
            yield Quote(_from_id(prompt.continues), 0)
            return
        for position in sorted(self._contexts, reverse=True):
            if prompt.rounds[position].replied:
                replies_since = max(0, len(prompt.rounds) - 2 - position)
                context, quoted = self._contexts[position], prompt.rounds[position]
                ids_of = _ids_of_rewritten_reply if prompt.is_text_agent else _ids_of_quoted_reply
                for correlation_id in ids_of(context, quoted, replies_since):
                    yield Quote(correlation_id, replies_since)
        # A client that keeps little history may send results without the calls.
        for result in prompt.newest.results[:1]:
            if is_strong(result.call_id, result.tool):
                yield Quote(_from_id(result.call_id), 0)
        if prompt.stops and not prompt.has_tools:
            yield from (Quote(each, 0) for each in ids_quoted_before_a_stop(prompt))

    def of_reply(self, reply: Reply, notice: str) -> list[str]:
        """`notice` is what the agent got in place of the calls, if they were withheld."""
        calls = [] if notice else reply.calls
        if self._prompt.is_text_agent:
            strong = [call.id for call in calls if is_strong(call.id, call.name)]
            ids = _ids_of_text(self._newest, notice or reply.text, () if notice else reply.keys, strong)
        else:
            ids = _ids_of_reply(self._newest, notice or reply.text, calls, reply.item_ids[-1:] if not notice else [])
        if notice and not find_notice(notice):  # In a policy's own words, it cannot be told from the text beside it.
            ids.append(_from_history(self._newest, ""))
            ids += _ids_of_reply(self._newest, reply.text + notice, (), [])
        if len(calls) > 1 and not is_strong(calls[0].id, calls[0].name):  # Some clients list them one by one.
            ids.append(_from_history(self._newest, digest(calls[0].digest)))
        if reply.resumable and reply.id:
            ids.append(_from_id(reply.id))
        if reply.resume_token and not notice:
            ids.append(_from_token(reply.resume_token))
        if self._prompt.resume_token and not (calls or notice):  # The agent will quote it joined to its earlier parts.
            ids += _from_ending(self._newest, reply.text)
        return [scoped_to_key(self._key, each) for each in ids]

    def of_reply_in_a_message(self, reply: Reply) -> list[str]:
        """For an agent whose format is not known, and which may add the reply to its own message or rewrite it."""
        ids = [*ids_of_appended_reply(self._prompt, reply.text), _from_history(self._newest, "")]
        return [scoped_to_key(self._key, each) for each in ids]


def _replies_to_try(prompt: Prompt) -> int:
    """Where an agent keeps its steps in one message, any number of the last ones may be the text of a result."""
    if not (prompt.is_text_agent and prompt.newest.results):
        return REPLIES_TO_TRY
    message, rounds = prompt.newest.results[-1].source, prompt.rounds[-_MOST_STEPS_TO_TRY:]
    return max(REPLIES_TO_TRY, sum(result.source is message for each in rounds for result in each.results))


def correlation_id_of_reply(reply_id: str, key: str) -> str:
    """The correlation id that a request quotes when it continues this stored reply."""
    return scoped_to_key(key, _from_id(reply_id))


def _ids_of_quoted_reply(context: _ReplyContext, quoted: Round, replies_since: int) -> list[str]:
    if replies_since and quoted.calls and is_strong(quoted.calls[0].id, quoted.calls[0].name):
        return [_from_id(quoted.calls[0].id)]
    calls = [call.parsed() for call in quoted.calls]
    text = "".join(quoted.reply_text)
    ids = _ids_of_reply(context, text, calls, quoted.item_ids[-1:])
    # The last is stored only for a reply that an agent seems to act on, and may have rewritten.
    return ids if calls else [*ids, *_from_ending(context, text), _from_history(context, "")]


def _ids_of_rewritten_reply(context: _ReplyContext, quoted: Round, replies_since: int) -> list[str]:
    strong = [quoted.call_id] if is_strong(quoted.call_id) else []
    return _ids_of_text(context, "".join(quoted.reply_text), [quoted.reply_key], strong)


def _ids_of_text(context: _ReplyContext, text: str, keys: Sequence[str], strong_ids: list[str]) -> list[str]:
    ids = [*map(_from_id, strong_ids), *(_from_history(context, each) for each in remnants_of(text, keys))]
    return ids + ids_without_history(context.before, keys)


def _from_ending(context: _ReplyContext, text: str) -> list[str]:
    ending = "".join(text[-_DISTINCTIVE_CHARS:].split())[-_ENDING_CHARS:]
    return [_from_history(context, "ending", ending)] if len(ending) == _ENDING_CHARS else []


def _ids_of_reply(context: _ReplyContext, text: str, calls: Sequence[Call], item_ids: list[str]) -> list[str]:
    # Text beside a call or a notice is not always sent back, or not in its place.
    said = digest(*(call.digest for call in calls)) if calls else "".join((find_notice(text) or text).split())
    call_ids = [plain_id(call.id) for call in calls if call.id]
    strong = [_from_id(call.id) for call in calls if is_strong(call.id, call.name)]
    ids = [_from_history(context, said, *call_ids)] if call_ids else []
    ids += strong + [_from_id(item_id) for item_id in item_ids if is_strong(item_id)]
    if said:
        ids.append(_from_history(context, said))
        # This id survives a client trimming its history. Short replies get none, as they could match a stranger's.
        if not strong and (calls or len(said) >= _DISTINCTIVE_CHARS or find_notice(text)):
            ids.append(digest(last_words(context.before), said))
    return list(dict.fromkeys(ids))


def _from_history(context: _ReplyContext, *said: str) -> str:
    """The ids of one reply share a prefix, which puts them on one page of the store."""
    return context.history[:20] + digest(*said)[:16]


def _from_token(token: str) -> str:
    return digest("token", token)


def _from_id(id: str) -> str:
    return digest("id", plain_id(id))
