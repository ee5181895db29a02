"""The transaction after the provider has answered: settle usage, record verdicts, move the run on."""

from checkrein.core.conversation import Caller, Usage, Withheld
from checkrein.core.errors import Cause, RefusalError
from checkrein.core.events import EventType
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.exchange.endings import end_run, refuse
from checkrein.exchange.judging import Judgement, judge
from checkrein.exchange.outcomes import Ending, Outcome, Ruling
from checkrein.exchange.parties import Arrival
from checkrein.policy.decider import Policy
from checkrein.policy.schema import OnDeny
from checkrein.runs.limits import estimate_usage
from checkrein.runs.model import Run, Turn
from checkrein.runs.states import State, StopReason
from checkrein.store.ledger import Ledger
from checkrein.upstream.prices import Prices


def settle(
    ledger: Ledger, arrival: Arrival, opened: Turn, ending: Ending, policy: Policy, prices: Prices, now: float
) -> Ruling:
    turn, reply = ledger.turn(opened.run, opened.number), ending.reply
    run = charge(ledger, turn, ending, prices, now, _describe_request(arrival))
    run.updated_at = now

    was_read_whole = ending.outcome in (Outcome.REPLIED, Outcome.PROVIDER_ERROR)
    judgement = judge(ledger, run, turn, reply, policy, now) if was_read_whole else Judgement()
    _move_on(ledger, run, turn, arrival.caller, ending, judgement, now)
    ruling = _rule(run, arrival, ending, judgement, policy)

    if ending.outcome is Outcome.REPLIED:
        if reply.resumable and not judgement.released:
            explanation = judgement.notice or run.refusal
            turn.withheld = [Withheld(printable(call.id), printable(call.kind), explanation) for call in reply.calls]
        ledger.add_marks(arrival.marks.of_reply(reply, judgement.notice), run, turn.number, now)
    if ending.will_be_retried and turn.thread == turn.number:
        ledger.add_marks([arrival.marks.request], run, turn.number, now)
    ledger.save_turn(turn)
    return ruling


def charge(ledger: Ledger, turn: Turn, ending: Ending, prices: Prices, now: float, request: Json) -> Run:
    """Swap the turn's reservation for what it used. The caller saves the turn."""
    run, reply = ledger.run(turn.run), ending.reply
    assert run is not None
    if turn.alive_at is None:  # It was taken for lost and charged by estimate, while its process was only stalled.
        return ledger.changing(run)
    is_free = ending.outcome in (Outcome.PROVIDER_ERROR, Outcome.NOT_SENT)
    estimated = not is_free and not (reply.usage and reply.complete and ending.outcome is Outcome.REPLIED)
    usage = estimate_usage(reply, turn.estimated_input) if estimated else reply.usage or Usage()
    micro_usd = prices.micro_usd(usage, reply.model, request.get("model", run.model))

    turn.alive_at, turn.context_tokens = None, usage.input + usage.output
    run.open_turns -= 1
    run.reserved_tokens -= turn.reserved_tokens
    run.input_tokens += usage.input
    run.output_tokens += usage.output
    run.micro_usd += micro_usd or 0
    run.estimated |= estimated
    ledger.changing(run).record(
        EventType.TURN_COMPLETED,
        now,
        {"reply": reply.text} | request.pop("content", {}),
        **request,
        turn=turn.number,
        outcome=ending.outcome,
        failed=ending.provider_failed,
        status=ending.status,
        started_at=turn.started_at,
        first_chunk_after=ending.first_chunk_after,
        response_id=printable(reply.id),
        response_model=printable(reply.model),
        finish_reason=printable(reply.finish_reason),
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        reasoning_tokens=usage.reasoning,
        estimated=estimated,
        usd=None if micro_usd is None else micro_usd / 1e6,
    )
    return run


def _describe_request(arrival: Arrival) -> Json:
    envelope, prompt = arrival.envelope, arrival.request.prompt
    return {
        "dialect": envelope.dialect.name,
        "host": envelope.target.base.host,
        "port": envelope.target.base.port,
        "model": printable(prompt.model),
        "streamed": prompt.streamed,
        "content": {"prompt": prompt.newest.user_text},
    }


def _move_on(
    ledger: Ledger, run: Run, turn: Turn, caller: Caller, ending: Ending, judgement: Judgement, now: float
) -> None:
    is_main = turn.thread == run.main_thread
    if is_main:
        run.main_is_busy = judgement.released
    if not run.is_open:
        return
    outcome = _thread_outcome(ending, judgement)
    speaks_for_run = is_main and not caller.is_side_request
    if speaks_for_run or run.name or run.main_thread is None:
        run.last_outcome = outcome
    if ending.will_be_retried:
        run.move_to(State.RETRY_SCHEDULED)
        return
    run.move_to(State.RUNNING)
    if run.name or not speaks_for_run:
        return
    if outcome is StopReason.DENIED:
        end_run(ledger, run, outcome, now, judgement.notice, rules=judgement.rules)
    elif outcome is StopReason.FINAL_ANSWER:
        end_run(ledger, run, outcome, now)
    elif outcome is StopReason.PROVIDER_ERROR and run.turns == 1:
        # Later in a run, clients recover from such errors, as by compacting a history that has grown too long.
        end_run(ledger, run, outcome, now, status=ending.status)


def _thread_outcome(ending: Ending, judgement: Judgement) -> StopReason | None:
    """None if the thread goes on."""
    if ending.provider_failed:
        return StopReason.PROVIDER_ERROR
    if judgement.notice:
        return StopReason.DENIED
    reply = ending.reply
    if ending.outcome is Outcome.REPLIED and reply.complete and not (reply.calls or reply.unfinished):
        return StopReason.FINAL_ANSWER
    return None


def _rule(run: Run, arrival: Arrival, ending: Ending, judgement: Judgement, policy: Policy) -> Ruling:
    if judgement.stopped:
        return Ruling(refusal=refuse(run, arrival.marks.request))
    wants_error = policy.on_deny is OnDeny.ERROR or arrival.request.prompt.needs_structure
    # The provider's own error stays the provider's, less any call that it echoes.
    if not (judgement.notice and wants_error) or ending.provider_failed:
        return Ruling(notice=judgement.notice)
    if run.stop_reason is StopReason.DENIED:
        return Ruling(refusal=refuse(run, arrival.marks.request))
    return Ruling(refusal=RefusalError(Cause.DENIED, judgement.notice))
