"""Our sidecar and OPA, each as a real process."""

import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.support.agents import AGENTS
from tests.support.bodies import Conversation
from tests.support.provider import Pause, Provider, Raw, call
from tests.support.proxy import DENY_ALL, clean_environment, eventually, free_port

DECISION = "/v1/data/checkrein/decision"
REGO = Path(__file__).parents[2] / "deploy/opa/checkrein.rego"
POLICY = """
version: 1
default: allow
rules:
  - {id: no-deletes, effect: deny, tools: delete_*, reason: Ask a person to delete it.}
  - {id: no-pushing, effect: deny, commands: git push}
  - {id: big-refunds, effect: ask, tools: refund, when: args.amount > 100}
  - {id: single, tools: pay, once: true, label: paid}
"""


@contextmanager
def running(kind, folder):
    port = free_port()
    (folder / "policy.yaml").write_text(POLICY)
    if kind == "ours":
        command = [sys.executable, "-m", "checkrein", "policy", "serve", "policy.yaml", "--port", str(port)]
    elif opa := shutil.which("opa"):
        command = [opa, "run", "--server", "--skip-version-check", "--addr", f"127.0.0.1:{port}", REGO]
    else:
        pytest.skip("opa is not installed")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen(command, cwd=folder, env=clean_environment(folder), **quiet) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):
        try:
            eventually(lambda: is_up(client), within=60)
            yield client
        finally:
            process.kill()


def is_up(client):
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False


@pytest.fixture
def ours(tmp_path):
    with running("ours", tmp_path) as client:
        yield client


@pytest.mark.parametrize("kind", ["ours", "opa"])
def test_the_proxy_takes_its_verdicts_from_a_sidecar(serve, provider, make_agent, meanwhile, tmp_path, kind):
    with running(kind, tmp_path) as sidecar:
        proxy = serve(DENY_ALL, environment={"CHECKREIN_SIDECAR": str(sidecar.base_url)})
        agent = make_agent(next(iter(AGENTS)), proxy.url)
        provider.replies(call("get_order", id=7), call("refund", amount=500), call("delete_order", id=7))
        answer = meanwhile(agent.run, "Go.")
        assert proxy.decide("approve")["rules"] == ["big-refunds"]
        assert "Ask a person to delete it." in answer.result(30)
        assert [name for name, _ in agent.executed] == ["get_order", "refund"]

        provider.replies(call("bash", command="ls && git -C d push"))
        assert "no-pushing" in Conversation(proxy).send().text

    provider.replies(call("get_order", id=7))
    response = Conversation(proxy).send()
    assert (response.status_code, "get_order" in response.text) == (503, False)


def test_the_proxy_remembers_for_the_sidecar(serve, provider, ours):
    proxy = serve(environment={"CHECKREIN_SIDECAR": str(ours.base_url)})
    provider.replies(call("pay"), call("pay"))

    assert "already been made" in Conversation(proxy).work().text
    assert [each["label"] for each in proxy.events("session.labelled")] == ["paid"]
    assert [each["turn"] for each in proxy.events("turn.completed")] == [1, 2]


def test_no_verdict_releases_nothing_and_a_retry_carries_on(serve, provider):
    allow = b'{"result": {"verdict": "allow"}}'
    faults = [b"{}", b"<html>", b'{"result": true}', b'{"result": {"verdict": "yes"}}', b'{"result": {"allow": true}}']
    faults += [
        b'{"result": {"verdict": "deny", "verdict": "allow"}}',
        b'{"result": {"verdict": "deny", "enforced": 0}}',
    ]
    with Provider() as sidecar:
        late = Raw([allow[:5], Pause(threading.Event()), allow[5:]])
        sidecar.replies(*map(Raw, faults), Raw(allow, status=500), late, Raw(allow))
        proxy = serve(environment={"CHECKREIN_SIDECAR": f"{sidecar.url}/v1/chat/completions"})
        provider.always(call("get_order"))
        conversation = Conversation(proxy)

        statuses = [conversation.send().status_code for _ in range(len(faults) + 3)]

    assert statuses == [503] * (len(faults) + 2) + [200]
    assert (proxy.run()["tool_calls"], proxy.run()["state"]) == (1, "running")
    assert "did not answer in time" in proxy.log


def test_a_tool_runner_gets_a_verdict_and_a_stable_key(ours, tmp_path):
    def ask(**given):
        return ours.post(DECISION, json={"input": given}).json()["result"]

    first = ask(tool="refund", args={"amount": 5, "to": "a"}, call_id="1", run={"id": "r"})
    assert (first["verdict"], first["allow"]) == ("allow", True)
    assert ask(tool="refund", args='{"to": "a", "amount": 5.0}', call_id="1", run={"id": "r"}) == first
    others = [
        ask(tool="refund", args={"amount": 5, "to": "a"}, call_id=id, run={"id": run}) for id, run in ("2r", "1s")
    ]
    assert len({each["idempotency_key"] for each in (first, *others)}) == 3
    assert ask(tool="refund", args={"amount": 500})["allow"] is False

    for body in (b"{", b"{}", b'{"input": {"tool": "a", "arguments": {}}}', b'{"input": {"tool": "a", "tool": "b"}}'):
        assert ours.post(DECISION, content=body).status_code == 400
    (tmp_path / "policy.yaml").write_text("version: 1\ndefault: deny")
    eventually(lambda: ask(tool="get_order")["verdict"] == "deny")


def test_the_first_releases_sidecar_is_asked_again_without_the_fields_that_it_refuses(serve, provider):
    released = {"id", "name", "session", "turns", "tool_calls", "tokens", "usd"}
    refusal = Raw(b'{"message": "as JSON: Object contains unknown field `user` - at `$.run`."}', 400)
    allow = Raw(b'{"result": {"verdict": "allow"}}')
    provider.always(call("get_order"))
    with Provider() as sidecar:
        sidecar.always(lambda request: allow if set(request.json["input"]["run"]) == released else refusal)
        proxy = serve(DENY_ALL, sidecar=sidecar.url)

        assert "tool_calls" in Conversation(proxy).send().json()["choices"][0]["message"]

        sidecar.replies(Raw(b"That user is not known.", 400))
        assert Conversation(proxy, "Again.").send().status_code == 503
