"""Verdicts from another process, in place of the policy's rules."""

from collections.abc import Awaitable, Callable

from checkrein.core.calls import Verdict
from checkrein.guard.checks.base import NoVerdictError, Worker
from checkrein.guard.facts import Needs
from checkrein.guard.report_mode import in_mode
from checkrein.policy.decider import Policy
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.tools import Part

NO_SIDECAR_RULE = "sidecar-unavailable"
SIDECAR = "sidecar"  # In place of the file that decided.


class SidecarCheck:
    calls_at_once = 32

    def __init__(self, ask: Callable[[PolicyInput, list[Part]], Awaitable[Verdict | None]]) -> None:
        """`ask` gets a call with its actions, and gives None if no verdict came."""
        self._ask = ask

    def needs(self, policy: Policy) -> Needs:
        # Every turn moves the counters, so asking again whenever they have moved would make parallel turns queue.
        return Needs.WORKSPACE | Needs.LABELS | Needs.EARLIER_CALLS | Needs.SCHEMAS | Needs.COUNTERS

    async def verdict(self, policy: Policy, policy_input: PolicyInput, worker: Worker) -> Verdict:
        if policy_input.call.fault:
            return await worker.run(policy.decide, policy_input)
        own_denial = await worker.run(policy.built_in_denial, policy_input)
        if own_denial and own_denial.denies:
            return own_denial
        policy_input = policy_input._replace(
            session=policy_input.session._replace(workspace=policy.site_for(policy_input).workspace)
        )
        verdict = await self._ask(policy_input, await worker.run(policy.read, policy_input))
        if verdict is None:
            reason = "The policy sidecar gave no verdict"
            raise NoVerdictError(NO_SIDECAR_RULE, f"{reason}.", f"{reason}, so no call was released.")
        return in_mode(policy, verdict._replace(policy=SIDECAR))
