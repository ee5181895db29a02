"""Held replies: retries, restarts, expiry, and what is checked again at release."""

import re
import threading

import httpx
import pytest

from checkrein.gateway import delivery
from tests.support.bodies import DIALECTS, Conversation, opening
from tests.support.provider import Pause, call
from tests.support.proxy import ALLOW_ALL, ASK_ABOUT_REFUNDS, DENY_ALL, eventually
from tests.support.sdk_reading import read_with_sdk

REFUND = call("refund", amount=500)


def calls_in(response):
    return [each["function"]["name"] for each in response.json()["choices"][0]["message"].get("tool_calls", [])]


def test_events_tell_an_approved_call_in_order(serve, provider, meanwhile):
    provider.replies(REFUND)
    proxy = serve(ASK_ABOUT_REFUNDS)

    response = meanwhile(Conversation(proxy).send)
    approval = proxy.decide("approve")

    assert calls_in(response.result(20)) == ["refund"]
    *_, proposed, decided, requested, approved, released = proxy.events()
    assert [each["type"] for each in (proposed, decided, requested, approved, released)] == [
        *("call.proposed", "call.decided", "approval.requested", "approval.decided", "call.released"),
    ]
    assert (decided["verdict"], approved["by"], released["approval"]) == ("ask", "admin", approval["id"])
    assert proxy.run()["state"] == "running"


@pytest.mark.parametrize("dialect", [*DIALECTS, "gemini-array"])
@pytest.mark.parametrize("words", [[], ["Let me refund that."]], ids=["call first", "text first"])
def test_a_waiting_stream_says_why_and_is_kept_alive(dialect, words, serve, provider, monkeypatch):
    monkeypatch.setattr(delivery, "KEEPALIVE_AFTER", 0.02)
    provider.replies([*words, REFUND])
    proxy = serve(ASK_ABOUT_REFUNDS + "approvals: {notice: true}")
    path, body = opening(dialect.removesuffix("-array"), stream=True)

    with proxy.http.stream(
        "POST", proxy.url + (path.partition("?")[0] if "array" in dialect else path), json=body
    ) as response:
        chunks, received = response.iter_raw(), b""
        while b"Money leaves" not in received:
            received += next(chunks)
        received += next(chunks) + next(chunks)
        assert not re.search(b'"tool_calls|tool_use|function_call|functionCall', received)
        id = proxy.decide("approve")["id"]
        received += b"".join(chunks)

    if "array" in dialect:
        assert '"functionCall"' in httpx.Response(200, content=received).text
        assert len(httpx.Response(200, content=received).json()) >= 2
    else:
        reading = read_with_sdk(dialect, received, streamed=True)
        assert reading.text.endswith(
            'Waiting for a person to approve "refund", by rule "refunds". Money leaves. ({"amount": 500}) '
            f"To decide: checkrein approvals approve {id} (or reject).\n"
        )
        assert {name for name, _ in reading.calls} == {"refund"}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_left_cannot_use_up_the_release_and_its_retry_collects_it(dialect, stream, serve, provider):
    provider.replies(["Refunding.", REFUND])
    proxy = serve(ASK_ABOUT_REFUNDS)
    proxy.leave_waiting(*opening(dialect, stream))

    proxy.decide("approve")
    assert proxy.events("call.released") == []
    reading = read_with_sdk(dialect, proxy.post(*opening(dialect, stream)).content, stream)

    assert (reading.text, {name for name, _ in reading.calls}) == ("Refunding.", {"refund"})
    assert (len(provider.requests), proxy.run()["turns"], len(proxy.events("call.released"))) == (1, 1, 1)


@pytest.mark.parametrize("name", ["chat", "messages", "responses-chained"])
def test_a_held_call_survives_kill_9_with_its_budget_intact(name, serve, provider, make_agent, meanwhile):
    provider.replies(call("get_order", id=7), REFUND, call("get_order", id=8))
    proxy = serve(ASK_ABOUT_REFUNDS + "limits: {run: {turns: 3}}", environment={})
    agent = make_agent(name, proxy.url)
    agent.client = agent.client.with_options(max_retries=8)
    answer = meanwhile(agent.run, "Refund me.")
    (before,) = eventually(proxy.approvals)

    proxy.kill()
    proxy.start()

    assert (proxy.approvals(), proxy.run()["state"]) == ([before], "waiting_for_approval")
    proxy.decide("approve")
    assert "budget of turns" in str(answer.exception(60))
    assert [name for name, _ in agent.executed] == ["get_order", "refund", "get_order"]
    assert (len(provider.requests), proxy.run()["input_tokens"], provider.rejections) == (3, 300, [])


