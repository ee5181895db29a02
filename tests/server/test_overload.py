"""Providers that never finish, clients that never read, and requests past the stated limits."""

import gzip
import json
import socket
import threading

import pytest

from checkrein.server.bodies import MAX_BODY_BYTES
from tests.support.bodies import CHAT, DIALECTS, chat_chunk, opening, sse, stream_of
from tests.support.memory import linux_only, peak_megabytes
from tests.support.provider import Pause, call, text
from tests.support.proxy import eventually


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("fault", ["silent", "endless"])
def test_a_provider_that_never_finishes_is_given_up_on(fault, dialect, stream, serve, provider, clock, meanwhile):
    forever = [Pause(threading.Event())] if fault == "silent" else [Pause(0.05), text("on and")] * 400
    provider.replies(["So.", call("get_order", id=7), *forever])
    proxy = serve(**{"provider_timeout" if fault == "silent" else "reply_timeout": "0.15s"})
    path, body = opening(dialect, stream)
    begun = meanwhile(proxy.http.send, proxy.http.build_request("POST", proxy.url + path, json=body), stream=True)
    eventually(lambda: begun.done() if stream else provider.requests)

    with clock.running():
        (response := begun.result()).read()

    assert response.status_code == (200 if stream else 502)
    assert "did not answer in time" in response.text
    assert "get_order" not in response.text
    assert provider.requests[0].hung_up.wait(10)
    assert proxy.post(*opening(dialect, stream)).is_success


def test_past_the_limit_of_requests_at_once_the_answer_is_503(serve, provider, meanwhile):
    provider.always([Pause(go := threading.Event()), "Done."])
    proxy = serve(max_requests=3)
    admitted = [meanwhile(proxy.post, *opening("chat")) for _ in range(3)]
    eventually(lambda: len(provider.requests) == 3)

    assert (proxy.post(*opening("chat")).status_code, proxy.admin("/readyz").status_code) == (503, 200)

    go.set()
    assert [each.result(10).status_code for each in admitted] == [200] * 3
    assert proxy.post(*opening("chat")).status_code == 200


def test_a_client_that_reads_nothing_holds_nobody_up_and_gets_no_call(serve, provider):
    words = sse(chat_chunk({"content": "x" * 100_000}))
    a_call = {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "rm", "arguments": "{}"}}]}
    provider.replies(stream_of(*[words] * 400, sse(chat_chunk(a_call, "tool_calls"), "[DONE]")))
    proxy = serve()
    body = json.dumps(opening("chat", stream=True)[1])

    with socket.create_connection(("127.0.0.1", int(proxy.url.rpartition(":")[2]))) as stalled:
        stalled.sendall(
            f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        eventually(lambda: provider.requests)
        assert proxy.post(*opening("chat")).status_code == 200

    run = proxy.runs()[0]
    assert eventually(lambda: proxy.events("turn.completed", run))[0]["outcome"] == "hung_up"
    assert proxy.events("call.released", run) == []


@linux_only
def test_small_bodies_that_inflate_leave_the_process_small(serve, provider, meanwhile):
    megabyte, nearly = gzip.compress(b" " * 2**20), MAX_BODY_BYTES // 2**20 - 1

    def inflating(start, filling, end):
        return gzip.compress(start) + gzip.compress(filling * (2**20 // len(filling))) * nearly + gzip.compress(end)

    bombs = {
        megabyte * 1024: 413,
        inflating(b'{"messages": [', b"[],", b"[]]}"): 413,
        inflating(b'{"messages": ', b"[", b""): 413,
        inflating(b'{"messages": "', b"a", b""): 400,
    }
    proxy = serve(environment={})

    sent = [meanwhile(proxy.post, CHAT, body, headers={"content-encoding": "gzip"}) for body in [*bombs] * 3]

    assert [each.result(60).status_code for each in sent] == [*bombs.values()] * 3
    assert peak_megabytes(proxy) < 400
    assert provider.requests == []


@linux_only
def test_a_reply_that_inflates_leaves_the_process_small(serve, provider):
    bomb = gzip.compress(b'data: {"a": "' + b"a" * 2**30, 1)
    provider.replies(stream_of(bomb, headers={"content-encoding": "gzip"}))
    proxy = serve(environment={})

    assert proxy.post(*opening("chat", stream=True)).status_code == 502
    assert peak_megabytes(proxy) < 400


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(("depth", "status"), [(100, 200), (300, 400), (900, 400), (100_000, 400)])
def test_nesting_is_limited(depth, status, dialect, serve):
    path, body = opening(dialect, tools=[{"name": "a", "parameters": "DEEP"}])
    deep = json.dumps(body).replace('"DEEP"', '{"a":' * depth + "1" + "}" * depth)

    assert serve().post(path, deep.encode()).status_code == status
