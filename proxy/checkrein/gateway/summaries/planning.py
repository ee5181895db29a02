"""Deciding, as a turn starts, which summary its request gets and whether a new one is due."""

from dataclasses import replace
from typing import NamedTuple

from checkrein.core.conversation import CHARS_PER_TOKEN, Prompt
from checkrein.core.events import EventType
from checkrein.core.policy_keys import Context
from checkrein.core.usage import Priced, Usage
from checkrein.gateway.context import RequestContext
from checkrein.gateway.edits import Edits
from checkrein.guard.checks.named_models import why_forbidden
from checkrein.guard.limits.budgets import accounts_of
from checkrein.guard.transactions import Transaction
from checkrein.runs.model import Run
from checkrein.runs.summaries import Backoff, Summary, chars_in, history_keys, is_worth_it, reply_count, results_in
from checkrein.runs.turns import Turn
from checkrein.wire.summaries.history import removable_turns

SIGNED_THINKING = "the history has signed thinking, which a summary would make invalid"
# How long a claim outlasts its writer's time limit, for the summary to be stored.
_STORING_SECONDS = 5
_TYPICAL_OUTPUT_TOKENS = 1000


class SummaryPlan(NamedTuple):
    turn: Turn
    standing: Summary | None  # The latest that was made for this history.
    claim: Summary | None = None  # One that is yet to be written.
    settings: Context | None = None  # Set if it is this request that is to write it.


def plan_summary(tx: Transaction, run: Run, context: RequestContext, edits: Edits, turn: Turn) -> SummaryPlan | None:
    """Call it once the turn has started, so that a run which is stopped or refused pays for no summary."""
    standing, settings = edits.summary, tx.policy.in_force.context
    if edits.summaries and edits.summaries[-1].claimed_until and not context.is_retry:
        return SummaryPlan(turn, standing, edits.summaries[-1])
    if settings.summarize_above and (claim := _claim_if_due(tx, run, context, edits, turn, settings)):
        return SummaryPlan(turn, standing, claim, settings)
    return SummaryPlan(turn, standing) if standing else None


def _claim_if_due(
    tx: Transaction, run: Run, context: RequestContext, edits: Edits, turn: Turn, settings: Context
) -> Summary | None:
    request, prompt = context.request, context.request.prompt
    if context.is_retry or context.caller.is_side_request or request.is_compaction or request.is_warm_up:
        return None
    backoff = tx.repo.summary_backoff(run.session) if edits.summary else None
    if backoff and edits.summary and backoff.history_key == edits.summary.history_key:
        tx.repo.save_summary_backoff(run.session, Backoff())
    if turn.estimated_input <= (settings.summarize_above or 0) or prompt.resume_token:
        return None
    if obstacle := _obstacle(prompt) or _forbidden_writer(tx, run, context, settings):
        _say_why_not(tx, run, turn, obstacle)
        return None
    if not (chars := chars_to_summarise(prompt, edits, settings, turn.estimated_input * CHARS_PER_TOKEN)):
        return None
    backoff = tx.repo.summary_backoff(run.session)
    if backoff.requests_to_skip:
        tx.repo.save_summary_backoff(run.session, replace(backoff, requests_to_skip=backoff.requests_to_skip - 1))
        return None
    if objection := _budgets_objection(tx, run, chars // CHARS_PER_TOKEN, writer_of(settings, prompt)):
        _say_why_not(tx, run, turn, objection)
        return None

    claim = Summary(
        history_keys(prompt, context.head.dialect.name)[-1],
        reply_count(prompt),
        claimed_until=tx.now + settings.summary_timeout + _STORING_SECONDS,
        agents_end=reply_count(prompt) - settings.keep_turns,
    )
    tx.repo.save_summary(run.session, claim)
    tx.repo.save_summary_backoff(run.session, backoff.after_attempt(claim.history_key))
    return claim


def writer_of(settings: Context, prompt: Prompt) -> str:
    """The model's name, without its upstream."""
    return settings.summary_model.partition("/")[2] if settings.summary_model else prompt.model


def _obstacle(prompt: Prompt) -> str:
    if prompt.continues:
        return "the provider keeps the history"
    if prompt.binds_thinking:
        return SIGNED_THINKING
    if reply_count(prompt) > 1 and not any(each.entries for each in prompt.rounds[1:]):
        return "the agent keeps all its turns in one message"
    return ""


def _forbidden_writer(tx: Transaction, run: Run, context: RequestContext, settings: Context) -> str:
    """The agent's own model has been admitted already, and a baseline's is the operator's choice."""
    first = tx.policy.members[0]
    if not settings.summary_model or (first.is_baseline and first.settings.context.summary_model):
        return ""
    return why_forbidden(tx, run, context.guard.side_requests, settings.summary_model)


def chars_to_summarise(prompt: Prompt, edits: Edits, settings: Context, all_chars: int) -> int:
    """0 unless a summary is worth making."""
    start, end = edits.summary.agents_end if edits.summary else 0, reply_count(prompt) - settings.keep_turns
    removable = removable_turns(prompt, start, end, settings.keep_tools)
    results = set(map(id, results_in(prompt, removable)))
    chars = chars_in(prompt, removable) - sum(edit.saves(each) for each, edit in edits.results if id(each) in results)
    return chars if is_worth_it(len(removable), chars, all_chars, settings.step, not edits.summary) else 0


def _budgets_objection(tx: Transaction, run: Run, input_tokens: int, model: str) -> str:
    cost = tx.cost(Usage(input_tokens, _TYPICAL_OUTPUT_TOKENS), model)
    for account in accounts_of(tx, run):
        if cost.priced is Priced.UNKNOWN and account.budget.usd is not None:
            return f"its model has no price, so limits.{account.scope}.usd could not be kept"
        if violation := account.check_turn(input_tokens + _TYPICAL_OUTPUT_TOKENS, cost.micro_usd):
            return f"too little is left of {violation.limit}"
    return ""


def _say_why_not(tx: Transaction, run: Run, turn: Turn, reason: str) -> None:
    if run.is_first_mention(f"summary: {reason}"):
        run.record(EventType.SUMMARY_SKIPPED, tx.now, None, turn=turn.number, reason=reason)
