"""Asking the model again within one request, and recording what the agent did not see of that."""

from checkrein.core import notices
from checkrein.core.calls import Feedback
from checkrein.core.conversation import Reply
from checkrein.core.jsontext import Json
from checkrein.gateway.context import RequestContext
from checkrein.gateway.delivery import Delivery
from checkrein.guard.decisions import Retry, RetryCause
from checkrein.guard.transactions import Transaction
from checkrein.runs.hidden_turns import Attempts, HiddenTurns, keys_of_last_reply, text_length
from checkrein.runs.rewritten import edit_keys_of_next_reply
from checkrein.runs.turns import Turn
from checkrein.wire.clients import is_read_by_a_person


async def next_attempt(context: RequestContext, turn: Turn, retry: Retry, delivery: Delivery) -> RequestContext:
    """Drop the rest of the reply, and give the request that puts it and our feedback before the model."""
    steering, before, reply = context.head.dialect.steering, context.attempts, delivery.gate.reply()
    entries = steering.entries(delivery.events_as_they_came(), context.request.body)
    if context.request.prompt.is_text_agent and not reply.native_calls:
        entries = steering.without_thinking(entries)  # It would be bound to a history that the agent may rewrite.
    response = _response_to(retry, reply, entries, context)
    is_simulated, lines = retry.cause is RetryCause.SIMULATED, _lines_about(retry, context, delivery)
    attempts = Attempts(
        turn.run,
        turn.thread,
        hidden=[*before.hidden, *entries, *response],
        last_id=reply.id,
        context_tokens=turn.context_tokens,
        retries=before.retries + (retry.cause in (RetryCause.DENIED, RetryCause.ANSWER_REJECTED)),
        simulations=before.simulations + is_simulated,
        unanswered=before.unanswered + (retry.cause is RetryCause.UNAPPROVED),
        lines=before.lines + lines,
        container=reply.container or before.container,
    )
    await delivery.break_off(lines)
    if is_simulated:
        delivery.agent.extra_headers["x-checkrein-simulated"] = "true"
    request = context.request.unedited_copy()
    if context.request.prompt.is_text_agent:
        request.text_shown = _text_shown(delivery)
    if attempts.container:
        request.use_container(attempts.container)
    return context._replace(request=request, attempts=attempts)


def _response_to(retry: Retry, reply: Reply, entries: list[Json], context: RequestContext) -> list[Json]:
    """Our feedback, in the form in which the model expects it."""
    steering, protocol, feedback = context.head.dialect.steering, context.request.text_protocol, retry.feedback
    if reply.native_calls:  # The provider wants a result for a call that is only a final answer, too.
        given = {(each.call.id, each.call.digest): each for each in feedback}
        otherwise = retry.message or notices.not_run_result(False)
        feedback = [given.get((call.id, call.digest), Feedback(call, otherwise, True)) for call in reply.native_calls]
    elif protocol and feedback:
        return [steering.user_message("\n\n".join(protocol.write_result(call, text) for call, text, _ in feedback))]
    return steering.results(entries, feedback) if feedback else [steering.user_message(retry.message)]


def _text_shown(delivery: Delivery) -> str:
    """The agent will parse it together with the next attempt, so that is how the next attempt has to be read."""
    text = delivery.as_shown()[0].text if delivery.has_shown_something else ""
    return f"{text}\n\n" if text else ""


def _lines_about(retry: Retry, context: RequestContext, delivery: Delivery) -> list[str]:
    """What the agent's reply says about calls that it never gets."""
    prompt = context.request.prompt
    if prompt.needs_structure or prompt.is_text_agent:  # A line of prose would spoil a reply that a program parses.
        return []
    if retry.cause is RetryCause.SIMULATED:
        return [notices.simulation_line(each.call for each in retry.feedback if not each.is_error)]
    worded = context.guard.policy.settings.notices
    if worded.for_unapproved if retry.cause is RetryCause.UNAPPROVED else worded.denied:  # The line names the rule.
        return []
    if retry.denied and is_read_by_a_person(context.caller) and not delivery.has_checked_answer:
        return [notices.steered_line(retry.denied)]
    return []


def record_hidden_turns(tx: Transaction, context: RequestContext, turn: int, delivery: Delivery, notice: str) -> None:
    """The reply is read as the agent will read it, since that is what its next request quotes."""
    dialect, request, run = context.head.dialect, context.request, tx.repo.run(context.attempts.run)
    shown, shown_events, last_events = delivery.as_shown()
    if shown.complete and not shown.failed:
        tx.repo.add_correlation_ids(context.correlation.of_reply(shown, notice), run, turn, tx.now)
    resent = request.followed_by(dialect.steering.entries(shown_events, request.body)).prompt
    if request.prompt.is_text_agent:
        keys = edit_keys_of_next_reply(request.prompt, shown.keys)
    else:
        keys = keys_of_last_reply(resent) if resent.newest.replied else []
    final, last_id = dialect.steering.entries(last_events, request.body), delivery.gate.reply().id
    turns = HiddenTurns(
        dialect.name,
        keys,
        context.attempts.hidden,
        final,
        bool(resent.newest.signatures),
        shown.id,
        last_id,
        text_length(resent.newest),
    )
    tx.repo.save_hidden_turns(run.session, turns)
