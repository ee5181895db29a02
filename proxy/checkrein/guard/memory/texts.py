"""Keeping the words of what a session's user, model and tools have said, for `grounded` to look values up in."""

import re
from collections.abc import Callable, Iterable, Sequence

from checkrein.core import jsontext
from checkrein.core.calls import Call, ToolName
from checkrein.core.conversation import Caller, Prompt, Result, Round
from checkrein.core.text import digest
from checkrein.guard.transactions import Transaction
from checkrein.policy.memory.grounding import NO_TOOL, SeenText, SeenTexts, Speaker
from checkrein.policy.memory.schema import SYSTEM, USER
from checkrein.policy.memory.words import words_in_source
from checkrein.runs.model import Run
from checkrein.store.repository import Repository

# Clients put files, results of background work and their own reminders into the user's message, inside these.
_CLIENTS_OWN = re.compile(
    r"<(system-reminder|task-notification|subagent_notification|tool_response)>.*</\1>", re.DOTALL
)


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
    if not caller.may_be_main or (run.main_is_busy and run.tool_calls and not follows_a_turn):
        return
    if follows_a_turn:
        _keep_message(tx, run, Speaker.USER, prompt.newest)
    elif tx.repo.has_seen(run.session):
        _keep_message(tx, run, Speaker.RETOLD, prompt.newest)
    else:
        _keep_history(tx, run, prompt.rounds, has_failed)
    if _trusts(tx, SYSTEM):
        _keep(tx, run, Speaker.SYSTEM, prompt.instructions)


def keep_reply(tx: Transaction, run: Run, text: str, calls: Sequence[Call]) -> None:
    """It grounds nothing. It is kept so that a summary of it is not taken for the user's words."""
    # A title may be made up before the message that it is about has been seen.
    if _trusts(tx, USER) and tx.repo.has_seen(run.session):
        _keep(tx, run, Speaker.MODEL, [text, *(jsontext.dumps(call.args).decode() for call in calls)])


def words_of_arguments(tx: Transaction, call: Call) -> bytes | None:
    """None unless some rule trusts the tool's results."""
    if not _trusts_tool(tx, call.tool):
        return None
    return words_in_source(jsontext.dumps(call.args).decode())


def keep_result(tx: Transaction, run: Run, tool: ToolName, texts: Sequence[str], echoed: bytes | None) -> None:
    """`echoed` are the words of the call's arguments. Without them, as for a failed call, it grounds nothing."""
    if echoed is not None:
        _keep(tx, run, Speaker.TOOL, texts, tool, echoed)
    elif _trusts(tx, USER):
        _keep(tx, run, Speaker.MODEL, texts)


def _keep_history(tx: Transaction, run: Run, rounds: Sequence[Round], has_failed: Callable[[Result], bool]) -> None:
    """A conversation that began elsewhere is taken as its client gives it."""
    for earlier, each in zip([Round(), *rounds], rounds, strict=False):
        for result in each.results:
            asked = (call for call in earlier.calls if call.id == result.call_id and result.tool in ("", call.name))
            past = next(asked, None)
            call = Call.parse(past.id, past.name, past.arguments, result.namespace) if past else None
            echoed = words_of_arguments(tx, call) if call and not has_failed(result) else None
            keep_result(tx, run, call.tool if call else result.tool_name, result.texts, echoed)
        _keep_message(tx, run, Speaker.USER, each)


def _keep_message(tx: Transaction, run: Run, speaker: Speaker, message: Round) -> None:
    if _trusts(tx, USER):
        _keep(tx, run, speaker, [_CLIENTS_OWN.sub(" ", text) for text in message.user_text])


def _keep(
    tx: Transaction, run: Run, speaker: Speaker, texts: Iterable[str], tool: ToolName = NO_TOOL, echoed: bytes = b""
) -> None:
    repo, is_trusted = tx.repo, speaker is not Speaker.MODEL
    for text in filter(str.strip, texts):
        if not repo.has_seen(run.session, key := digest(speaker, *tool, echoed.hex(), text)):
            row = speaker, words_in_source(text), *tool, echoed
            repo.add_seen_text(run.session, key, row, is_trusted)
            if oldest := repo.forget_seen_texts(run.session):
                repo.add_seen_text(run.session, Speaker.FORGOTTEN, (Speaker.FORGOTTEN, b"", "", "", b""), False, oldest)


def _trusts(tx: Transaction, speaker: str) -> bool:
    return any(demand.trusts(speaker) for demand in tx.policy.grounding)


def _trusts_tool(tx: Transaction, tool: ToolName) -> bool:
    return any(tool.matches(demand.tools, narrow=True) for demand in tx.policy.grounding)
