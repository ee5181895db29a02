"""What a user typed after a question that we put in the chat."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from checkrein.core.conversation import Prompt, Round
from checkrein.core.jsontext import Json, as_objects
from checkrein.core.notices import QUESTION, approvals_asked_in, without_question

NOTIFICATION_TAG = "<task-notification>"  # Claude Code reports the result of background work under it.

# Coding agents put context of their own into the user's turn, each piece between tags.
_REMINDER = re.compile(r"<system-reminder>(?:(?!<system-reminder>).)*?</system-reminder>", re.DOTALL)
_WHOLLY_TAGGED = re.compile(r"<([\w-]{1,40})>.*</\1>", re.DOTALL)
# A client keeps a "yes" whose request failed, so a user who types it again sends both.
_YES = re.compile(r"yes[.!]?(?:\s+yes[.!]?)*", re.IGNORECASE)
_NO = re.compile(r"no\b(?!-\w)[\s,.:;!-]*", re.IGNORECASE)
_BEFORE_A_QUESTION = re.compile(rf"(?<=\n)(?={re.escape(QUESTION)})")
_ROLES_BESIDE_AN_ANSWER = ("user", "system", "developer")


class AnswerKind(Enum):
    YES = auto()
    NO = auto()
    NEITHER = auto()


class ChatAnswer(NamedTuple):
    kind: AnswerKind = AnswerKind.NEITHER
    approvals: tuple[str, ...] = ()  # The ids in the question, if the request quotes it.
    reason: str = ""


def newest_answer(prompt: Prompt, entries: list[Json]) -> ChatAnswer:
    """A request that continues a stored reply does not quote it, so there only the store knows of any question."""
    approvals = _approvals_in(prompt.rounds[-2]) if len(prompt.rounds) > 1 else ()
    if prompt.newest.replied or not (approvals or prompt.continues):
        return ChatAnswer()
    if len(prompt.rounds) - 1 in _rounds_with_other_speakers(prompt, entries):
        return ChatAnswer()
    return _answer_in(prompt.newest)._replace(approvals=approvals)


def without_confirmations(prompt: Prompt, entries: list[Json]) -> list[Json]:
    """Drop each question that got a "yes", and the "yes". The held reply was then sent whole, and stands for both."""
    starts = {id(each.entries[0]): False for each in prompt.rounds if each.entries}
    only_copies = set()
    for question, following in _confirmed(prompt, entries):
        starts[id(question.entries[0])] = True
        # The Agents SDK keeps only the first of two reasoning items with one id.
        if following.replied and not following.signatures:
            only_copies |= {id(entry) for entry in question.entries if entry.get("type") == "reasoning"}
    kept, is_dropped = [], False
    for entry in entries:
        is_dropped = starts.get(id(entry), is_dropped)
        if not is_dropped or id(entry) in only_copies:
            kept.append(entry)
    return kept


def approvals_confirmed_in_place(prompt: Prompt) -> list[str]:
    """Of questions that got a "yes" and cannot be dropped, as the agent has put them in a message with its steps."""
    return [
        approval
        for question, following in pairwise(prompt.rounds)
        if not question.entries and _answer_in(following).kind is AnswerKind.YES
        for approval in _approvals_in(question)
    ]


def replace_question(reply: Json) -> None:
    for key in ("content", "parts"):
        if isinstance(content := reply.get(key), str):
            reply[key] = _without_questions(content)
        for part in as_objects(content):
            if isinstance(part.get("text"), str):
                part["text"] = _without_questions(part["text"])


def _without_questions(text: str) -> str:
    """There is more than one if the model's own text imitates ours."""
    return "".join(map(without_question, _BEFORE_A_QUESTION.split(text)))


def _confirmed(prompt: Prompt, entries: list[Json]) -> Iterator[tuple[Round, Round]]:
    with_others = _rounds_with_other_speakers(prompt, entries)
    for position, (question, following) in enumerate(pairwise(prompt.rounds), start=1):
        is_asked = question.entries and _approvals_in(question)
        if is_asked and position not in with_others and _answer_in(following).kind is AnswerKind.YES:
            yield question, following


def _rounds_with_other_speakers(prompt: Prompt, entries: list[Json]) -> set[int]:
    """A round's `user_text` also has what other agents sent, and messages in roles that we do not know."""
    replies = {id(entry): position for position, each in enumerate(prompt.rounds) for entry in each.entries}
    found, position = set(), 0
    for entry in entries:
        if id(entry) in replies:
            position = replies[id(entry)] + 1
        elif entry.get("type") == "agent_message" or (entry.get("role") or "user") not in _ROLES_BESIDE_AN_ANSWER:
            found.add(position)
    return found


def _approvals_in(quoted: Round) -> tuple[str, ...]:
    return () if quoted.calls else tuple(approvals_asked_in("".join(quoted.reply_text)))


def _answer_in(said: Round) -> ChatAnswer:
    if said.results or said.attachments:
        return ChatAnswer()
    texts = (_REMINDER.sub("", text).strip() for text in said.user_text if not _is_notification(text))
    words = " ".join(text for text in texts if text and not _WHOLLY_TAGGED.fullmatch(text))
    if no := _NO.match(words):
        return ChatAnswer(AnswerKind.NO, reason=words[no.end() :])
    return ChatAnswer(AnswerKind.YES if _YES.fullmatch(words) else AnswerKind.NEITHER)


def _is_notification(text: str) -> bool:
    """It quotes a tool or a sub-agent, whose text can close the tags around it and open them again."""
    return NOTIFICATION_TAG in text and bool(_WHOLLY_TAGGED.fullmatch(text.strip()))
