"""The verdicts on a sandboxed program's connections. Names are resolved from a table, and nothing is dialled."""

import asyncio

import pytest

from checkrein.core.calls import Call
from checkrein.core.conversation import Result
from checkrein.guard import operators
from checkrein.guard.decisions import Release, Wait
from checkrein.guard.launches.blocks import ResultBlocks
from checkrein.guard.launches.sessions import end_session
from checkrein.guard.lifecycle import stop_awaiting
from checkrein.runs.approvals import ApprovalScope, ApprovalState
from checkrein.runs.audit import Actor, ActorRole
from checkrein.runs.turns import CallState
from tests.guard.launching import SESSION, in_a_session

OPEN = "default: allow\n"
ASKING = OPEN + "rules: [{id: careful, effect: ask, hosts: [files.test, other.test, localhost]}]\n"
SCRIPT = Call("1", "bash", {"command": "python job.py"})


def allowing(*hosts):
    return OPEN + f"rules: [{{effect: allow, hosts: {list(hosts)}}}]"


def denying(*hosts):
    return OPEN + f"rules: [{{id: no, effect: deny, hosts: {list(hosts)}}}]"


@pytest.mark.parametrize(
    ("policy", "host", "port", "expected"),
    [
        (OPEN, "files.test", 443, ["203.0.113.1"]),
        (OPEN, "FILES.test.", 443, ["203.0.113.1"]),
        (OPEN, "nowhere.test", 443, []),
        (OPEN, "not a host", 443, "not a host's name"),
        ("default: deny", "files.test", 443, 'rule "default"'),
        (allowing("files.test").replace("default: allow", "default: deny"), "files.test", 443, ["203.0.113.1"]),
        (denying("*.test"), "files.test", 443, 'rule "no"'),
        (denying("files.test:22"), "files.test", 443, ["203.0.113.1"]),
        (denying("10.0.0.0/8"), "inner.test", 443, 'rule "no"'),
        ("mode: report\n" + denying("files.test"), "files.test", 443, ["203.0.113.1"]),
        (OPEN, "api.provider.test", 8443, "the model's provider"),
        (OPEN, "bedrock-runtime.eu-west-1.amazonaws.com", 443, "the model's provider"),
        (OPEN, "bedrock-runtime-fips.us-gov-west-1.amazonaws.com", 443, "the model's provider"),
        (OPEN, "s3.eu-west-1.amazonaws.com", 443, []),
        (OPEN, "203.0.113.9", 443, "the model's provider"),
        (OPEN, "neighbour.test", 443, ["203.0.113.9"]),
        (allowing("*"), "api.provider.test", 443, "the model's provider"),
        (allowing("*.provider.test"), "api.provider.test", 443, ["203.0.113.9"]),
        (OPEN, "localhost", 9000, "the model's provider"),
        (OPEN, "localhost", 8080, 'add 8080 to "sandbox.ports"'),
        (OPEN, "2130706433", 8080, "loopback"),
        (OPEN, "0.0.0.0", 8080, "loopback"),
        (OPEN, "[::ffff:7f00:1]", 8080, "loopback"),
        (OPEN, "mapped.test", 8080, "loopback"),
        ("mode: report\n" + OPEN, "rebound.test", 8080, "loopback"),
        (allowing("*", "rebound.test"), "rebound.test", 8080, "loopback"),
        (OPEN, "mixed.test", 8080, ["203.0.113.3"]),
        (OPEN, "127.0.0.1", 5432, ["127.0.0.1"]),
        (allowing("localhost:8080"), "localhost", 8080, ["127.0.0.1", "::1"]),
        (allowing("localhost:8080"), "localhost", 8081, "loopback"),
        (allowing("localhost"), "localhost", 4101, "checkrein's own port"),
        (allowing("127.0.0.1"), "127.0.0.1", 4100, "checkrein's own port"),
        (OPEN, "metadata.test", 80, "link-local"),
        (OPEN, "[fe80::1%eth0]", 80, "link-local"),
        (allowing("169.254.0.0/16"), "metadata.test", 80, ["169.254.169.254"]),
    ],
)
def test_the_verdict_on_a_connection(tmp_path, policy, host, port, expected):
    outcome = in_a_session(tmp_path, policy, lambda session: session.connect(host, port), ports=(5432,))

    assert outcome == expected if isinstance(expected, list) else expected in outcome


