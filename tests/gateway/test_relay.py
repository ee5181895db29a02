"""What passes between agent and provider, and what happens when either fails."""

import gzip
import itertools
import json
import socket
import threading

import pytest

from checkrein.policy.decider import Policy
from tests.support.bodies import CHAT, DIALECTS, chat_chunk, events_in, opening, sse, stream_of
from tests.support.provider import Pause, Provider, Raw, call, text
from tests.support.proxy import eventually

HALF_A_CALL = sse(
    chat_chunk({"tool_calls": [{"index": 0, "id": "call_1", "function": {"name": "rm", "arguments": "{}"}}]})
)
SOME_TEXT = sse(chat_chunk({"content": "Some text"}))


def test_an_untouched_request_and_unknown_headers_pass_both_ways(serve, provider):
    body = b'{ "messages":[{"role":"user","content":"lone \\ud83d"}],\n "new_field": 1.10}'
    provider.replies(Raw(b'{"choices": []}', headers={"x-new": "back", "set-cookie": "a=b"}))
    proxy = serve()
    headers = {"authorization": "Bearer sk-agent", "x-new": "forth", "x-checkrein-run": "mine"}

    response = proxy.post(CHAT + "?a=b%2Fc", body, headers=headers)
    proxy.http.cookies.clear()
    proxy.post(*opening("chat"))

    first, second = provider.requests
    assert (first.body, first.path) == (body, CHAT + "?a=b%2Fc")
    assert (first.headers["authorization"], first.headers["x-new"], response.headers["x-new"]) == (
        "Bearer sk-agent",
        "forth",
        "back",
    )
    assert "x-checkrein-run" not in first.headers
    assert "cookie" not in second.headers
    assert "sk-agent" not in proxy.stored_text()


@pytest.mark.parametrize("status", [200, 404])
def test_a_compressed_reply_loses_its_encoding_header(status, serve, provider):
    provider.replies(Raw(gzip.compress(b'{"choices": []}'), status=status, headers={"content-encoding": "gzip"}))

    response = serve().post(*opening("chat"))

    assert (response.status_code, response.content) == (status, b'{"choices": []}')
    assert "content-encoding" not in response.headers


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("status", "body"), [(429, b'{"error": {"message": "slow down"}}'), (503, b"<html>{down}</html>"), (401, b"")]
)
def test_a_providers_error_passes_unchanged_and_is_not_retried(dialect, status, body, serve, provider):
    provider.always(Raw(body, status=status, headers={"retry-after": "7"}))
    proxy = serve()

    response = proxy.post(*opening(dialect, stream=True))

    assert (response.status_code, response.content, response.headers["retry-after"]) == (status, body, "7")
    assert len(provider.requests) == 1
    run = proxy.run(response)
    assert (run["state"], run["input_tokens"]) == ("failed" if status == 401 else "retry_scheduled", 0)


def test_an_sdks_retry_after_a_providers_error_stays_in_its_run(serve, provider, make_agent):
    provider.replies(Raw(b"{}", status=500, headers={"retry-after-ms": "1"}), "Hello.")
    proxy = serve()

    assert make_agent("chat", proxy.url).run("Hi.") == "Hello."
    assert proxy.outcomes() == [("succeeded", "final_answer")]


def test_a_redirect_is_followed_by_neither_proxy_nor_agent(serve, provider):
    with Provider() as elsewhere:
        provider.replies(Raw(b"", status=307, headers={"location": elsewhere.url + CHAT}))

        response = serve().post(*opening("chat"), follow_redirects=True)

        assert (response.status_code, elsewhere.requests) == (502, [])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_provider_that_is_down_is_a_502(dialect, serve):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))

        response = serve(upstreams=[f"http://127.0.0.1:{unused.getsockname()[1]}"]).post(*opening(dialect))

    assert response.status_code == 502
    assert "could not be reached" in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("rest", "abort"),
    [
        ([HALF_A_CALL], True),
        ([HALF_A_CALL], False),
        ([HALF_A_CALL[:-9] + b"\n\n", sse(chat_chunk(finish="stop"))], False),
    ],
    ids=["dropped", "ended early", "garbled"],
)
def test_a_stream_that_breaks_ends_in_an_error_and_releases_nothing(rest, abort, serve, provider):
    provider.replies(stream_of(SOME_TEXT, Pause(begun := threading.Event()), *rest, abort=abort))
    proxy = serve()

    body = proxy.post_and_watch(*opening("chat", stream=True), "data:", begun.set)

    assert [next(iter(event)) for event in events_in(body.encode())] == ["id", "error"]
    assert proxy.run()["tool_calls"] == 0


@pytest.mark.parametrize("body", [b"<html>hi</html>", b"", b'{"choices": [', b'[{"choices": []}]'])
def test_a_reply_that_cannot_be_read_is_not_relayed(body, serve, provider):
    provider.replies(Raw(body))

    assert serve().post(*opening("chat")).status_code == 502


