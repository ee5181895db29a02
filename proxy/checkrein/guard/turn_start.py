"""The start of a turn: whether the run may ask its model, and what is reserved for that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from checkrein.core.conversation import Caller, Prompt
from checkrein.core.events import EventType
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.core.usage import Cost, Priced, Usage
from checkrein.guard.checks.requests import RuleMatches, check_request
from checkrein.guard.decisions import Stop
from checkrein.guard.facts import counters_of
from checkrein.guard.lifecycle import end_run
from checkrein.guard.limits.budgets import Account, accounts_of, charged_accounts
from checkrein.guard.limits.loops import LoopState
from checkrein.guard.limits.violations import LimitViolation
from checkrein.guard.limits.warnings import warn_if_nearly_spent
from checkrein.guard.report_mode import enforce, is_enforced
from checkrein.guard.transactions import Transaction
from checkrein.policy.rules import ActiveRequestRule
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason
from checkrein.runs.turns import Turn

# A typical reply. Reserving the model's maximum would let a few concurrent turns use up a budget that they never touch.
OUTPUT_GUESS = 500


class Objection(NamedTuple):
    violation: LimitViolation
    enforced: bool


@dataclass(frozen=True)
class TurnRequest:
    caller: Caller
    prompt: Prompt
    input_tokens: int  # An estimate, after any edits.
    thread: int | None = None  # The one that it continues. None starts a new one.
    is_retry: bool = False  # We are asking the model again for a reply that the agent still waits for.
    loops: LoopState = field(default_factory=LoopState)
    other_models: Callable[[], list[str]] = list  # Fallbacks and advisors.
    hosted_tools: Callable[[], list[str]] = list
    tool_edits: str = ""
    upstream: str = ""
    objections: Sequence[Objection] = ()  # From the policy's `checks`.
    details: Json = field(default_factory=dict)  # For the turn's event.


@dataclass(frozen=True)
class Started:
    turn: Turn
    rules: RuleMatches  # Those that match and do not deny.
    last_turn_of: str  # The scope of a budget that allows no turn after this one, if there is one.


@dataclass(frozen=True)
class Refused:
    """Unlike a stop, this is not for good: the same request can pass once the policy has changed."""

    violation: LimitViolation


def start_turn(tx: Transaction, run: Run, request: TurnRequest) -> Started | Refused | Stop:
    accounts, prompt = accounts_of(tx, run), request.prompt
    has_dollars = any(account.budget.usd is not None for account in accounts)
    input_micro_usd = tx.cost(Usage(request.input_tokens), prompt.model).micro_usd if has_dollars else 0
    over_budget = [account.check_turn(request.input_tokens, input_micro_usd) for account in accounts]
    stops = [each for each in (*request.loops.violations, *over_budget) if each and enforce(tx, run, each)]
    if run.refusal or stops:
        return Stop.of(run, stops[0].message if stops else "")

    rules = check_request(tx.policy, prompt, request.other_models, request.hosted_tools, counters_of(run))
    objections = [Objection(_denial(tx, each, reason), each.enforced) for each, reason in rules if each.rule.effect]
    objections += request.objections
    guess = Usage(request.input_tokens, min(OUTPUT_GUESS, prompt.max_output_tokens or OUTPUT_GUESS))
    cost = tx.cost(guess, prompt.model)
    if has_dollars and (violation := _unpriced(tx, prompt.model, cost, accounts)):
        objections.append(Objection(violation, is_enforced(tx.policy, violation)))
    for violation, enforced in objections:
        _record_refusal(tx, run, request, violation, enforced)
        if enforced:
            return Refused(violation)

    last_turn_of = next((account.scope for account in accounts if account.is_at_last_turn), "")
    turn = _open_turn(tx, run, request, accounts, guess.input + guess.output, cost.micro_usd)
    warn_if_nearly_spent(tx, run, accounts, more_turns=1)
    return Started(turn, rules, last_turn_of)


def is_sure_to_stop(tx: Transaction, run: Run, loops: LoopState) -> bool:
    """True only if `start_turn` will stop the run, however small the request."""
    violations = (*loops.violations, *(account.check_turn(0, 0) for account in accounts_of(tx, run)))
    return bool(run.refusal) or any(each and is_enforced(tx.policy, each) for each in violations)


def _open_turn(
    tx: Transaction,
    run: Run,
    request: TurnRequest,
    accounts: Sequence[Account],
    reserved_tokens: int,
    reserved_micro_usd: int,
) -> Turn:
    prompt, number = request.prompt, run.turns + 1
    turn = Turn(
        run.id,
        number,
        request.thread or number,
        started_at=tx.now,
        alive_at=tx.now,
        estimated_input=request.input_tokens,
        reserved_tokens=reserved_tokens,
        reserved_micro_usd=reserved_micro_usd,
        step_hashes=request.loops.step_hashes,
        failures=request.loops.failures,
        tool_edits=request.tool_edits,
        upstream=request.upstream,
        end_user=run.latest_user,
        counts_user=any(account.scope == "user" for account in accounts),
        has_period_budget=any(account.period for account in accounts),
    )
    tx.repo.save_turn(turn)
    run.open_turn(turn)
    if not request.is_retry:
        run.enter_thread(turn, request.caller)
    charged = charged_accounts(run, turn.end_user, turn.counts_user)
    tx.repo.add_usage(charged, tx.now, 1, turn.reserved_tokens, turn.reserved_micro_usd)
    instructions = {"instructions": prompt.instructions} if turn.thread == turn.number else {}
    run.record(
        EventType.TURN_STARTED,
        tx.now,
        {"prompt": prompt.newest.user_text} | instructions,
        turn=turn.number,
        thread=turn.thread,
        **request.details,
        **({"user": turn.end_user} if turn.end_user else {}),
        model=printable(prompt.model),
        reserved_tokens=turn.reserved_tokens,
    )
    return turn


def _record_refusal(tx: Transaction, run: Run, request: TurnRequest, violation: LimitViolation, enforced: bool) -> None:
    cause = {"limit": violation.limit, "model": printable(request.prompt.model)} | violation.details
    run.record(EventType.REQUEST_REFUSED, tx.now, None, **cause, message=violation.message, enforced=enforced)
    if not enforced:
        return
    run.count_denial()
    if request.caller.may_be_main or not run.turns:
        run.set_last_outcome(violation.reason)
        # Later in a run it stays open, or a client that falls back to another model would get a new budget.
        if not (run.name or run.turns):
            end_run(tx, run, violation.reason, **cause)


def _denial(tx: Transaction, rule: ActiveRequestRule, reason: str) -> LimitViolation:
    message = f'The request was refused by rule "{rule.id}". {reason}'.rstrip()
    whose = next(each for each in tx.policy.members if rule in each.request_rules)
    return LimitViolation(StopReason.DENIED, "requests", message, {"rules": [rule.id]}).of(whose)


def _unpriced(tx: Transaction, model: str, cost: Cost, accounts: Sequence[Account]) -> LimitViolation | None:
    """For the widest budget in dollars, if there is one. A baseline's comes first, and needs a price of its own."""
    first = tx.policy.members[0]
    of_the_baseline = [each for each in accounts if first.is_baseline and each.policy is first]
    if of_the_baseline and tx._replace(policy=first).cost(Usage(1), model).priced is not Priced.UNKNOWN:
        of_the_baseline = []
    for account in reversed([*(accounts if cost.priced is Priced.UNKNOWN else ()), *of_the_baseline]):
        if account.budget.usd is not None:
            limit, policy = f"limits.{account.scope}.usd", account.policy
            advice = f'Give it one under "prices" in the {"baseline" if policy and policy.is_baseline else "policy"}.'
            message = f'The model "{printable(model)}" has no price, so {limit} cannot be kept. {advice}'
            return LimitViolation(StopReason.UNPRICED, limit, message, policy.origin if policy else {})
    return None