def test_a_name_is_not_looked_up_until_it_has_passed(tmp_path):
    async def scenario(session):
        await session.connect("secret.denied.test")
        waiting = asyncio.create_task(session.connect("files.test"))
        await session.answer(ApprovalState.REJECTED)
        assert "A person rejected it" in await waiting
        return session.looked_up

    policy = OPEN + "rules: [{effect: deny, hosts: '*.denied.test'}, {effect: ask, hosts: files.test}]"
    assert in_a_session(tmp_path, policy, scenario) == []


def test_connections_are_recorded_once_a_turn_and_use_no_budget(tmp_path):
    async def scenario(session):
        for _ in range(2):
            for host in ("files.test", "other.test") * 3:
                await session.connect(host)
            assert isinstance(await session.decide(SCRIPT), Release)
        run = await session.run()
        assert (run.model, run.agent, run.tool_calls, run.denials, run.blocked) == ("gpt-4o", "bot", 2, 0, 2)
        return [each["args"]["host"] for each in await session.events("call.proposed") if each["source"] == "sandbox"]

    assert in_a_session(tmp_path, denying("other.test"), scenario) == ["files.test", "other.test"] * 2


def test_one_approval_serves_a_host_until_the_running_call_returns(tmp_path):
    def finish_calls(tx):
        run = tx.repo.latest_run(SESSION)
        for call in tx.repo.calls_awaiting_results(run.id):
            stop_awaiting(tx, run, call, CallState.UNANSWERED)

    async def scenario(session):
        await session.decide(SCRIPT)
        together = asyncio.gather(*(session.connect("files.test") for _ in range(3)))
        (notice,) = await session.guard.notices.collect(SESSION, wait=30)
        assert "files.test:443 waits for you" in notice
        await session.answer()
        assert await together == [["203.0.113.1"]] * 3
        assert await session.connect("files.test") == ["203.0.113.1"]

        await session.guard.commit(finish_calls)
        later = asyncio.create_task(session.connect("files.test"))
        await session.answer(ApprovalState.REJECTED)
        assert "rejected" in await later

    in_a_session(tmp_path, ASKING, scenario)


def test_an_approval_for_the_run_serves_other_hosts_under_the_same_rule(tmp_path):
    async def scenario(session):
        first = asyncio.create_task(session.connect("files.test"))
        await session.answer(scope=ApprovalScope.RUN)
        return await first, await session.connect("other.test")

    assert in_a_session(tmp_path, ASKING, scenario) == (["203.0.113.1"], ["203.0.113.2"])


def test_an_approved_call_is_not_asked_about_again_when_it_connects(tmp_path):
    async def scenario(session):
        proposal = await session.propose(Call("1", "bash", {"command": "curl https://files.test/a"}))
        held = await session.guard.decide(proposal)
        await session.answer()
        assert isinstance(await session.guard.wait(proposal, held.hold), Release)
        assert await session.connect("files.test") == ["203.0.113.1"]
        other = asyncio.create_task(session.connect("other.test"))
        await session.answer(ApprovalState.REJECTED)
        assert "rejected" in await other

    in_a_session(tmp_path, ASKING, scenario)


def test_an_unanswered_connection_is_refused_and_passes_once_approved(tmp_path):
    async def scenario(session):
        assert "Nobody has answered" in await session.connect("files.test")
        assert (await session.run()).unanswered == 1
        await session.answer()
        return await session.connect("files.test")

    assert in_a_session(tmp_path, ASKING + "approvals: {wait: 0s}", scenario) == ["203.0.113.1"]


def test_nobody_is_asked_about_a_connection_that_is_refused_anyway(tmp_path):
    async def scenario(session):
        return await session.connect("localhost", 8080), await session.pending()

    refusal, pending = in_a_session(tmp_path, ASKING, scenario)

    assert "loopback" in refusal
    assert pending == []


