"""Running the `tests` of a policy file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from checkrein.core.calls import Effect, Verdict
from checkrein.policy.conditions import RunFacts
from checkrein.policy.decider import DEFAULT_RULE, DOUBT_RULE, Policy
from checkrein.policy.inputs import SessionHistory
from checkrein.policy.memory.grounding import Speaker
from checkrein.policy.memory.imagined import ImaginedMemory
from checkrein.policy.policy_test_schema import Step, Test

# A test must come out the same wherever the proxy is started.
WORKSPACE = "/workspace"

# What the first release may have taken for a doubt: an expansion, a script's variables, and a few programs.
_ONCE_A_DOUBT = re.compile(
    r"\$(?!\{?(HOME|PWD)\b)|`|\b(const|let|var) |\b(tmux|fd|fdfind|dig|localhost|127\.0\.0\.1)\b|\bssh .*git@"
)


class Failure(NamedTuple):
    step: int | None
    cause: str
    expected_a_doubt: bool  # And the call is understood, so the test may have passed with an earlier release.


def run_test(policy: Policy, test: Test) -> Iterator[Failure]:
    """Each step that is not denied is taken to have run, one turn after the other."""
    history, memory, calls = SessionHistory(WORKSPACE), ImaginedMemory(policy), 0
    for number, step in enumerate(test.steps or [test]):
        run = RunFacts("test", turns=number + 1, tool_calls=calls)._replace(**step.run.model_dump(exclude_unset=True))
        call = step.call
        memory.hear(Speaker.SYSTEM, [step.system])
        memory.hear(Speaker.USER, [step.user])
        policy_input = memory.given_to(history.input_for(call, run, step.args_schema))
        verdict = policy.decide(policy_input)
        if cause := _mismatch(step, verdict):
            yield Failure(number if test.steps else None, cause, _expected_a_doubt(policy, step, verdict))
        if verdict.effect in (Effect.ALLOW, Effect.ASK):
            calls += 1
            history.release(call, run.id, verdict)
            history.answer(call, run.id, failed=step.result == "error")
            if step.result != "error":
                memory.add(policy_input)
                memory.succeed(call, "" if step.result == "ok" else step.result)


def _mismatch(step: Step, verdict: Verdict) -> str:
    """Empty if the verdict is the expected one."""
    if step.expect in (None, verdict.effect) and step.rule in (None, *verdict.rules):
        return ""
    expected = (step.expect or "a verdict") + (f' by "{step.rule}"' if step.rule else "")
    rules = ", ".join(f'"{rule}"' for rule in verdict.rules)
    return f"expected {expected} for {step.command or step.tool}, and got {verdict.effect} by {rules}. {verdict.reason}"


def _expected_a_doubt(policy: Policy, step: Step, verdict: Verdict) -> bool:
    """Whether a doubt would have given the expected verdict. Unless the test says so, the call must look like one."""
    if step.expect not in (None, Effect.ASK, Effect.DENY) or DOUBT_RULE in verdict.rules:
        return False
    on_doubt = {each.on_doubt for each in policy.rules if each.effect in (Effect.ASK, Effect.DENY)}
    by_a_rule = any(step.expect in (None, effect) for effect in on_doubt)
    if step.rule == DOUBT_RULE:
        return by_a_rule
    by_default = step.expect in (None, policy.default)  # No allow covers a doubt.
    would_pass = (step.rule is None and by_a_rule) or (step.rule in (None, DEFAULT_RULE) and by_default)
    return would_pass and bool(_ONCE_A_DOUBT.search(str(step.call.args)))
