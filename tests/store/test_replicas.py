"""Two processes on one PostgreSQL database, with no sticky routing."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.bodies import Conversation, opening
from tests.support.provider import Pause, call
from tests.support.proxy import ALLOW_ALL, ASK_ABOUT_REFUNDS, NO_DELETES, eventually
from tests.support.spans import received

pytestmark = pytest.mark.parametrize("engine", ["postgres"])


@pytest.fixture
def replicas(serve, postgres):
    def start(policy=ALLOW_ALL, environment=None):
        store = postgres.new_database()
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda _: serve(policy, environment=environment or {}, store=store), range(2)))

    return start


def race(proxies, count, send):
    with ThreadPoolExecutor(100) as pool:
        return list(pool.map(lambda number: send(proxies[number % 2], number), range(count)))


@pytest.mark.parametrize("scope", ["run", "session", "key"])
def test_exactly_the_limit_is_admitted_out_of_hundreds(scope, replicas, provider):
    proxies = replicas(ALLOW_ALL if scope == "key" else f"default: allow\nlimits: {{{scope}: {{turns: 37}}}}")
    key = proxies[0].new_key("team", turns=37) if scope == "key" else "none"
    provider.always([Pause(0.05), "Done."])

    def send(proxy, number):
        names = {"run": "/run/job", "session": f"/run/job{number}/session/s", "key": f"/run/job{number}"}
        return Conversation(proxy, prefix=names[scope], headers={"authorization": f"Bearer {key}"}).send().status_code

    assert Counter(race(proxies, 300, send)) == {200: 37, 400: 263}
    assert len(provider.requests) == 37


def test_each_continues_the_others_run_with_its_edits_as_one_trace(replicas, provider, collector):
    provider.replies(call("get_order"), call("delete_order"), call("read_file"), call("check_status"), "Done.")
    proxies = replicas(NO_DELETES + "on_deny: steer\noutputs: {max_chars: 300}", collector.environment)
    conversation = Conversation(proxies[0])
    conversation.send()

    for proxy in (proxies[1], proxies[0], proxies[1]):
        conversation.proxy = proxy
        assert conversation.answer("x" * 5000).send().status_code == 200

    run = proxies[0].run()
    assert (run["state"], run["turns"], provider.rejections) == ("succeeded", 5, [])
    eventually(lambda: len(received(collector)) == 11)
    root, *children = received(collector)
    assert {(span.trace_id.hex(), span.parent_span_id) for span in children} == {(run["trace_id"], root.span_id)}


def test_an_approval_is_decided_once_and_released_once(replicas, provider, meanwhile):
    provider.replies(call("refund"))
    proxies = replicas(ASK_ABOUT_REFUNDS)
    waiting = meanwhile(Conversation(proxies[0]).send)
    (approval,) = eventually(proxies[1].approvals)

    statuses = race(proxies, 40, lambda proxy, _: proxy.admin(f"/api/approvals/{approval['id']}/approve", "POST"))

    assert Counter(each.status_code for each in statuses) == {200: 1, 409: 39}
    assert "refund" in waiting.result(10).text
    assert len(proxies[1].events("call.released")) == 1


def test_of_many_retries_for_a_dead_replicas_held_call_one_gets_it(replicas, provider, meanwhile):
    provider.replies(call("refund"))
    dying, other = replicas(ASK_ABOUT_REFUNDS)
    lost = meanwhile(Conversation(dying).send)
    eventually(other.approvals)
    dying.kill()
    with pytest.raises(httpx.TransportError):
        lost.result(10)
    other.decide("approve")
    eventually(lambda: other.sql("SELECT 1 FROM holds WHERE NOT attended"))
    dying.start()

    replies = race([dying, other], 40, lambda proxy, _: Conversation(proxy).send())

    assert sum('"refund"' in reply.text for reply in replies) == 1


def test_an_idempotency_key_is_answered_once(replicas, provider):
    provider.always([Pause(0.5), call("get_order")])

    replies = race(replicas(), 20, lambda proxy, _: proxy.post(*opening("chat"), headers={"idempotency-key": "k"}))

    assert len({(reply.status_code, reply.text) for reply in replies}) == len(provider.requests) == 1


def test_a_cancellation_and_a_revocation_reach_the_other(replicas, provider, meanwhile):
    provider.replies([Pause(threading.Event()), call("get_order")])
    first, second = replicas()
    headers = {"authorization": f"Bearer {second.new_key('team')}"}
    waiting = meanwhile(Conversation(first, headers=headers).send)
    eventually(lambda: provider.requests)

    second.admin(f"/api/runs/{second.run()['id']}/cancel", "POST")
    second.admin("/api/keys/team/revoke", "POST")

    assert Conversation(first, headers=headers).send().status_code == 401
    assert "cancelled" in waiting.result(10).json()["error"]["message"]