def test_a_model_cannot_get_a_connection_approved_by_calling_a_tool_of_that_name(tmp_path):
    async def scenario(session):
        await session.connect("files.test")
        (connections,) = await session.pending()
        await session.decide(Call("1", "sandbox.connect", {"host": "files.test", "port": 443}))
        return connections, await session.pending()

    connections, pending = in_a_session(tmp_path, "default: ask\napprovals: {wait: 0s}", scenario)

    assert len(pending) == 2
    assert connections in pending


def test_cancelling_ends_a_wait_and_refuses_what_follows(tmp_path):
    async def scenario(session):
        waiting = asyncio.create_task(session.connect("files.test"))
        await session.guard.notices.collect(SESSION, wait=30)
        await session.guard.commit(lambda tx: operators.cancel_session(tx, SESSION, Actor("me", ActorRole.ADMIN)))
        return await waiting, await session.connect("inner.test")

    assert all("cancelled" in each for each in in_a_session(tmp_path, ASKING, scenario))


def test_nothing_connects_once_the_session_has_ended(tmp_path):
    async def scenario(session):
        await end_session(session.guard, SESSION)
        return await session.connect("files.test")

    assert "has ended" in in_a_session(tmp_path, OPEN, scenario)


def test_the_model_is_told_once_of_what_was_refused_while_its_call_ran(tmp_path):
    def tell(tx):
        result = Result("1", "bash", ["cat: /home/me/.aws/config: No such file or directory"], {})
        blocks = ResultBlocks(tx, tx.repo.latest_run(SESSION), result, is_last=True)
        blocks.record()
        return blocks.note

    async def scenario(session):
        await session.connect("other.test")
        await session.decide(SCRIPT)
        await session.connect("files.test")
        return await session.guard.commit(tell), await session.guard.commit(tell)

    first, second = in_a_session(tmp_path, denying("*.test"), scenario)

    assert all(each in first for each in ("files.test:443", "~/.aws", "sandbox.readable"))
    assert "other.test" not in first
    assert "files.test" not in second


@pytest.mark.parametrize(
    ("rule", "command", "asks_without", "expected"),
    [
        ("{effect: ask, writes: '/opt/**'}", "touch /opt/a", True, "sandbox.writable"),
        ("{effect: ask, commands: cat}", "cat ~/.aws/config", True, "sandbox.readable"),
        ("{effect: ask, commands: touch}", "touch a", True, Wait),
        ("{effect: ask, writes: '/opt/**'}", "docker exec api touch /opt/a", True, Wait),
        ("{effect: deny, reads: '/srv/keys/**'}", 'cat "$(ls -t | head -1)$X"', True, Release),
        ("{effect: deny, reads: ['/srv/keys/**', '**/.env']}", 'cat "$X"', True, Wait),
        ("{effect: deny, hosts: files.test}", 'curl "$URL"', True, Release),
        ("{effect: deny, hosts: files.test}", 'eval "$X"', True, Release),
        ("{effect: deny, hosts: files.test, commands: git push}", 'eval "$X"', True, Wait),
        ("{effect: deny, uploads: files.test}", 'curl -d @a "$URL"', True, Wait),
        ("{effect: deny, reads: '/srv/keys/**'}", "cat /srv/keys/a", False, "Denied"),
    ],
)
def test_what_a_sandbox_changes_in_a_verdict(tmp_path, rule, command, asks_without, expected):
    def decide(folder, sandboxed):
        (tmp_path / folder).mkdir()
        call = Call("1", "bash", {"command": command})
        return in_a_session(
            tmp_path / folder, f"{OPEN}rules: [{rule}]", lambda session: session.decide(call), sandboxed
        )

    decision = decide("inside", sandboxed=True)

    assert isinstance(decide("outside", sandboxed=False), Wait) == asks_without
    assert expected in decision.notice if isinstance(expected, str) else isinstance(decision, expected)
