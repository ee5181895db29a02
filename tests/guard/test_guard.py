"""The guard by itself, on a real store, with no HTTP object in sight."""

import asyncio
import threading
from contextlib import asynccontextmanager

import pytest

from checkrein.core.calls import Call, Effect, Verdict
from checkrein.core.conversation import Caller, Prompt, Round
from checkrein.guard import operators
from checkrein.guard.checks.rules import RulesCheck
from checkrein.guard.checks.sidecar import SidecarCheck
from checkrein.guard.decisions import Deny, Release, Stop, Undecided, Wait
from checkrein.guard.guard import Guard
from checkrein.guard.policies import Policies
from checkrein.guard.proposals import Proposal
from checkrein.guard.turn_start import TurnRequest, start_turn
from checkrein.policy.decider import Policy
from checkrein.policy.patterns.paths import Site
from checkrein.runs.approvals import ApprovalScope, ApprovalState
from checkrein.runs.audit import Actor, ActorRole
from checkrein.runs.model import Run
from checkrein.store.opening import open_store
from checkrein.upstream.prices import Prices

PROMPT = Prompt("gpt-4o", [], [Round(["Go"])], ["Go"], "", False, True, False, 10, 0)
ALLOW = Verdict(Effect.ALLOW, ("sidecar",), "", "")


@pytest.fixture(params=["sqlite", "postgres"])
def guarding(request, tmp_path):
    """Runs `scenario(guard, propose)` under a policy. Each proposal is a new turn of one run."""
    store = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else tmp_path / "db"

    @asynccontextmanager
    async def opened(policy, check):
        (path := tmp_path / "policy.yaml").write_text(f"version: 1\n{policy}")
        guard = Guard(open_store(store), Policies(str(path), Site("/work", "/home/me", ())), Prices.load(), check)
        try:
            yield guard
        finally:
            guard.close()

    async def run(policy, scenario, check):
        async with opened(policy, check) as guard, asyncio.timeout(60):
            run = await guard.commit(lambda tx: tx.repo.add_run(Run.start("s", tx.now, Caller(), "gpt-4o")).identity)

            async def propose(*calls):
                request = TurnRequest(Caller(), PROMPT, input_tokens=10)
                started = await guard.commit(lambda tx: start_turn(tx, tx.repo.run(run.id), request))
                return Proposal(run, started.turn, calls)

            return await scenario(guard, propose)

    return lambda policy, scenario, check=None: asyncio.run(run(policy, scenario, check))


class Meeting(RulesCheck):
    """No call gets its first verdict until all have been given theirs, so all are judged on the same facts."""

    def __init__(self, count):
        self.to_come, self.all_here = count, asyncio.Event()

    async def verdict(self, *arguments):
        verdict = await super().verdict(*arguments)
        self.to_come -= 1
        if not self.to_come:
            self.all_here.set()
        await self.all_here.wait()
        return verdict


def test_a_call_is_decided_on_approved_and_released(guarding):
    refund = Call("1", "refund", {"amount": 500})

    async def scenario(guard, propose):
        proposal = await propose(refund)
        decision = await guard.decide(proposal)
        assert isinstance(decision, Wait)

        def approve(tx):
            (approval,) = tx.repo.open_approvals("s")
            operators.decide(
                tx, approval, ApprovalState.APPROVED, ApprovalScope.CALL, by=Actor("admin", ActorRole.ADMIN), note=""
            )

        async with guard.attending(decision.hold):
            waiting = asyncio.create_task(guard.wait(proposal, decision.hold))
            await guard.commit(approve)
            assert await waiting == Release([refund])
        return [event.type for event in await guard.store.read(lambda repo: repo.events(proposal.run.id, 2, 10))]

    assert guarding("default: ask", scenario) == [
        *("call.proposed", "call.decided", "approval.requested", "approval.decided", "call.released"),
    ]


@pytest.mark.parametrize(
    ("policy", "released", "rest"),
    [
        ("rules: [{tools: pay, once: true}]", 1, Deny),
        ("rules: [{tools: pay, label: paid}, {effect: deny, labelled: paid}]", 1, Deny),
        ("rules: [{effect: deny, when: run.tool_calls >= 3}]", 3, Deny),
        ("limits: {run: {per_tool: {pay: 5}}}", 5, Stop),
        ("limits: {session: {tool_calls: 7}}", 7, Stop),
    ],
)
def test_rules_and_limits_are_exact_when_all_were_checked_on_the_same_facts(policy, released, rest, guarding):
    async def scenario(guard, propose):
        proposals = [await propose(Call(str(number), "pay", {})) for number in range(12)]
        return [type(each) for each in await asyncio.gather(*map(guard.decide, proposals))]

    decisions = guarding(f"default: allow\n{policy}", scenario, Meeting(12))

    assert (decisions.count(Release), decisions.count(rest)) == (released, 12 - released)


def test_a_sidecar_is_asked_about_all_calls_at_once_while_the_store_is_free(guarding):
    asked, answer = [], asyncio.Event()

    async def ask(policy_input, parts):
        asked.append(policy_input.call.id)
        await answer.wait()
        return ALLOW

    async def scenario(guard, propose):
        deciding = asyncio.create_task(guard.decide(await propose(*(Call(str(n), "get", {"n": n}) for n in range(10)))))
        while len(asked) < 10:
            await propose()
        answer.set()
        return await deciding

    assert len(guarding("default: deny", scenario, SidecarCheck(ask)).calls) == len(asked) == 10


def test_a_call_is_asked_about_again_if_one_before_it_brings_a_label(guarding):
    async def ask(policy_input, parts):
        if policy_input.call.name == "fetch":
            return ALLOW._replace(labels=("untrusted",))
        return ALLOW._replace(effect=Effect.DENY) if policy_input.session.labels else ALLOW

    async def scenario(guard, propose):
        orders = (("fetch", "send"), ("send", "fetch"))
        proposals = [await propose(*(Call(name, name, {}) for name in order)) for order in orders]
        return [type(await guard.decide(proposal)) for proposal in proposals]

    assert guarding("default: deny", scenario, SidecarCheck(ask)) == [Deny, Release]


def test_one_missing_verdict_releases_none_of_the_calls(guarding):
    async def ask(policy_input, parts):
        return None if policy_input.call.id == "2" else ALLOW

    async def scenario(guard, propose):
        return await guard.decide(await propose(*(Call(str(n), "get", {"n": n}) for n in range(4))))

    assert isinstance(guarding("default: allow", scenario, SidecarCheck(ask)), Undecided)


def test_others_are_decided_on_while_a_large_call_is_being_checked(guarding, monkeypatch):
    others_done = threading.Event()

    async def scenario(guard, propose):
        decide = Policy.decide

        def slowly(policy, policy_input):
            assert policy_input.call.id != "large" or others_done.wait(30)
            return decide(policy, policy_input)

        monkeypatch.setattr(Policy, "decide", slowly)
        large = asyncio.create_task(guard.decide(await propose(Call("large", "bash", {"command": "ls\n" * 5000}))))
        for command in ("ls", "ls -l\n" * 400):
            assert isinstance(await guard.decide(await propose(Call("1", "bash", {"command": command}))), Release)
        assert not large.done()
        others_done.set()
        return await large

    assert isinstance(guarding("default: allow", scenario), Release)
