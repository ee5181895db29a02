"""Verdicts from the policy's own rules."""

from functools import lru_cache

from checkrein.core.calls import Verdict
from checkrein.guard.checks.base import Worker
from checkrein.guard.facts import Needs
from checkrein.policy.decider import Policy
from checkrein.policy.inputs import PolicyInput


class RulesCheck:
    calls_at_once = 1

    def needs(self, policy: Policy) -> Needs:
        return _needs(
            policy.has_labels,
            policy.remembers,
            policy.validates_arguments,
            policy.reads_counters,
            bool(policy.settings.facts),
            bool(policy.grounding),
        )

    async def verdict(self, policy: Policy, policy_input: PolicyInput, worker: Worker) -> Verdict:
        return await worker.run(policy.decide, policy_input)


@lru_cache
def _needs(labels: bool, earlier_calls: bool, schemas: bool, counters: bool, facts: bool, texts: bool) -> Needs:
    needs = Needs.WORKSPACE
    if labels:
        needs |= Needs.LABELS
    if earlier_calls:
        needs |= Needs.EARLIER_CALLS
    if schemas:
        needs |= Needs.SCHEMAS
    if counters:
        needs |= Needs.EXACT_COUNTERS
    if facts:
        needs |= Needs.KEPT_FACTS
    if texts:
        needs |= Needs.SEEN_TEXTS
    return needs
