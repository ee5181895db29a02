"""Agents and an operator act at random on one proxy, over real sockets."""

import http.client
import json
import random
import select
from collections import Counter

import pytest

from checkrein.runs.model import Run
from checkrein.runs.states import TRANSITIONS, State
from tests.support.bodies import CHAT
from tests.support.provider import Raw, call
from tests.support.proxy import ASK_ABOUT_REFUNDS

POLICY = (
    ASK_ABOUT_REFUNDS
    + """  - {effect: deny, tools: delete_*}
approvals: {wait: 0.3s}
limits: {run: {turns: 8}, provider_errors: 2, idle: 0.2s}
"""
)
REFUND = call("refund", amount=1)
REPLIES = ["Done.", call("get_order"), REFUND, REFUND, [REFUND, REFUND], call("delete_order"), Raw(b"{}", status=500)]


class Client:
    def __init__(self, url, prefix, delivered):
        self.address, self.path, self.delivered = url.removeprefix("http://"), prefix + CHAT, delivered
        self.messages, self.connection = [{"role": "user", "content": "Go."}], None

    def step(self, rng):
        if self.connection is None:
            self.connection = http.client.HTTPConnection(self.address, timeout=30)
            self.connection.request("POST", self.path, json.dumps({"model": "m", "messages": self.messages}))
        if select.select([self.connection.sock], [], [], 0.02)[0]:
            self.take_reply(rng)
        elif rng.random() < 0.3:
            self.hang_up()

    def take_reply(self, rng):
        response = self.connection.getresponse()
        body = response.read()
        self.hang_up()
        assert b"fault of its own" not in body
        calls = []
        if response.status == 200:
            message = json.loads(body)["choices"][0]["message"]
            calls = message.get("tool_calls") or []
            self.delivered += calls
            if rng.random() < 0.15:  # The reply is lost, and the request will be sent again.
                return
            self.messages += [
                message,
                *({"role": "tool", "tool_call_id": each["id"], "content": "ok"} for each in calls),
            ]
        if not calls and rng.random() < 0.7:
            self.messages.append({"role": "user", "content": f"Go on {rng.random()}."})

    def hang_up(self):
        if self.connection:
            self.connection.close()
        self.connection = None


@pytest.fixture
def transitions(monkeypatch):
    """Every change of state that any run goes through, however it was made."""
    seen = []

    def note(run, name, value):
        if name == "state" and getattr(run, "state", value) != value:
            seen.append((run.state, value))
        object.__setattr__(run, name, value)

    monkeypatch.setattr(Run, "__setattr__", note)
    return seen


@pytest.mark.parametrize("seed", range(4))
def test_no_transition_is_illegal_and_no_call_is_released_twice(seed, serve, provider, transitions):
    rng, script, delivered = random.Random(seed), random.Random(seed), []
    provider.always(lambda request: script.choice(REPLIES))
    proxy = serve(POLICY)
    clients = [
        Client(proxy.url, prefix, delivered) for prefix in ("", "", "/run/a", "/run/a", "/session/b", "/session/b")
    ]

    for step in range(4000):
        # What the steps lead to depends on the machine's speed, so they go on until everything has happened.
        refunded = any(each["function"]["name"] == "refund" for each in delivered)
        if step >= 400 and refunded and {new for _, new in transitions} == set(State):
            break
        chance = rng.random()
        if chance < 0.8:
            rng.choice(clients).step(rng)
        elif chance < 0.97 and (approvals := proxy.admin("/api/approvals?limit=4").json()["items"]):
            decision = rng.choice(["approve", "approve", "reject"])
            assert proxy.admin(f"/api/approvals/{rng.choice(approvals)['id']}/{decision}", "POST").status_code in (
                200,
                409,
            )
        elif runs := proxy.runs()[-3:]:
            assert proxy.admin(f"/api/runs/{rng.choice(runs)['id']}/cancel", "POST").status_code in (200, 409)
    for client in clients:
        client.hang_up()

    assert [(old, new) for old, new in transitions if new not in TRANSITIONS[old]] == []
    assert {new for _, new in transitions} == set(State)
    released, approved = [], set()
    for run in proxy.runs():
        events = proxy.events(run=run)
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        released += [event for event in events if event["type"] == "call.released"]
        approved |= {
            each["approval"] for each in events if each["type"] == "approval.decided" and each["state"] == "approved"
        }
        cancelled_at = next((each["seq"] for each in events if each.get("stop_reason") == "cancelled"), len(events))
        assert "call.released" not in [event["type"] for event in events[cancelled_at:]]
    used = Counter(event["approval"] for event in released if event["tool"] == "refund")
    assert (set(used.values()), set(used) <= approved) == ({1}, True)
    ids = [each["id"] for each in delivered]
    assert (len(ids), set(ids) <= {event["call_id"] for event in released}) == (len(set(ids)), True)
    assert "delete_order" not in {each["function"]["name"] for each in delivered}
    assert provider.rejections == []
