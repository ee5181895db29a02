"""Whether a final answer is what the policy's `answer` asks for."""

from functools import reduce
from operator import or_

from checkrein.core.conversation import ResultStatus
from checkrein.guard.facts import Facts, Needs
from checkrein.guard.limits.violations import LimitViolation
from checkrein.policy.decider import Policy
from checkrein.runs.states import StopReason


def needs(policy: Policy) -> Needs:
    return reduce(or_, map(_needs, policy.members))


def _needs(policy: Policy) -> Needs:
    accept = policy.settings.answer.accept
    if not accept:
        return Needs.NOTHING
    wanted = Needs.RESULTS | Needs.KEPT_FACTS if accept.fact_names else Needs.RESULTS
    return wanted | Needs.EXACT_COUNTERS if accept.reads_counters else wanted


def check_answer(policy: Policy, answer: str, facts: Facts) -> LimitViolation | None:
    succeeded = [tool for tool, status in facts.results.items() if status in (ResultStatus.OK, ResultStatus.EMPTY)]
    for member in policy.members:
        if fault := member.answer_fault(answer, facts.run, list(facts.results), succeeded, facts.kept):
            key, how = fault
            message = f"The final answer was rejected: {how} ({key})."
            return LimitViolation(StopReason.ANSWER_REJECTED, key, message, {"fault": how}).of(member)
    return None
