"""When the guard saves a workspace, and which questions that spares."""

import asyncio
import subprocess
import threading

import pytest

from checkrein.core.calls import Call
from checkrein.guard.decisions import Deny, Release, Wait
from checkrein.guard.launches.model import Launch, find_launch, save_launch
from checkrein.guard.launches.sessions import end_session, start_session
from checkrein.guard.lifecycle import end_run
from checkrein.runs.states import StopReason
from checkrein.sandbox.snapshots import GitSnapshots
from tests.guard.launching import SESSION, in_a_session

PACK = "include: pack:coding-agent\n"


def shell(command):
    return Call("1", "Bash", {"command": command})


@pytest.fixture
def shop(tmp_path):
    """A repository with a build folder that snapshots leave out, beside another repository."""
    for name in ("shop", "other"):
        for path in ("src/app.py", "node_modules/a/index.js"):
            (tmp_path / name / path).parent.mkdir(parents=True)
            (tmp_path / name / path).write_text("1")
        for arguments in (["init", "-q"], ["add", "src"]):
            subprocess.run(["git", *arguments], cwd=tmp_path / name, check=True)
    (tmp_path / "shop/link").symlink_to(tmp_path / "other")
    return tmp_path / "shop"


SPARED = [
    "git restore src/",
    "git restore .",
    "git restore --staged --worktree :/",
    "git checkout -- .",
    "git checkout -f main",
    "git reset --hard",
    "cd src && git reset -q --hard HEAD",
    "git -C src clean -fd",
]
ASKED = [
    "git reset --hard HEAD~3",
    "git clean -fdx",
    "git clean -ffd src",
    "git clean --force -f src",
    "git checkout -f -B main other",
    "git stash drop",
    "git -C ../other restore .",
    "cd ../other; git reset --hard",
    "git -C link reset --hard",
    "git restore link/src/",
    "git --work-tree=../other reset --hard",
    "GIT_WORK_TREE=../other git reset --hard",
    "git -c core.worktree=../other reset --hard",
    'cd "$DIR" && git reset --hard',
    "git reset --hard --recurse-submodules",
    "docker exec api git reset --hard",
    "ssh box git reset --hard",
    "git restore . && git branch -D old",
    "git restore src/ && rm -rf .git",
]


def test_discarding_edits_needs_no_question_only_if_the_snapshot_holds_them(tmp_path, shop):
    async def scenario(session):
        return {command: type(await session.decide(shell(command))) for command in SPARED + ASKED}

    decisions = in_a_session(tmp_path, PACK, scenario, sandboxed=False)

    assert decisions == dict.fromkeys(SPARED, Release) | dict.fromkeys(ASKED, Wait)


def test_a_reset_asks_if_the_workspace_is_only_part_of_the_repository(tmp_path, shop):
    async def scenario(session):
        return [type(await session.decide(shell(each))) for each in ("git restore .", "git reset --hard")]

    assert in_a_session(tmp_path, PACK, scenario, sandboxed=False, workspace=shop / "src") == [Release, Wait]


def test_without_a_snapshot_the_question_stays_and_the_person_is_told(tmp_path, shop):
    async def scenario(session):
        assert isinstance(await session.decide(shell("git restore src/")), Wait)
        assert isinstance(await session.decide(shell("touch a")), Release)
        return await session.events("snapshot.failed"), await end_session(session.guard, SESSION)

    (tmp_path / "snapshots").write_text("in the way")
    (failure,), notices = in_a_session(tmp_path, PACK, scenario, sandboxed=False)

    assert failure["turn"] == 2
    assert failure["reason"] in notices[-1]


@pytest.mark.parametrize(("baseline", "own", "decision"), [("false", "true", Wait), ("true", "false", Release)])
def test_only_a_baselines_own_snapshots_spare_its_question(tmp_path, shop, baseline, own, decision):
    async def scenario(session):
        return await session.decide(shell("git restore src/"))

    (path := tmp_path / "company.yaml").write_text(f"version: 1\n{PACK}snapshots: {baseline}")
    policy = f"default: allow\nsnapshots: {own}"

    assert isinstance(in_a_session(tmp_path, policy, scenario, sandboxed=False, baseline=str(path)), decision)


def test_snapshots_can_be_turned_off(tmp_path, shop):
    async def scenario(session):
        return await session.decide(shell("git restore src/"))

    assert isinstance(in_a_session(tmp_path, PACK + "snapshots: false", scenario, sandboxed=False), Wait)
    assert not (tmp_path / "snapshots").exists()


@pytest.mark.parametrize("ends_by_itself", [True, False])
def test_it_is_saved_before_calls_that_may_write_and_at_the_end(tmp_path, shop, ends_by_itself):
    async def scenario(session):
        await session.decide(Call("1", "Read", {"file_path": "src/app.py"}))
        await session.decide(shell("cat ~/.aws/config"))
        await session.decide(Call("1", "some_tool", {"path": "src/app.py"}))
        (shop / "src/app.py").write_text("22")
        (shop / "new").write_text("")
        if ends_by_itself:
            await session.guard.commit(lambda tx: end_run(tx, tx.repo.latest_run(SESSION), StopReason.FINAL_ANSWER))
        assert await end_session(session.guard, SESSION) == []
        return await session.run(), await session.events("snapshot.taken")

    run, taken = in_a_session(tmp_path, PACK, scenario, sandboxed=False)

    assert [each["turn"] for each in taken] == [3, None]
    assert (run.workspace, run.files_changed) == (str(shop), 2)


def test_a_denied_call_costs_no_snapshot(tmp_path, shop):
    async def scenario(session):
        await session.decide(shell("touch a"))
        session.guard.saver.save = None  # Taking one would now fail.
        return type(await session.decide(shell("rm -r src ~/.aws")))

    assert in_a_session(tmp_path, PACK, scenario, sandboxed=False) is Deny


@pytest.mark.parametrize("policy", [PACK, "default: allow"])
def test_old_snapshots_are_pruned_when_a_session_starts(tmp_path, monkeypatch, policy):
    pruned = threading.Event()
    monkeypatch.setattr(GitSnapshots, "prune", lambda self: pruned.set())

    assert in_a_session(tmp_path, policy, lambda session: asyncio.to_thread(pruned.wait, 30))


def test_a_session_that_is_announced_again_keeps_the_key_that_its_agent_used(tmp_path):
    async def scenario(session):
        await session.guard.commit(lambda tx: save_launch(tx.repo, SESSION, Launch("/shop", "bot", key="ci")))
        await start_session(session.guard, SESSION, Launch("/shop", "bot"))
        return await session.guard.commit(lambda tx: find_launch(tx.repo, SESSION).key)

    assert in_a_session(tmp_path, "default: allow", scenario) == "ci"


def test_nobody_is_asked_about_sudo_in_a_sandbox(tmp_path):
    async def scenario(session):
        commands = ("sudo apt-get install jq", "/usr/bin/su -c id", "kubectl exec api -- sudo ls")
        return [type(await session.decide(shell(each))) for each in commands]

    assert in_a_session(tmp_path, PACK, scenario) == [Deny, Deny, Wait]
