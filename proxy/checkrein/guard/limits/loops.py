"""Finding loops: the same calls with the same results, one tool that keeps failing, or one call made too often."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from checkrein.core.calls import Call, ToolName
from checkrein.core.conversation import Result, ResultStatus
from checkrein.core.policy_keys import Match, Repeats
from checkrein.core.text import printable
from checkrein.guard.limits.violations import LimitViolation
from checkrein.guard.transactions import Transaction
from checkrein.policy.baseline_settings import OF_THE_BASELINE
from checkrein.policy.decider import Policy
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason
from checkrein.runs.step_hashes import AnsweredCall, count_cycles, with_step
from checkrein.runs.turns import ReleasedCall, Turn

# Claude Code, Codex and Gemini CLI wait by calling these until something happens.
WAIT_TOOLS = frozenset(
    {"AgentOutputTool", "BashOutput", "Monitor", "Sleep", "TaskOutput"}
    | {"sleep", "wait", "wait_agent", "write_stdin"}
    | {"list_background_processes", "read_background_output"}
)
_IN_WORDS = {
    "stop": "it repeated the same tool calls",
    "failures": "one tool kept failing or timing out",
    "calls": "it made one call too many times",
}


@dataclass(frozen=True)
class LoopState:
    """What a thread's latest results come to. Its next turn keeps the first two fields."""

    step_hashes: list[str] = field(default_factory=list)
    failures: dict[str, int] = field(default_factory=dict)
    violations: Sequence[LimitViolation] = ()
    warning_count: int = 0  # How often the calls have been repeated, if the model is to be warned.
    baseline_warning_count: int = 0  # The same by a baseline alone, which warns even beside a policy in report mode.


def check_results(
    tx: Transaction, before: Turn, answered: Sequence[tuple[ReleasedCall, Result]], attachments: list[Any]
) -> LoopState:
    """Counts are those of the turn `before` plus this step, so a request that is sent twice counts once."""
    *baselines, own = tx.policy.members
    if not (baselines and baselines[0].watches_for_loops):
        return _check_results(tx, own, before, answered, attachments)
    # The two may ignore different tools, so each keeps its own hashes and counts in the turn.
    first, second = (
        _check_results(tx, each, _as_seen_by(each, before), answered, attachments) for each in (*baselines, own)
    )
    return LoopState(
        [OF_THE_BASELINE + each for each in first.step_hashes] + second.step_hashes,
        {OF_THE_BASELINE + tool: count for tool, count in first.failures.items()} | second.failures,
        [*first.violations, *second.violations],
        max(first.warning_count, second.warning_count),
        first.warning_count,
    )


def _as_seen_by(policy: Policy, turn: Turn) -> Turn:
    def is_its_own(name: str) -> bool:
        return name.startswith(OF_THE_BASELINE) == policy.is_baseline

    hashes = [each.removeprefix(OF_THE_BASELINE) for each in turn.step_hashes if is_its_own(each)]
    failures = {tool.removeprefix(OF_THE_BASELINE): count for tool, count in turn.failures.items() if is_its_own(tool)}
    return replace(turn, step_hashes=hashes, failures=failures)


def _check_results(
    tx: Transaction,
    policy: Policy,
    before: Turn,
    answered: Sequence[tuple[ReleasedCall, Result]],
    attachments: list[Any],
) -> LoopState:
    settings = policy.settings.repeats
    watched = [
        (call, result) for call, result in answered if not _may_repeat(call.tool_name, call.may_repeat, settings)
    ]
    if not watched:
        return LoopState(before.step_hashes, before.failures)
    failures = count_failures(before.failures, [(str(call.tool_name), call.status) for call, _ in watched])
    failing = max(failures, key=failures.__getitem__, default="")
    streak = _violation("failures", failures.get(failing, 0), settings.failures, [failing])
    if settings.match is Match.CALL:  # Here it only warns. `check_calls` stops the repeat before it is released.
        counts = tx.repo.count_answered(before.run, before.thread, {call.digest for call, _ in watched})
        hashes, count, cycle = [], max(counts[call.namespace, call.digest] for call, _ in watched), None
    else:
        step = [AnsweredCall(call.tool_name.namespace, call.digest, result.texts) for call, result in watched]
        hashes = with_step(before.step_hashes, step, attachments, settings)
        cycle = _violation(
            "stop", count := count_cycles(hashes), settings.stop, (call.tool_name for call, _ in watched)
        )
    violations = [each.of(policy) for each in (cycle, streak) if each]
    should_warn = settings.warn and count >= settings.warn and not violations
    return LoopState(hashes, failures, violations, count if should_warn else 0)


def check_calls(tx: Transaction, run: Run, turn: Turn, calls: Sequence[tuple[Call, bool]]) -> LimitViolation | None:
    """No result can excuse these repeats, so they are stopped before they run. Each call says if it may poll."""
    for policy in tx.policy.members:
        if violation := _check_calls(tx, policy.settings.repeats, run, turn, calls):
            return violation.of(policy)
    return None


def _check_calls(
    tx: Transaction, settings: Repeats, run: Run, turn: Turn, calls: Sequence[tuple[Call, bool]]
) -> LimitViolation | None:
    key, most = ("stop", settings.stop) if settings.match is Match.CALL and settings.stop else ("calls", settings.calls)
    if most is None or run.tool_calls + len(calls) < most:
        return None
    watched = [call for call, polls in calls if not _may_repeat(call.tool, polls, settings)]
    answered = tx.repo.count_answered(run.id, turn.thread, {call.repeat_digest for call in watched})
    made = Counter((call.tool, call.repeat_digest) for call in watched)
    totals = ((count + answered[tool.namespace, digest], str(tool)) for (tool, digest), count in made.items())
    count, tool = max(totals, default=(0, ""))
    return _violation(key, count, most, [tool])


def warning(count: int) -> str:
    return (
        f"\n\n[checkrein] Warning: you have repeated the same tool calls {count} times and made no progress. "
        "Try something different, or say what is blocking you. The run will be stopped if this goes on."
    )


def count_failures(before: dict[str, int], step: Iterable[tuple[str, ResultStatus | None]]) -> dict[str, int]:
    """Any other work in between ends a streak: a test that fails after each edit is not stuck."""
    failed: dict[str, bool] = {}
    for tool, status in step:
        failed[tool] = failed.get(tool, True) and bool(status and status.failed)
    return {tool: before.get(tool, 0) + 1 for tool, has_failed in failed.items() if has_failed}


def _may_repeat(tool: ToolName, polls: bool, settings: Repeats) -> bool:
    return polls or tool.name in WAIT_TOOLS or tool.matches(settings.ignore, narrow=True)


def _violation(key: str, count: int, most: int | None, tools: Iterable[object]) -> LimitViolation | None:
    if most is None or count < most:
        return None
    message = f"The run was stopped because it is in a loop: {_IN_WORDS[key]} (repeats.{key})."
    details = {"maximum": most, "used": count, "tool": printable(" + ".join(dict.fromkeys(map(str, tools))))}
    return LimitViolation(StopReason.REPEATED, f"repeats.{key}", message, details)
