"""Stores, policies and a config file as the first release wrote them are carried on. released/make.py made them."""

import hashlib
import json
import lzma
import time
from importlib.resources import files
from pathlib import Path

import pytest
import yaml

from checkrein.server.settings import read_settings
from tests.support.bodies import DIALECTS
from tests.support.provider import Raw
from tests.support.provider.reply import Reply
from tests.support.proxy import InThread, connect

RELEASED = Path(__file__).parent / "released"
MIGRATIONS = {
    "0001_runs.sql": "e65b49bf826c70cf8c41fbbddaea6382",
    "0002_approvals.sql": "2883770b74f605b75b56fad06b9d5d52",
    "0003_sessions.sql": "cd9fa765f7891356979b7d5225d37f48",
    "0004_steering.sql": "9d653d8625164c6c00fc27792788dff0",
    "0005_console.sql": "d902671d5612236efc77573bdd732db9",
    "0006_keys_and_replicas.sql": "de80d6a883f5e324c5a14feaadb1d15f",
}


@pytest.fixture
def snapshot(engine):
    return json.loads(lzma.decompress((RELEASED / f"{engine}.json.xz").read_bytes()))


@pytest.fixture
def upgrade(snapshot, engine, provider, request, tmp_path, monkeypatch):
    """Starts today's proxy on the old store, ten seconds after the old one died."""
    store = str(tmp_path / "store.db") if engine == "sqlite" else request.getfixturevalue("postgres").new_database()
    with connect(store) as db:
        (db.executescript if engine == "sqlite" else db.execute)(snapshot["dump"])
    clock, behind = time.time, time.time() - snapshot["at"] - 10
    monkeypatch.setattr(time, "time", lambda: clock() - behind)
    monkeypatch.chdir(RELEASED)  # The config file and a key name their policies by relative paths.
    settings = yaml.safe_load((RELEASED / "config.yaml").read_text())
    settings |= {"store": store, "upstream": [provider.url, settings["upstream"]]}
    started = []

    def start(new_policy=None):
        """`Served` writes a policy of its own, which counts unless the settings name another."""
        chosen = {key: value for key, value in settings.items() if not (new_policy and key == "policy")}
        started.append(InThread(tmp_path, new_policy or "", chosen))
        return started[-1]

    yield start
    for proxy in started:
        proxy.stop()
        proxy.thread.join(30)


def send(proxy, request, key):
    return proxy.post(request["path"], request["body"].encode(), headers={"authorization": f"Bearer {key}"})


def as_released(now, then):
    """`now`, less the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_released(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_released, now, then))
    return now


def test_every_run_has_a_story_that_does_not_pass_off_todays_limits_as_its_own(upgrade):
    proxy = upgrade()

    for run in proxy.runs():
        told = proxy.admin(f"/api/runs/{run['id']}/story").raise_for_status().json()
        assert round(sum(each["charge"]["usd"] for each in told["story"]["models"]), 6) == run["usd"]
        assert told["has_known_limits"] == (run["ended_at"] is None)


def test_runs_events_approvals_and_keys_read_as_they_did(upgrade, snapshot):
    proxy = upgrade()

    for path, then in snapshot["api"].items():
        assert as_released(proxy.admin(path).json(), then) == then, path
    assert len(proxy.runs()) == 2 * len(DIALECTS)
    assert send(proxy, snapshot["continued"]["chat"], snapshot["keys"]["revoked"]).status_code == 401


def test_a_key_has_no_team_and_keeps_its_usage_when_changed_and_rotated(upgrade):
    proxy = upgrade()
    keys = [key for key in proxy.admin("/api/keys").json()["items"] if not (key["revoked_at"] or key["approver"])]
    assert {(key["team"], key["expires_at"]) for key in keys} == {(None, None)}

    for key in keys:
        proxy.admin(f"/api/keys/{key['name']}", "PATCH", turns=1000).raise_for_status()
        rotated = proxy.admin(f"/api/keys/{key['name']}/rotate", "POST").json()

        assert (rotated["used"], rotated["budget"]) == (key["used"], key["budget"] | {"turns": 1000})


def test_a_held_reply_is_approved_and_collected_without_asking_the_provider(upgrade, snapshot, provider):
    proxy, approver = upgrade(), {"authorization": f"Bearer {snapshot['keys']['approver']}"}

    for dialect in DIALECTS:
        held = snapshot["held"][dialect]
        decision = proxy.http.post(f"{proxy.admin_url}/api/approvals/{held['approval']}/approve", headers=approver)
        reply = send(proxy, held, snapshot["keys"]["support"])

        assert (decision.status_code, reply.text) == (200, held["reply"])
        assert '"refund"' in reply.text
    assert provider.requests == []


@pytest.mark.parametrize("new_policy", [None, "default: allow"], ids=["the old policy", "a policy that edits nothing"])
def test_capped_results_and_a_hidden_turn_reach_the_provider_as_before(new_policy, upgrade, snapshot, provider):
    # This provider did not see the conversations begin, so it would refuse them.
    provider.always(lambda sent: Raw(json.dumps(sent.wire.document(sent, Reply("Done.", (100, 20), False))).encode()))
    proxy = upgrade(new_policy)
    sessions = {run["session"] for run in proxy.runs()}

    for dialect in DIALECTS:
        request = snapshot["continued"][dialect]
        assert send(proxy, request, snapshot["keys"]["team"]).status_code == 200

        assert provider.requests[-1].body == request["forwarded"].encode()
        denial, text, rows = provider.requests[-1].results
        assert ("Ask a person." in denial, "Ask a person." in request["body"]) == (True, False)
        assert ("line 1499" in text, "more items" in rows) == (True, True)
        assert len(text + rows) < 5000 < len(request["body"]) / 50
    assert {run["session"] for run in proxy.runs()} == sessions


@pytest.mark.parametrize("engine", ["sqlite"])
def test_the_config_file_means_what_it_did(engine):
    meant = {
        "policy": str(RELEASED / "policy.yaml"),
        "store": str(RELEASED / "store.db"),
        "upstream": ["ollama=http://127.0.0.1:11434"],
        "routes": {"qwen*": "ollama"},
        "require_key": True,
        "retention": 90 * 24 * 3600,
        "provider_timeout": 300,
        "reply_timeout": 3600,
        "max_requests": 500,
        "allow_host": ["proxy.example.com"],
    }

    assert as_released(vars(read_settings(RELEASED / "config.yaml", {})), meant) == meant


@pytest.mark.parametrize("engine", ["sqlite"])
def test_released_migrations_have_not_changed(engine):
    scripts = sorted((files("checkrein.store") / "migrations").iterdir(), key=lambda script: script.name)
    digests = {each.name: hashlib.sha256(each.read_text("utf-8").encode()).hexdigest()[:32] for each in scripts[:6]}

    assert digests == MIGRATIONS


def test_each_old_approval_is_put_into_words(upgrade):
    proxy = upgrade()
    approvals = proxy.admin("/api/approvals").json()["items"]

    for each in approvals:
        story = proxy.admin(f"/api/approvals/{each['id']}/story").json()
        assert [argument["name"] for argument in story["arguments"]] == list(each["args"])
        assert each["decided_by"] in story["progress"]["text"]
        assert proxy.admin(f"/api/approvals/{each['id']}/remedies").is_success
    assert len(approvals) == len(DIALECTS)
