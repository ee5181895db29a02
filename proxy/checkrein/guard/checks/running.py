"""Putting a proposal through the checks."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

from checkrein.core import jsontext
from checkrein.core.calls import Call, Effect, Verdict
from checkrein.core.jsontext import Json
from checkrein.guard.approvals.showing import show_call
from checkrein.guard.checks import answer
from checkrein.guard.checks.base import CallCheck, NoVerdictError, Worker
from checkrein.guard.checks.replies import ReplyQuestions
from checkrein.guard.checks.rules import RulesCheck
from checkrein.guard.facts import Facts, Needs, what_to_read
from checkrein.guard.launches.snapshots import SavedWorkspace, WorkspaceSaver
from checkrein.guard.limits.violations import LimitViolation
from checkrein.guard.proposals import Proposal
from checkrein.guard.report_mode import in_mode
from checkrein.policy.baseline import PolicyWithBaseline
from checkrein.policy.decider import Policy
from checkrein.policy.inputs import PolicyInput, SessionHistory
from checkrein.policy.memory.facts import FactEntry, with_additions

# Up to this many characters of arguments take about a millisecond to judge, and a thread would only add to that.
LIGHT_CHARS = 1500
_CHARS_PER_CALL = 100


@dataclass
class CheckedCall:
    policy_input: PolicyInput
    verdict: Verdict
    may_repeat: bool = False  # The policy lets it poll.
    shown: Json = field(default_factory=dict)  # What an approver is to see, if the verdict asks for one.
    additions: Sequence[FactEntry] = ()  # To the session's sums, if it is released.


@dataclass
class Checked:
    """A proposal with what the checks said of it."""

    proposal: Proposal
    readings: list[CheckedCall] = field(default_factory=list)  # Its calls, and then their alternative readings.
    failure: NoVerdictError | None = None
    rejected_answer: LimitViolation | None = None
    answer_verdict: Verdict | None = None  # From the policy's `checks`, if it has any that apply.
    saved: SavedWorkspace | None = None  # As it was before these calls, if they may change it.


class Checks:
    """One pass over one proposal."""

    def __init__(
        self, policy: Policy, check: CallCheck, proposal: Proposal, threads: Executor, saver: WorkspaceSaver | None
    ) -> None:
        self._policy, self._check, self._proposal, self._threads = policy, check, proposal, threads
        self._checked = Checked(proposal)
        self._judged: ReplyQuestions | None = None
        self._saver = saver if proposal.run.is_launched and policy.settings.snapshots else None
        self._has_answer = proposal.answer is not None and policy.checks_answers
        self._wanted = check.needs(policy) if proposal.readings else Needs.NOTHING
        if isinstance(policy, PolicyWithBaseline) and proposal.readings:
            self._wanted |= RulesCheck().needs(policy.baseline)
        if proposal.run.is_launched and proposal.readings:
            self._wanted |= Needs.LAUNCH
        if self._has_answer:
            self._wanted |= answer.needs(policy)
        self.needs = what_to_read(self._wanted, bool(proposal.run.conversation), proposal.uses_stored_schemas)

    async def run(self, facts: Facts, judged: ReplyQuestions | None) -> Checked:
        """`judged` has the answers of the policy's `checks`, if any apply."""
        if judged:
            self._judged, self._checked.answer_verdict = judged, judged.verdict_on_answer()
        if self._proposal.readings:
            await self._check_calls(facts)
        if self._has_answer:
            worker, text = Worker(self._threads, is_heavy=True), self._proposal.answer
            self._checked.rejected_answer = await worker.run(answer.check_answer, self._policy, text, facts)
        return self._checked

    async def _check_calls(self, facts: Facts) -> None:
        """Each call is judged as if those before it had been released."""
        proposal, checked = self._proposal, self._checked.readings
        schemas = (proposal.schemas() or facts.stored_schemas) if Needs.SCHEMAS in self._wanted else {}
        worker = Worker(self._threads, is_heavy=bool(schemas) or _is_large(proposal.readings))
        calls, alternatives = _inputs(proposal, facts, schemas)
        if self._policy.settings.facts or self._policy.grounding:
            worker = Worker(self._threads, is_heavy=True)
            calls, alternatives = await worker.run(self._with_memory, calls, alternatives, facts)
        may_write = self._saver is not None and await worker.run(self._may_write, [*calls, *alternatives])
        if self._saver and may_write and not await worker.run(self._is_denied_anyway, calls):
            saved = await self._saver.save(proposal.run.workspace, boundary=not facts.has_unsaved_calls)
            self._checked.saved = saved
            calls = [policy_input._replace(is_saved=saved.holds) for policy_input in calls]
            worker = Worker(self._threads, is_heavy=True)  # A snapshot is asked through git.
        labels = frozenset(facts.labels)
        while len(checked) < len(calls):
            batch = calls[len(checked) : len(checked) + self._check.calls_at_once]
            for each in await self._check_together(
                [_with_labels(policy_input, labels) for policy_input in batch], worker
            ):
                checked.append(each)
                if not labels.issuperset(each.verdict.labels):  # The rest of the batch was judged without this label.
                    labels = labels.union(each.verdict.labels)
                    break
        for policy_input in alternatives:
            checked.append(await self._check_one(policy_input, worker))

    def _with_memory(
        self, calls: list[PolicyInput], alternatives: list[PolicyInput], facts: Facts
    ) -> tuple[list[PolicyInput], list[PolicyInput]]:
        """Each call sees the sums as those before it would leave them."""
        kept, given = facts.kept, []
        for policy_input in calls:
            given.append(policy_input._replace(facts=kept, seen=facts.seen))
            kept = with_additions(kept, self._policy.additions(policy_input))
        return given, [each._replace(facts=facts.kept, seen=facts.seen) for each in alternatives]

    def _may_write(self, inputs: list[PolicyInput]) -> bool:
        return any(map(self._policy.may_write, inputs))

    def _is_denied_anyway(self, calls: list[PolicyInput]) -> bool:
        """Even with a snapshot. Only the first call is tried, since a later one's verdict depends on those before."""
        if not (calls and isinstance(self._check, RulesCheck)):
            return False
        return self._policy.decide(calls[0]._replace(is_saved=lambda discard: True)).denies

    async def _check_together(self, batch: list[PolicyInput], worker: Worker) -> list[CheckedCall]:
        if len(batch) == 1:
            return [await self._check_one(batch[0], worker)]
        return await asyncio.gather(*(self._check_one(policy_input, worker) for policy_input in batch))

    async def _check_one(self, policy_input: PolicyInput, worker: Worker) -> CheckedCall:
        policy = self._policy
        checked = CheckedCall(policy_input, await self._verdict(policy_input, worker))
        if self._judged:
            checked.verdict = self._judged.with_verdict_on(policy_input.call, checked.verdict)
        if policy.settings.repeats.ignore_commands:
            checked.may_repeat = await worker.run(policy.lets_repeat, policy_input)
        if policy.settings.facts:
            checked.additions = await worker.run(policy.additions, policy_input)
        if checked.verdict.asks and not self._proposal.hold:
            checked.shown = await worker.run(show_call, policy, policy_input, checked.verdict)
        return checked

    async def _verdict(self, policy_input: PolicyInput, worker: Worker) -> Verdict:
        """A check takes the place of the key's own rules, and never of the baseline's."""
        if not isinstance(policy := self._policy, PolicyWithBaseline):
            return await self._verdict_of_the_check(policy, policy_input, worker)
        of_baseline = await worker.run(policy.baseline.decide, policy.input_for(policy.baseline, policy_input))
        own = await self._verdict_of_the_check(policy.own, policy.input_for(policy.own, policy_input), worker)
        return policy.stricter(policy_input.call, of_baseline, own)

    async def _verdict_of_the_check(self, policy: Policy, policy_input: PolicyInput, worker: Worker) -> Verdict:
        """A check that has failed once is not waited for again."""
        if not (failure := self._checked.failure):
            try:
                return await self._check.verdict(policy, policy_input, worker)
            except NoVerdictError as error:
                failure = self._checked.failure = error.with_traceback(None)
        return in_mode(policy, Verdict(Effect.DENY, (failure.rule,), failure.reason, ""))


