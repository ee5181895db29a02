import threading

import pytest

from tests.support.bodies import DIALECTS, opening
from tests.support.provider import Pause, Raw, call
from tests.support.proxy import ASK_ABOUT_REFUNDS, eventually

KEY = {"Idempotency-Key": "order-7"}


@pytest.mark.parametrize("dialect", [*DIALECTS, "converse", "ollama"])
@pytest.mark.parametrize("stream", [False, True])
def test_the_same_key_and_body_gets_the_same_bytes_with_no_second_charge(dialect, stream, serve, provider):
    provider.always(["Looking.", call("get_order", id=7)])
    proxy = serve()

    first, second = (proxy.post(*opening(dialect, stream), headers=KEY) for _ in range(2))
    different = proxy.post(*opening(dialect, stream, prompt="Something else"), headers=KEY)

    assert (b"get_order" in first.content, second.content) == (True, first.content)
    assert (second.headers["x-checkrein-run"], second.headers["x-checkrein-replayed"]) == (proxy.run()["id"], "true")
    assert (different.status_code, "different request" in different.text) == (400, True)
    (released,) = proxy.events("call.released")
    assert (len(provider.requests), proxy.run()["input_tokens"], len(released["key"])) == (1, 100, 32)


def test_an_sdk_gets_the_same_call_after_a_restart(serve, provider, make_agent):
    provider.always(call("get_order", id=7))
    client = make_agent("chat", (proxy := serve(environment={})).url).client

    def call_id():
        return (
            client.chat.completions.create(**opening("chat")[1], extra_headers=KEY).choices[0].message.tool_calls[0].id
        )

    first = call_id()
    proxy.kill()
    proxy.start()

    assert (call_id(), len(provider.requests)) == (first, 1)


def test_a_concurrent_duplicate_waits_for_the_first(serve, provider, meanwhile):
    release = threading.Event()
    provider.always([Pause(release), call("get_order", id=7)])
    proxy = serve()

    responses = [meanwhile(proxy.post, *opening("chat"), headers=KEY) for _ in range(5)]
    eventually(lambda: provider.requests)
    assert proxy.post(*opening("chat", prompt="Other"), headers=KEY).status_code == 400
    release.set()

    assert (len({each.result(20).content for each in responses}), len(provider.requests)) == (1, 1)


def test_a_providers_error_is_not_kept_and_a_cancelled_runs_call_is_not_replayed(serve, provider):
    provider.replies(Raw(b"{}", status=500), call("get_order", id=7))
    proxy = serve()
    assert [proxy.post(*opening("chat"), headers=KEY).status_code for _ in range(2)] == [500, 200]

    proxy.admin(f"/api/runs/{proxy.run()['id']}/cancel", "POST")

    assert "cancelled" in proxy.post(*opening("chat"), headers=KEY).text


def test_a_retry_after_a_timeout_is_not_charged_again(serve, provider):
    provider.always([Pause(gone := threading.Event()), call("get_order", id=7)])
    proxy = serve()
    proxy.post_and_hang_up(*opening("chat"), when=lambda: provider.requests, headers=KEY)
    assert not provider.requests[0].hung_up.wait(0.2)
    gone.set()

    assert "get_order" in proxy.post(*opening("chat"), headers=KEY).text
    assert (len(provider.requests), proxy.run()["input_tokens"]) == (1, 100)


def test_a_pending_approval_is_not_the_keys_last_word_and_a_cancelled_session_is(serve, provider, clock):
    provider.always(call("refund", amount=5))
    proxy = serve(ASK_ABOUT_REFUNDS + "approvals: {wait: 0s}\nlimits: {idle: 0.1s}")
    headers = KEY | {"x-checkrein-session": "s"}
    assert "Not approved yet" in proxy.post(*opening("chat"), headers=headers).text

    proxy.decide("approve")
    assert "tool_calls" in proxy.post(*opening("chat"), headers=headers).text
    clock.advance(1)
    eventually(lambda: proxy.runs()[-1]["ended_at"])
    proxy.admin("/api/sessions/s/cancel", "POST")

    assert "session was cancelled" in proxy.post(*opening("chat"), headers=headers).text
