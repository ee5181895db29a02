"""What came of asking a model, and charging the run for it."""

from dataclasses import dataclass, field
from enum import StrEnum

from checkrein.core import jsontext
from checkrein.core.conversation import CHARS_PER_TOKEN, Reply
from checkrein.core.events import EventType, Record
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.core.usage import Cost, Priced, Usage
from checkrein.guard.limits.budgets import charged_accounts, period_accounts_of
from checkrein.guard.limits.warnings import warn_if_nearly_spent
from checkrein.guard.transactions import Transaction
from checkrein.runs.model import Run
from checkrein.runs.turns import Turn

_MOST_CHARS_OF_A_MESSAGE, _MOST_CHARS_MASKED = 300, 5000


class Outcome(StrEnum):
    REPLIED = "replied"
    PROVIDER_ERROR = "provider_error"  # An error status, or no connection.
    BROKEN = "broken"  # A reply that began well and could not be read to its end.
    HUNG_UP = "hung_up"
    CANCELLED = "cancelled"
    LOST = "lost"  # The process died with the turn open.
    UNFETCHED = "unfetched"  # It ran in the background, and its agent did not come back for the reply.
    NOT_SENT = "not_sent"


@dataclass(frozen=True)
class UpstreamResult:
    outcome: Outcome
    reply: Reply = field(default_factory=Reply)
    status: int = 0  # The provider's, for the record.
    is_retryable: bool = False  # If the provider failed: clients take the failure for a passing one.
    first_chunk_after: float | None = None
    error_message: str = ""  # The provider's.

    @property
    def provider_failed(self) -> bool:
        return self.outcome in (Outcome.PROVIDER_ERROR, Outcome.BROKEN) or self.reply.failed

    @property
    def will_be_retried(self) -> bool:
        return self.provider_failed and self.is_retryable


@dataclass(frozen=True)
class TurnUsage:
    tokens: Usage = field(default_factory=Usage)
    is_estimated: bool = False
    asked_model: str = ""
    served_model: str = ""

    @classmethod
    def of(cls, turn: Turn, result: UpstreamResult, model: str) -> "TurnUsage":
        reply, outcome = result.reply, result.outcome
        is_free = outcome in (Outcome.PROVIDER_ERROR, Outcome.NOT_SENT) or (reply.failed and not reply.output_chars)
        if is_free or (reply.usage and reply.complete and outcome is Outcome.REPLIED):
            return cls(reply.usage or Usage(), False, model, reply.model)
        return cls(_estimate(reply, turn.estimated_input), True, model, reply.model)

    def cost(self, tx: Transaction) -> Cost:
        return tx.cost(self.tokens, self.asked_model, self.served_model)


def charge(
    tx: Transaction, run: Run, turn: Turn, result: UpstreamResult, used: TurnUsage, prompt: list[str], details: Json
) -> None:
    """Swap the turn's reservation for what it used. `prompt` and `details` go into its event."""
    turn.alive_at, turn.ended_at = None, tx.now
    if turn.number in run.open_turns:  # If not, it was charged as lost while its process was only stalled.
        cost, usage, reply = used.cost(tx), used.tokens, result.reply
        turn.context_tokens = usage.input + usage.output
        priced = cost.priced if turn.context_tokens else Priced.EXACT  # A turn that used nothing cost nothing.
        run.close_turn(turn, usage, cost.micro_usd, priced, used.is_estimated)
        error_data, error_content = _provider_message(tx, result)
        run.record(
            EventType.TURN_COMPLETED,
            tx.now,
            {"prompt": prompt, "reply": reply.text, "reasoning": reply.reasoning, **error_content},
            **details,
            **_describe(turn, result),
            **usage_fields(used, cost),
            **error_data,
        )
        beyond = turn.context_tokens - turn.reserved_tokens, cost.micro_usd - turn.reserved_micro_usd
        _charge_accounts(tx, run, turn, *beyond, priced)
    tx.repo.save_turn(turn)


def charge_undelivered(
    tx: Transaction, turn: Turn, result: UpstreamResult, used: TurnUsage, prompt: list[str], details: Json
) -> None:
    """The agent never got the end of the reply, so there is usage to record and nothing to decide."""
    run = tx.repo.find_run(turn.run)
    if run and turn.number in run.open_turns:  # A commit whose answer was lost may have gone through.
        charge(tx, run, tx.repo.turn(turn.run, turn.number), result, used, prompt, details)
        run.set_thread_busy(turn.thread, False)