def _inputs(proposal: Proposal, facts: Facts, schemas: Json) -> tuple[list[PolicyInput], list[PolicyInput]]:
    """For the calls, and for their alternative readings. Labels from earlier calls are added as verdicts come."""
    history = SessionHistory(facts.workspace, set(facts.labels), facts.succeeded)
    for call, runs in zip(proposal.readings, facts.runs_that_made, strict=False):
        history.runs_that_made(call)[:] = runs

    def input_for(call: Call, calls_before: int) -> PolicyInput:
        run = facts.run._replace(tool_calls=facts.run.tool_calls + calls_before) if calls_before else facts.run
        schema = schemas.get(call.names[-1], schemas.get(call.name)) if schemas else None
        policy_input = history.input_for(call, run, schema)
        return policy_input._replace(confinement=facts.confinement) if facts.confinement else policy_input

    alternatives = [input_for(call, 0) for call in proposal.alternative_readings]
    calls = []
    for position, call in enumerate(proposal.calls):
        calls.append(input_for(call, position))
        history.runs_that_made(call).append(proposal.run.id)
    return calls, alternatives


def _with_labels(policy_input: PolicyInput, labels: frozenset[str]) -> PolicyInput:
    return (
        policy_input
        if labels == policy_input.session.labels
        else policy_input._replace(session=policy_input.session._replace(labels=labels))
    )


def _is_large(calls: Sequence[Call]) -> bool:
    return sum(_CHARS_PER_CALL + len(call.written or jsontext.dumps(call.args)) for call in calls) > LIGHT_CHARS
