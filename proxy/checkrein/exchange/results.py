"""Taking in a request's tool results: record them, look for a loop, and decide their edits."""

from dataclasses import dataclass

from checkrein.core.bounds import Match
from checkrein.core.conversation import Prompt, Result
from checkrein.core.events import EventType
from checkrein.core.text import digest, printable
from checkrein.policy.decider import Policy
from checkrein.runs import repeats
from checkrein.runs.edits import Edit, Located, decide_edit, locate_results
from checkrein.runs.joining import Parent, pair_results, words_of
from checkrein.runs.limits import Breach
from checkrein.runs.model import CallState, ReleasedCall, Run
from checkrein.store.ledger import Ledger

Pair = tuple[Result, ReleasedCall | None]


@dataclass(frozen=True)
class Intake:
    trail: list[str]
    loop: Breach | None
    edits: list[tuple[Result, Edit]]  # For the whole history, old and new.


def take_results(ledger: Ledger, run: Run, parent: Parent | None, prompt: Prompt, policy: Policy, now: float) -> Intake:
    results = prompt.newest.results
    pairs = list(zip(results, pair_results(parent.calls if parent else [], results), strict=True))
    if parent and parent.calls and results and parent.run.session == run.session:
        _record_results(ledger, parent, prompt, pairs, now)

    trail, count = _count_repeats(ledger, run, parent, prompt, pairs, policy)
    warn, loop = policy.repeats.warn, repeats.check_repeats(count, policy.repeats)
    warn_at = count if warn is not None and count >= warn and not loop else 0

    located = locate_results(prompt)
    # Only results that the model has not yet replied to are decided on. Older ones that we never saw stay as they are.
    for position, (place, pair) in enumerate(zip(located[len(located) - len(pairs) :], pairs, strict=True), 1):
        _decide(ledger, run, place, pair, warn_at if position == len(pairs) else 0, policy, now)
    recorded = ledger.edits(run.session) if located else {}
    edits = [(place.result, edit) for place in located if recorded and (edit := recorded.get(place.anchor))]
    return Intake(trail, loop if policy.repeats.match is Match.CYCLE else None, edits)


def _record_results(ledger: Ledger, parent: Parent, prompt: Prompt, pairs: list[Pair], now: float) -> None:
    if parent.turn.answered_with is None:
        parent.turn.answered_with = words_of(prompt.newest)
        ledger.save_turn(parent.turn)
    for result, call in pairs:
        if call is None or call.state is CallState.ANSWERED:
            continue
        text = "\n".join(result.texts)
        ledger.changing(parent.run).record(
            EventType.CALL_RESULT_SEEN,
            now,
            ledger.stored_arguments(call) | {"result": text},
            **call.identity,
            **call.verdict,
            released_at=call.released_at,
            late=call.state is CallState.UNANSWERED,
            chars=len(text),
            digest=digest(text),
        )
        call.state = CallState.ANSWERED
        ledger.save_call(call)


def _count_repeats(
    ledger: Ledger, run: Run, parent: Parent | None, prompt: Prompt, pairs: list[Pair], policy: Policy
) -> tuple[list[str], int]:
    """The thread's trail, and how often its newest step has now occurred.

    The trail is the parent turn's plus one step, so a request that is sent twice counts once.
    """
    settings = policy.repeats
    answered = [(result, call) for result, call in pairs if call]
    if parent is None or parent.run is not run or not answered:
        return [], 0
    if settings.match is Match.CALL:
        watched = [call for _, call in answered if not repeats.is_ignored(call.tool, settings)]
        return [], max((ledger.count_answered(run.id, call.thread, call.digest) for call in watched), default=0)
    answers = [repeats.Answer(call.tool, call.digest, result.texts) for result, call in answered]
    trail = repeats.extend_trail(parent.turn.trail, answers, prompt.newest.attachments, settings)
    return trail, 0 if trail is parent.turn.trail else repeats.count_cycles(trail)


def _decide(ledger: Ledger, run: Run, place: Located, pair: Pair, warn_at: int, policy: Policy, now: float) -> None:
    result, call = pair
    tool = call.tool if call else printable(result.tool)
    edit = decide_edit(result, policy.outputs.cap_for(tool), repeats.warning(warn_at) if warn_at else "")
    is_new = ledger.decide_edit(run.session, place.anchor, place.fingerprint, edit if policy.enforced else None)
    if not (edit and is_new):
        return
    about = {"tool": tool, "call_id": printable(result.call_id), "enforced": policy.enforced}
    if edit.max_chars is not None:
        chars = sum(map(len, result.texts))
        run.record(EventType.OUTPUT_CAPPED, now, None, **about, chars=chars, max_chars=edit.max_chars)
    if edit.note:
        run.record(EventType.REPEAT_WARNED, now, None, **about, count=warn_at)