def test_identical_requests_that_are_all_waiting_each_get_their_own_approval(serve, provider, meanwhile):
    provider.always(REFUND)
    proxy = serve(ASK_ABOUT_REFUNDS)

    responses = []
    for waiting in range(1, 4):
        responses.append(meanwhile(Conversation(proxy, prefix="/run/workers").send))
        eventually(lambda waiting=waiting: len(proxy.approvals()) == waiting)
    for decision in ("approve", "reject", "approve"):
        proxy.decide(decision)

    assert [calls_in(each.result(20)) for each in responses] == [["refund"], [], ["refund"]]


def test_a_batch_needs_every_approval_and_one_rejection_withdraws_the_rest(serve, provider, meanwhile):
    provider.replies([REFUND, REFUND, call("refund", amount=1)])
    proxy = serve(ASK_ABOUT_REFUNDS)

    response = meanwhile(Conversation(proxy).send)
    proxy.decide("approve")
    assert (len(proxy.approvals()), response.done()) == (2, False)
    proxy.decide("reject")

    assert calls_in(response.result(20)) == []
    assert (proxy.approvals(), len(proxy.approvals("cancelled"))) == ([], 2)


def test_an_approval_for_the_run_covers_that_tool_in_that_run_only(serve, provider, meanwhile):
    provider.replies(REFUND, call("refund", amount=1), "Done.", REFUND)
    conversation = Conversation(proxy := serve(ASK_ABOUT_REFUNDS))
    first = meanwhile(conversation.send)
    proxy.decide("approve", scope="run")
    first.result(20)

    assert calls_in(conversation.answer().send()) == ["refund"]
    conversation.answer().send()
    meanwhile(conversation.say("Another.").send)
    assert proxy.decide("reject")["run"] == proxy.runs()[1]["id"]


def test_a_late_approval_is_for_that_call_in_that_session_alone(serve, provider):
    provider.replies(REFUND, REFUND, call("refund", amount=501), REFUND)
    proxy = serve(ASK_ABOUT_REFUNDS + "approvals: {wait: 0.1s}")

    def calls_released(session):
        return calls_in(Conversation(proxy, prefix=f"/session/{session}").send())

    assert calls_released("a") == []
    assert proxy.events("run.stopped")[0]["limit"] == "approvals.wait"
    proxy.decide("approve")
    assert [calls_released("b"), calls_released("a"), calls_released("a")] == [[], [], ["refund"]]


def test_a_late_rejection_denies_the_call_when_it_returns(serve, provider):
    provider.always(REFUND)
    conversation = Conversation(proxy := serve(ASK_ABOUT_REFUNDS + "approvals: {wait: 0s}"))
    conversation.send()
    proxy.decide("reject", note="Too much.")

    assert "Too much." in conversation.say("Again.").send().text


def test_an_expired_approval_can_be_neither_decided_nor_used(serve, provider, clock):
    provider.always(REFUND)
    proxy = serve(ASK_ABOUT_REFUNDS + "approvals: {wait: 0s, expires: 1s}\nrecord: none")
    approved, forgotten = Conversation(proxy), Conversation(proxy)
    approved.send()
    assert proxy.decide("approve")["args"] == {"amount": 500}
    forgotten.send()
    clock.advance(2)

    eventually(lambda: len(proxy.approvals("expired")) == 2)

    expired = proxy.approvals("expired")[1]
    assert (expired["args"], proxy.admin(f"/api/approvals/{expired['id']}/approve", "POST").status_code) == (None, 409)
    assert calls_in(approved.say("Again.").send()) == []


def test_a_deserted_run_ends_as_denied_when_its_approval_expires(serve, provider, clock):
    provider.replies(REFUND)
    proxy = serve(ASK_ABOUT_REFUNDS + "approvals: {expires: 0.5s}\nlimits: {idle: 0.1s}")

    Conversation(proxy).leave_waiting()

    with clock.running():
        assert eventually(lambda: proxy.run()["stop_reason"]) == "denied"


@pytest.mark.parametrize(
    ("policy", "told"),
    [
        (DENY_ALL, "No rule allows"),
        (ASK_ABOUT_REFUNDS + "limits: {run: {tool_calls: 0}}", "budget of tool calls"),
        (ALLOW_ALL, "tool_calls"),
    ],
)
def test_the_policy_is_checked_again_at_release(policy, told, serve, provider, meanwhile):
    provider.replies(REFUND)
    proxy = serve(ASK_ABOUT_REFUNDS)
    response = meanwhile(Conversation(proxy).send)
    eventually(proxy.approvals)

    proxy.reload(policy)
    proxy.decide("approve")

    assert told in response.result(20).text
    assert len(proxy.events("call.released")) == (policy == ALLOW_ALL)


def test_a_cancellation_ends_a_wait_and_beats_an_approval(serve, provider, meanwhile):
    provider.always(REFUND)
    proxy = serve(ASK_ABOUT_REFUNDS)
    deserter = Conversation(proxy, "One")
    deserter.leave_waiting()
    proxy.decide("approve")
    waiter = meanwhile(Conversation(proxy, "Two").send)
    eventually(proxy.approvals)

    for run in proxy.runs():
        proxy.admin(f"/api/runs/{run['id']}/cancel", "POST")

    for response in (waiter.result(20), deserter.send()):
        assert (response.status_code, "cancelled" in response.text) == (400, True)
    assert (len(proxy.approvals("cancelled")), len(provider.requests)) == (2, 2)