def charge_unfetched(tx: Transaction, turn: Turn, model: str) -> list[int]:
    """Charge what was reserved, for a background reply that nobody has come for. Returns the estimate."""
    used = TurnUsage(Usage(turn.estimated_input, turn.reserved_tokens - turn.estimated_input), True, model)
    charge_undelivered(tx, turn, UpstreamResult(Outcome.UNFETCHED), used, [], {})
    return [used.tokens.input, used.tokens.output, used.cost(tx).micro_usd]


def correct_estimate(
    tx: Transaction, turn: Turn, result: UpstreamResult, used: TurnUsage, estimate: list[int], details: Json
) -> None:
    """The reply was fetched after all. Its event has only what it used beyond the estimate, since events are summed."""
    run, cost, usage = tx.repo.run(turn.run), used.cost(tx), used.tokens
    more_input, more_output, more_micro_usd = (
        real - charged for real, charged in zip((usage.input, usage.output, cost.micro_usd), estimate, strict=True)
    )
    turn.context_tokens = usage.input + usage.output
    run.correct_charge(more_input, more_output, more_micro_usd, cost.priced)
    _charge_accounts(tx, run, turn, more_input + more_output, more_micro_usd, cost.priced)
    beyond = TurnUsage(Usage(max(0, more_input), max(0, more_output)), used.is_estimated)
    figures = usage_fields(beyond, cost._replace(micro_usd=max(0, more_micro_usd)))
    content = {"reply": result.reply.text, "reasoning": result.reply.reasoning}
    run.record(EventType.TURN_COMPLETED, tx.now, content, **details, **_describe(turn, result), **figures, late=True)


def _charge_accounts(tx: Transaction, run: Run, turn: Turn, tokens: int, micro_usd: int, priced: Priced) -> None:
    """The amounts are beyond what the turn has been charged so far, and may be negative."""
    accounts = charged_accounts(run, turn.end_user, turn.counts_user)
    tx.repo.add_usage(accounts, turn.started_at, 0, tokens, micro_usd, priced)
    if turn.has_period_budget:
        warn_if_nearly_spent(tx, run, period_accounts_of(tx, run, turn.end_user))


def _estimate(reply: Reply, estimated_input: int) -> Usage:
    """For a reply that came with no count, or broke off before its last one."""
    chars = reply.output_chars + sum(len(call.name) + len(jsontext.dumps(call.args)) for call in reply.calls)
    known = reply.usage or Usage()
    output = max(known.output, -(-chars // CHARS_PER_TOKEN))
    return known._replace(input=known.input or estimated_input, output=output)


def _describe(turn: Turn, result: UpstreamResult) -> Json:
    return {
        "turn": turn.number,
        "thread": turn.thread,
        "outcome": result.outcome,
        "failed": result.provider_failed,
        "status": result.status,
        "started_at": turn.started_at,
        "first_chunk_after": result.first_chunk_after,
        "response_id": printable(result.reply.id),
        "response_model": printable(result.reply.model),
        "finish_reason": printable(result.reply.finish_reason),
    } | ({"user": turn.end_user} if turn.end_user else {})


def _provider_message(tx: Transaction, result: UpstreamResult) -> tuple[Json, Json]:
    """As an event's data, or as its content if it may quote the request."""
    if not result.error_message or tx.settings.record is Record.NONE:
        return {}, {}
    masked = tx.policy.masker.mask(result.error_message[:_MOST_CHARS_MASKED])
    message = {"message": printable(masked, _MOST_CHARS_OF_A_MESSAGE)}
    is_about_the_service = result.status in (401, 402, 403, 404, 429) or result.status >= 500
    return (message, {}) if is_about_the_service else ({}, message)


def usage_fields(used: TurnUsage, cost: Cost) -> Json:
    return {
        "input_tokens": used.tokens.input,
        "output_tokens": used.tokens.output,
        "cache_read_tokens": used.tokens.cache_read,
        "cache_write_tokens": used.tokens.cache_write,
        "reasoning_tokens": used.tokens.reasoning,
        "estimated": used.is_estimated,
        "usd": None if cost.priced is Priced.UNKNOWN else cost.micro_usd / 1e6,
        "priced": cost.priced,
    } | ({"priced_like": cost.like} if cost.like else {})