def test_a_provider_that_lingers_after_its_last_frame_does_not_hold_the_agent(serve, provider):
    body, never = SOME_TEXT + sse(chat_chunk(finish="stop"), "[DONE]"), threading.Event()
    provider.replies(stream_of(body, Pause(never)))

    assert serve().post(*opening("chat", stream=True)).content == body
    assert provider.requests[0].hung_up.wait(10)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_hangs_up_ends_the_upstream_request_and_is_charged(dialect, stream, serve, provider):
    provider.replies([text("~" * 500), call("get_order", id=7), Pause(threading.Event())])
    proxy, (path, body) = serve(), opening(dialect, stream)

    if stream:
        with proxy.http.stream("POST", proxy.url + path, json=body) as response:
            assert any(text.count("~") >= 500 for text in itertools.accumulate(response.iter_text()))
    else:
        proxy.post_and_hang_up(path, body, when=lambda: provider.requests)

    assert provider.requests[0].hung_up.wait(10)
    (turn,) = eventually(lambda: proxy.events("turn.completed"))
    assert (turn["outcome"], turn["estimated"], proxy.run()["tool_calls"]) == ("hung_up", True, 0)
    assert turn["input_tokens"] > 0
    assert turn["output_tokens"] >= (125 if stream else 0)


def test_usage_is_asked_for_and_hidden_from_an_agent_that_did_not_ask(serve, provider):
    proxy = serve()

    unasked = proxy.post(*opening("chat", stream=True))
    asked = proxy.post(*opening("chat", stream=True, stream_options={"include_usage": True}))

    assert [b"prompt_tokens" in response.content for response in (unasked, asked)] == [False, True]
    assert [(run["input_tokens"], run["estimated"]) for run in proxy.runs()] == [(100, False)] * 2


def test_a_host_that_refuses_to_report_usage_is_asked_only_once(serve, provider):
    refusal = Raw(b'{"detail": [{"loc": ["body", "stream_options"], "msg": "Extra inputs"}]}', status=422)
    provider.always(lambda request: refusal if "stream_options" in request.json else "Fine.")
    proxy = serve()

    statuses = [proxy.post(*opening("chat", stream=True)).status_code for _ in range(2)]

    assert (statuses, len(provider.requests)) == ([200, 200], 3)
    assert [run["estimated"] for run in proxy.runs()] == [True, True]


def test_a_request_that_only_seems_streamed_does_not_stop_usage_being_asked_for(serve, provider):
    proxy = serve()

    responses = [proxy.post(*opening("chat", stream=stream)) for stream in ("false", "no", True)]

    assert [(each.status_code, proxy.run(each)["estimated"]) for each in responses] == [(200, False)] * 3


def test_a_refusal_to_report_usage_holds_for_one_key_and_model(serve, provider):
    proxy = serve()
    first, second = proxy.new_key("first"), proxy.new_key("second")
    provider.replies(Raw(b'{"error": {"message": "stream_options is unknown"}}', status=400))

    responses = [
        proxy.post(*opening("chat", stream=True, model=model), headers={"x-checkrein-key": key})
        for key, model in [(first, "gpt-4o"), (first, "gpt-4o"), (second, "gpt-4o"), (first, "gpt-4.1")]
    ]

    assert [proxy.run(each)["estimated"] for each in responses] == [True, True, False, False]


def test_only_so_many_refusals_to_report_usage_are_remembered(serve, provider, monkeypatch):
    monkeypatch.setattr("checkrein.gateway.relay.MAX_REFUSING_USAGE", 1)
    refusal = Raw(b'{"error": {"message": "stream_options is unknown"}}', status=400)
    provider.always(lambda request: refusal if "stream_options" in request.json else "Fine.")
    proxy = serve()

    for model in ("a", "a", "b", "a"):
        proxy.post(*opening("chat", stream=True, model=model))

    assert "".join(each.json["model"] for each in provider.requests if "stream_options" in each.json) == "aba"


def test_a_route_with_no_calls_is_relayed_unread_and_makes_no_run(serve, provider):
    provider.always(Raw(b"\x00binary", content_type="application/octet-stream"))
    proxy = serve()

    responses = [proxy.http.get(proxy.url + "/run/x/v1/models?limit=1"), proxy.post("/v1/files", b"\xff" * 300_000)]

    assert [response.content for response in responses] == [b"\x00binary"] * 2
    assert [(each.path, len(each.body)) for each in provider.requests] == [
        ("/v1/models?limit=1", 0),
        ("/v1/files", 300_000),
    ]
    assert proxy.runs() == []


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("stream", [True, False])
def test_a_fault_of_our_own_releases_nothing(dialect, stream, serve, provider, monkeypatch):
    monkeypatch.setattr(Policy, "decide", lambda *_: 1 / 0)
    provider.replies(["Well.", Pause(0.05), call("get_order", id=7)])

    response = serve().post(*opening(dialect, stream))

    assert "fault of its own" in response.text
    assert not any(word in response.text for word in ("get_order", "Traceback", "ZeroDivision"))


def test_an_offer_of_http2_does_not_lose_the_body(serve, provider):
    headers = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}

    assert serve().post(*opening("chat"), headers=headers).status_code == 200
    assert json.loads(provider.requests[0].body) == opening("chat")[1]