def test_waiting_counts_against_neither_time_nor_idle(serve, provider, meanwhile, clock):
    provider.replies(REFUND)
    conversation = Conversation(proxy := serve(ASK_ABOUT_REFUNDS + "limits: {run: {time: 1s}, idle: 1s}"))
    response = meanwhile(conversation.send)
    eventually(proxy.approvals)
    clock.advance(2)
    proxy.wait_for_jobs()

    proxy.decide("approve")
    response.result(20)

    assert conversation.answer().send().is_success
    assert (proxy.outcomes(), proxy.events("run.resumed")) == ([("succeeded", "final_answer")], [])


def test_an_unknown_id_a_second_decision_and_a_bad_body_change_nothing(serve, provider):
    provider.replies(REFUND)
    proxy = serve(ASK_ABOUT_REFUNDS + "approvals: {wait: 0s}")
    Conversation(proxy).send()
    path = f"/api/approvals/{proxy.approvals()[0]['id']}"
    assert proxy.admin(f"{path}/approve", "POST", scope="everything").status_code == 400
    assert proxy.http.post(f"{proxy.admin_url}{path}/approve").status_code == 401
    rejected, events = proxy.decide("reject"), proxy.events()

    paths = [
        "/api/approvals/nope/approve",
        f"{path}/approve",
        f"{path}/reject",
        "/api/sessions/nope/cancel",
        "/api/resume",
    ]

    assert [proxy.admin(each, "POST").status_code for each in paths] == [404, 409, 409, 404, 409]
    assert (proxy.approvals("rejected"), proxy.events()) == ([rejected], events)


def test_a_rejection_stands_even_if_the_policy_no_longer_asks(serve, provider, meanwhile):
    provider.replies(REFUND)
    response = meanwhile(Conversation(proxy := serve(ASK_ABOUT_REFUNDS)).send)
    eventually(proxy.approvals)

    proxy.reload(ALLOW_ALL)
    proxy.decide("reject")

    assert calls_in(response.result(20)) == []


def test_a_run_with_a_held_call_can_be_cancelled_after_another_thread_has_answered(serve, provider, meanwhile):
    answer = threading.Event()
    provider.replies([Pause(answer), "Done."], REFUND)
    proxy = serve(ASK_ABOUT_REFUNDS)
    main = meanwhile(Conversation(proxy, "One", prefix="/session/s").send)
    eventually(lambda: provider.requests)
    other = meanwhile(Conversation(proxy, "Two", prefix="/session/s").send)
    eventually(proxy.approvals)

    answer.set()
    main.result(20)

    eventually(lambda: proxy.run()["state"] == "waiting_for_approval" and proxy.events("run.resumed"))
    assert proxy.admin(f"/api/runs/{proxy.run()['id']}/cancel", "POST").is_success
    assert "cancelled" in other.result(20).text


def test_a_deserted_reply_is_not_released_once_its_run_has_finished(serve, provider):
    provider.replies(REFUND, REFUND)
    proxy = serve(ASK_ABOUT_REFUNDS)
    deserter, second = (Conversation(proxy, words, prefix="/session/s") for words in ("Refund.", "Refund, please."))
    deserter.leave_waiting()
    proxy.decide("approve", scope="run")
    second.work()

    assert calls_in(deserter.send()) == []
    assert [run["tool_calls"] for run in proxy.runs()] == [1, 0]


def test_a_pause_does_not_use_up_the_wait_and_does_not_delay_a_cancellation(serve, provider, meanwhile, clock):
    provider.always(REFUND)
    proxy = serve(ASK_ABOUT_REFUNDS + "approvals: {wait: 0.1s}")
    kept, cancelled = (meanwhile(Conversation(proxy, prefix=f"/run/{name}").send) for name in "ab")
    eventually(lambda: len(proxy.approvals()) == 2)
    proxy.admin("/api/pause", "POST")

    proxy.admin("/api/runs/b/cancel", "POST")
    assert "cancelled" in cancelled.result(20).text
    clock.advance(1)
    proxy.admin("/api/resume", "POST")
    with pytest.raises(TimeoutError):
        kept.result(0.3)
    proxy.decide("approve")

    assert calls_in(kept.result(20)) == ["refund"]


def test_a_shutdown_ends_the_wait_with_its_notice_and_keeps_the_approval(serve, provider, meanwhile):
    provider.replies(REFUND)
    response = meanwhile(Conversation(proxy := serve(ASK_ABOUT_REFUNDS, environment={})).send)
    pending = eventually(proxy.approvals)

    proxy.process.terminate()

    assert "Not approved yet" in response.result(20).text
    proxy.process.wait(20)
    proxy.start()
    assert proxy.approvals() == pending
