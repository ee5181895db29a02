"""Which turns can be taken out of a history, and what the history is without them.

A *turn* is one reply with the results of its calls. Several providers refuse two messages in a row from one side, so
the summary stands where the model's replies stood, and short lines of ours keep the sides alternating.
"""

from collections.abc import Collection
from itertools import pairwise

from checkrein.core.conversation import Prompt, Round
from checkrein.core.jsontext import Json, as_object, as_objects, as_text
from checkrein.wire.request import Request
from checkrein.wire.steering import SteeringFormat

# These are a part of every recorded summary, and must never change.
_LEFT_OUT = "[checkrein] The replies that stood here are in the summary below."
_CARRY_ON = "[checkrein] The conversation goes on from that summary."

_CONTENT_KEYS = ("content", "parts")
_HOSTED_CALLS = ("server_tool_use", "mcp_tool_use")
# Later turns depend on these: they load tools, hold a provider's own summary, or belong to code that it is running.
_LASTING_KINDS = ("tool_search", "tool_reference", "tool_addition", "tool_removal", "compaction", "program", "mcp_list")


def removable_turns(prompt: Prompt, start: int, end: int, keep_tools: Collection[str]) -> list[int]:
    """Those from `start` up to `end` that can go, each as a whole."""
    return [
        at
        for at, (reply, answers) in enumerate(pairwise(prompt.rounds))
        if start <= at < end
        if reply.entries and answers.entries  # A reply with no entry shares a message with the one before it.
        if _is_closed(reply, answers, prompt.is_text_agent) and not _is_depended_on(reply, answers)
        if not any(result.tool_name.matches(keep_tools) for result in answers.results)
    ]


def _is_closed(reply: Round, answers: Round, is_text_agent: bool) -> bool:
    """Whether its calls and its results belong to each other, and to no other turn."""
    called, answered = {call.id for call in reply.calls}, {result.call_id for result in answers.results}
    if any(called) and not (answered - {""}) <= called:
        return False
    if not reply.calls and any(answered) and not reply.item_ids:  # An item that is only referred to may be the call.
        return False
    parts = [part for entry in reply.entries for part in _parts_of(entry)]
    hosted_calls = {as_text(part.get("id")) for part in parts if part.get("type") in _HOSTED_CALLS}
    hosted_results = {as_text(part["tool_use_id"]) for part in parts if "tool_use_id" in part}
    return hosted_calls == hosted_results and (is_text_agent or len(answers.results) >= len(reply.calls))


def _is_depended_on(reply: Round, answers: Round) -> bool:
    holders = [*reply.entries, *(result.source for result in answers.results)]
    return any(
        as_text(each.get("type")).startswith(_LASTING_KINDS)
        or as_object(each.get("caller")).get("type") not in (None, "direct")
        for holder in holders
        for each in (holder, *_parts_of(holder))
    )


def with_summary(request: Request, turns: Collection[int], summary: str, steering: SteeringFormat) -> list[Json]:
    """The request's entries, with the summary in the place of these turns. The request itself is not changed."""
    removed = [pair for at, pair in enumerate(pairwise(request.prompt.rounds)) if at in turns]
    if not removed:
        return request.entries
    replies = {id(entry) for reply, _ in removed for entry in reply.entries}
    results = {id(result.source) for _, answers in removed for result in answers.results}
    every_reply = {id(entry) for each in request.prompt.rounds for entry in each.entries}
    last_removed = removed[-1][0].entries[-1:]

    entries: list[Json] = []
    owed = ""  # What stands for the replies that have been removed since the last message.
    for written in request.entries:
        if id(written) in replies:
            owed = summary if any(written is each for each in last_removed) else _LEFT_OUT
        elif entry := _without_results(written, results):
            if owed and _is_the_users(entry):
                entries.append(_model_message(owed, steering))
                owed = ""
            elif owed == summary:
                entries += [_model_message(summary, steering), steering.user_message(_CARRY_ON)]
                owed = ""
            elif id(written) in every_reply:
                owed = ""
            entries.append(entry)
    return entries


def _without_results(entry: Json, results: set[int]) -> Json | None:
    """A result is an entry, a part of one, or the value of such a part."""
    if id(entry) in results:
        return None
    for key in _CONTENT_KEYS:
        parts = as_objects(entry.get(key))
        rest = [part for part in parts if results.isdisjoint(map(id, (part, *part.values())))]
        if len(rest) < len(parts):
            return entry | {key: rest} if any("cachePoint" not in part for part in rest) else None
    return entry


def _parts_of(entry: Json) -> list[Json]:
    return [part for key in _CONTENT_KEYS for part in as_objects(entry.get(key))]


def _is_the_users(entry: Json) -> bool:
    role = entry.get("role") or entry.get("type") or "user"  # Gemini lets a user's message go without a role.
    return role in ("user", "user_input", "agent_message")


def _model_message(text: str, steering: SteeringFormat) -> Json:
    """In every dialect it differs from a user's message only in who is speaking."""
    message = steering.user_message(text)
    if "role" not in message:
        return message | {"type": "model_output"}
    return message | {"role": "model" if "parts" in message else "assistant"}
