"""Running the `tests` of a policy file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from checkrein.core.calls import Effect, Verdict
from checkrein.policy.check_schema import Of
from checkrein.policy.checks import strictest
from checkrein.policy.conditions import RunFacts
from checkrein.policy.decider import Policy
from checkrein.policy.inputs import PolicyInput, SessionHistory
from checkrein.policy.memory.grounding import Speaker
from checkrein.policy.memory.imagined import ImaginedMemory
from checkrein.policy.policy_test_schema import Step, Test
from checkrein.policy.voting import DEFAULT_RULE, DOUBT_RULE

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
        memory.add_texts(Speaker.SYSTEM, [step.system])
        memory.add_texts(Speaker.USER, [step.user])
        verdict = _stated_verdict(policy, step, Of.MESSAGE)
        history.labels.update(verdict.labels)
        policy_input = memory.given_to(history.input_for(call, run, step.args_schema))
        if step.has_a_call:
            verdict = strictest(policy.decide(policy_input), verdict, _stated_verdict(policy, step, Of.CALL))
        goes_on = verdict.effect in (Effect.ALLOW, Effect.ASK)
        if goes_on:
            verdict = strictest(verdict, *(_stated_verdict(policy, step, of) for of in (Of.RESULT, Of.ANSWER)))
            history.labels.update(verdict.labels)
        if cause := _mismatch(step, verdict):
            yield Failure(number if test.steps else None, cause, _expected_a_doubt(policy, step, verdict))
        if goes_on and step.has_a_call:
            calls += 1
            history.release(call, run.id, verdict)
            history.answer(call, run.id, failed=step.result == "error")
            if step.result != "error":
                memory.add(policy_input)
                memory.succeed(call, "" if step.result == "ok" else step.result)


def _stated_verdict(policy: Policy, step: Step, of: Of) -> Verdict:
    """No judge is asked. A check of a call or a result counts only if it covers the step's tool."""
    fired = [each for each in policy.checks_of(of) if step.checks.get(each.id)]
    if fired and of in (Of.CALL, Of.RESULT) and step.has_a_call:
        tools = policy.tools_in(PolicyInput(step.call)) if of is Of.CALL else [step.call.tool]
        fired = [each for each in fired if each.covers(tools)]
    return strictest(Verdict(Effect.ALLOW, (), "", policy.revision), *(each.verdict(policy.revision) for each in fired))


def _mismatch(step: Step, verdict: Verdict) -> str:
    """Empty if the verdict is the expected one."""
    if step.expect in (None, verdict.effect) and step.rule in (None, *verdict.rules):
        return ""
    expected = (step.expect or "a verdict") + (f' by "{step.rule}"' if step.rule else "")
    rules = ", ".join(f'"{rule}"' for rule in verdict.rules)
    subject, behind = step.command or step.tool or "these answers", f" by {rules}" if rules else ""
    return f"expected {expected} for {subject}, and got {verdict.effect}{behind}. {verdict.reason}"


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
