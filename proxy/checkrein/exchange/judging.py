"""The verdict on a reply's calls, which are released all together or not at all."""

from dataclasses import dataclass, field

from checkrein.core.bounds import Match
from checkrein.core.calls import Call, Effect, Verdict
from checkrein.core.conversation import Reply
from checkrein.core.events import EventType
from checkrein.core.jsontext import Json
from checkrein.core.notices import denial_notice
from checkrein.core.text import printable
from checkrein.exchange.endings import enforce
from checkrein.policy.conditions import RunFacts
from checkrein.policy.decider import Policy
from checkrein.runs import repeats
from checkrein.runs.limits import Breach
from checkrein.runs.model import ReleasedCall, Run, Turn
from checkrein.runs.states import StopReason
from checkrein.store.ledger import Ledger


@dataclass(frozen=True)
class Judgement:
    released: bool = False
    stopped: bool = False  # The run was stopped, and the calls with it.
    notice: str = ""  # Set if a call was denied.
    rules: list[str] = field(default_factory=list)


def judge(ledger: Ledger, run: Run, turn: Turn, reply: Reply, policy: Policy, now: float) -> Judgement:
    if not (reply.calls or reply.shadows):
        return Judgement()
    judged = [(call, policy.decide(call, _facts(run, earlier))) for earlier, call in enumerate(reply.calls)]
    shadows = [(shadow, policy.decide(shadow, _facts(run, 0))) for shadow in reply.shadows]
    judged += [(shadow, verdict) for shadow, verdict in shadows if verdict.effect is not Effect.ALLOW]
    denied = [(call, verdict) for call, verdict in judged if verdict.withholds]

    looping = None if denied else _repeated_call(ledger, turn, reply.calls, policy)
    stopped = run.stop_reason is StopReason.CANCELLED or bool(looping and policy.enforced)
    released = not (denied or stopped)
    records = [_record(run, turn, position, *each, released, now) for position, each in enumerate(judged)]
    if looping:
        enforce(ledger, run, looping, policy.enforced, now)
    if stopped:
        return Judgement(stopped=True)
    if denied:
        rules = list(dict.fromkeys(rule for _, verdict in denied for rule in verdict.rules))
        return Judgement(notice=denial_notice(denied), rules=rules)

    for record in records[: len(reply.calls)]:
        ledger.save_call(record)
        run.tool_calls += 1
        run.record(EventType.CALL_RELEASED, now, None, **record.identity)
    return Judgement(released=bool(reply.calls))


def _facts(run: Run, earlier_in_reply: int) -> RunFacts:
    """Counting the calls before it in the same reply stops a batch from slipping under `run.tool_calls`."""
    return RunFacts(
        run.id, run.name or "", run.session, run.turns, run.tool_calls + earlier_in_reply, run.tokens, run.usd
    )


def _repeated_call(ledger: Ledger, turn: Turn, calls: list[Call], policy: Policy) -> Breach | None:
    """Under `match: call` no result can excuse a repeat, so it is stopped before it runs."""
    if policy.repeats.match is not Match.CALL:
        return None
    digests = [call.digest for call in calls if not repeats.is_ignored(call.name, policy.repeats)]
    counts = (digests.count(each) + ledger.count_answered(turn.run, turn.thread, each) for each in set(digests))
    return repeats.check_repeats(max(counts, default=0), policy.repeats)


def _record(
    run: Run, turn: Turn, position: int, call: Call, verdict: Verdict, released: bool, now: float
) -> ReleasedCall:
    """Write the call's events, and return what is kept of it if it is released."""
    decision: Json = {"verdict": verdict.effect, "rules": list(verdict.rules), "enforced": verdict.enforced}
    id, tool, content = printable(call.id, 300), printable(call.name), {"args": call.args}
    record = ReleasedCall(run.id, turn.number, position, turn.thread, id, tool, call.digest, now, run.seq + 1, decision)
    run.record(
        EventType.CALL_PROPOSED,
        now,
        content,
        **record.identity,
        namespace=printable(call.namespace),
        digest=record.digest,
    )
    run.record(
        EventType.CALL_DECIDED,
        now,
        content,
        **record.identity,
        **decision,
        reason=verdict.reason,
        revision=verdict.revision,
        withheld=not released,
    )
    return record
