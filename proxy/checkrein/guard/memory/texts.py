"""Keeping the words of what a session's user, model and tools have said, for `grounded` to look values up in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from checkrein.core import jsontext
from checkrein.core.calls import Call, ToolName
from checkrein.core.conversation import Caller, Prompt, Result, Round
from checkrein.core.text import digest
from checkrein.guard.memory.typed import typed_by_the_user, without_reminders
from checkrein.guard.transactions import Transaction
from checkrein.policy.memory.grounding import NO_TOOL, SeenText, SeenTexts, Speaker
from checkrein.policy.memory.schema import SYSTEM, USER
from checkrein.policy.memory.words import MAX_TEXT_CHARS, words_in_arguments, words_in_source
from checkrein.runs.model import Run
from checkrein.store.repository import Repository

# The most that is taken from one message, result or history. The rest is treated as never seen.
MAX_CHARS_AT_ONCE, MOST_TEXTS_AT_ONCE = 1_000_000, 500
# The digest of an empty text, which marks that a session's first history has been read.
_OPENED = "opened"


class _Said(NamedTuple):
    speaker: Speaker
    text: str
    tool: ToolName = NO_TOOL
    echoed: bytes = b""


def read_seen_texts(repo: Repository, session: str) -> SeenTexts:
    rows = repo.seen_texts(session)
    texts = [SeenText(Speaker(who), bytes(words), ToolName(*tool), bytes(echoed)) for who, words, *tool, echoed in rows]
    return SeenTexts(texts)


def keep_request(
    tx: Transaction,
    run: Run,
    prompt: Prompt,
    caller: Caller,
    follows_a_turn: bool,
    has_failed: Callable[[Result], bool],
) -> None:
    """What is new in a request, apart from the results of released calls. Call it before its turn is opened."""
    # A sub-agent's task was written by a model, as is a history that starts afresh while calls are awaited.
    follows_a_turn = follows_a_turn or bool(prompt.continues)
    if not caller.may_be_main or (run.main_is_busy and run.tool_calls and not follows_a_turn):
        return
    # A conversation that began elsewhere, or before a rule trusted these places, is taken as its client gives it.
    places = digest(*sorted({place for demand in tx.policy.grounding for place in demand.origins}))
    has_new_places = _mark(tx, run, places)
    is_first = has_new_places and _mark(tx, run, _OPENED)
    said: list[_Said] = []  # What matters most comes first, since there may not be room for all.
    if _trusts(tx, USER):
        said += _messages([prompt.newest], Speaker.USER if is_first or follows_a_turn else Speaker.RETOLD)
    if _trusts(tx, SYSTEM):
        # Claude Code's later system messages are its reminders, which quote files.
        instructions = prompt.opening_instructions if caller.agent_name == "claude-code" else prompt.instructions
        said += [_Said(Speaker.SYSTEM, without_reminders(text)) for text in instructions]
    if _trusts(tx, USER) and (has_new_places or not follows_a_turn):
        said += _messages(prompt.rounds[:-1], Speaker.USER if is_first else Speaker.RETOLD)
    _keep(tx, run, chain(said, _past_results(tx, prompt.rounds, has_failed) if has_new_places else ()))


def keep_reply(tx: Transaction, run: Run, text: str, calls: Sequence[Call] = ()) -> None:
    """It grounds nothing. It is kept so that a summary of it is not taken for the user's words."""
    # A title may be made up before the message that it is about has been seen.
    if _trusts(tx, USER) and tx.repo.has_seen(run.session):
        _keep(tx, run, [_Said(Speaker.MODEL, text)])


def keep_call(tx: Transaction, run: Run, call: Call) -> None:
    """As a reply is kept. A call that is withheld never enters the client's history, so no summary retells it."""
    keep_reply(tx, run, jsontext.dumps(call.args).decode())


def words_of_arguments(tx: Transaction, call: Call) -> bytes | None:
    """None if the call's result can ground nothing."""
    return words_in_arguments(call.args) if _trusts_tool(tx, call.tool) else None


def keep_result(tx: Transaction, run: Run, tool: ToolName, texts: Sequence[str], echoed: bytes | None) -> None:
    """`echoed` are the words of the call's arguments. Without them, as for a failed call, it grounds nothing."""
    _keep(tx, run, _result(tx, tool, texts, echoed))


def _result(tx: Transaction, tool: ToolName, texts: Sequence[str], echoed: bytes | None) -> list[_Said]:
    if echoed is not None:
        return [_Said(Speaker.TOOL, text, tool, echoed) for text in texts]
    return [_Said(Speaker.MODEL, text) for text in texts] if _trusts(tx, USER) else []


def _messages(rounds: Sequence[Round], speaker: Speaker) -> list[_Said]:
    return [_Said(speaker, typed_by_the_user(text)) for each in rounds for text in each.user_text]


def _past_results(tx: Transaction, rounds: Sequence[Round], has_failed: Callable[[Result], bool]) -> Iterator[_Said]:
    """The newest first, since there may not be room for all."""
    for earlier, each in reversed(list(pairwise(rounds))):
        for result in each.results:
            asked = [call for call in earlier.calls if call.id == result.call_id and result.tool in ("", call.name)]
            calls = [Call.parse(past.id, past.name, past.arguments, result.namespace) for past in asked]
            echoed = None
            # Calls with no ids cannot be told apart, so the result may echo any of them.
            if len({call.tool for call in calls}) == 1 and _trusts_tool(tx, calls[0].tool) and not has_failed(result):
                echoed = words_in_arguments([call.args for call in calls])
            yield from _result(tx, calls[0].tool if calls else result.tool_name, result.texts, echoed)


def _keep(tx: Transaction, run: Run, said: Iterable[_Said]) -> None:
    repo, chars, added, is_complete = tx.repo, 0, 0, True
    for count, (speaker, text, tool, echoed) in enumerate(said):
        if count >= MOST_TEXTS_AT_ONCE or chars >= MAX_CHARS_AT_ONCE:
            is_complete = False
            break
        if text.strip() and not repo.has_seen(run.session, key := digest(speaker, *tool, echoed.hex(), text)):
            row = speaker, words_in_source(text), *tool, echoed
            repo.add_seen_text(run.session, key, row, is_trusted=speaker is not Speaker.MODEL)
            chars, added = chars + min(len(text), MAX_TEXT_CHARS) + len(echoed), added + 1
    oldest = repo.forget_seen_texts(run.session) if added else 0
    if oldest or not is_complete:
        repo.add_seen_text(run.session, Speaker.FORGOTTEN, (Speaker.FORGOTTEN, b"", "", "", b""), False, oldest)


def _mark(tx: Transaction, run: Run, key: str) -> bool:
    """True the first time in a session."""
    if tx.repo.has_seen(run.session, key):
        return False
    tx.repo.add_seen_text(run.session, key, (Speaker.MODEL, b"", "", "", b""), is_trusted=False)
    return True


def _trusts(tx: Transaction, speaker: str) -> bool:
    return any(demand.trusts(speaker) for demand in tx.policy.grounding)


def _trusts_tool(tx: Transaction, tool: ToolName) -> bool:
    return any(tool.matches(demand.tools, narrow=True) for demand in tx.policy.grounding)
