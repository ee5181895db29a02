"""Large heads and bodies, alone and together."""

import json
import socket
import threading

import pytest

from checkrein.server.bodies import zstd
from tests.support.bodies import CHAT, DIALECTS, Conversation, opening
from tests.support.memory import linux_only, peak_megabytes
from tests.support.provider import Pause, Raw, call
from tests.support.proxy import eventually

ZSTD = {"content-encoding": "zstd"}
EMOJI = "\U0001f600"


def compressed(body):
    return zstd.compress(json.dumps(body, ensure_ascii=False).encode())


def connect(url):
    return socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), timeout=30)


@pytest.mark.parametrize("port", ["url", "admin_url"])
@pytest.mark.parametrize(
    "unfinished",
    [
        b"GET / HTTP/1.1\r\nX-A: " + b"a" * 100_000,
        b"GET /" + b"a" * 100_000,
        b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 20_000,
    ],
    ids=["a header", "the URL", "many headers"],
)
def test_a_head_that_is_too_large_is_refused_before_its_end(unfinished, port, serve):
    with connect(getattr(serve(), port)) as client:
        client.sendall(unfinished)

        assert client.recv(100).startswith(b"HTTP/1.1 431 ")


def test_a_client_that_sends_all_of_it_first_gets_the_answer_too(serve):
    proxy = serve()
    sizes = [60_000, 60_000, 8_000_000, 10]

    statuses = [proxy.http.get(f"{proxy.admin_url}/healthz", headers={"x-a": "a" * size}).status_code for size in sizes]

    assert statuses == [200, 200, 431, 200]


def test_endless_trailers_end_the_connection(serve):
    head = f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{{\r\n0\r\nX-A: "
    with connect(serve().url) as client, pytest.raises(ConnectionError):
        client.sendall(head.encode() + b"a" * 30_000_000)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_history_may_be_long_but_not_endless(dialect, serve, provider):
    provider.always(Raw(b"{}"))
    proxy, (path, body) = serve(), opening(dialect)
    key = next(key for key in ("messages", "input", "contents") if key in body)
    many_parts = [{"role": "user", "parts" if dialect == "gemini" else "content": [{"text": "a"}] * 300_000}]

    histories = [body[key] * 30_000, body[key] * 300_000, many_parts]
    statuses = [proxy.post(path, compressed(body | {key: each}), headers=ZSTD).status_code for each in histories]

    assert (statuses, len(provider.requests)) == ([200, 413, 413], 1)


def test_the_commas_of_a_result_are_only_text(serve, provider):
    provider.replies(call("get_order"))
    conversation = Conversation(serve("default: allow\noutputs: {max_chars: 1000}"))
    conversation.send()

    assert conversation.answer('1,2,3,4,5,6,7,8,"9",0\n' * 250_000).send().status_code == 200
    assert len(provider.requests[1].results[0]) < 2000


@linux_only
@pytest.mark.parametrize(("megabytes", "count", "status"), [(60, 4, 413), (15, 8, 200)])
def test_wide_text_leaves_the_process_small(megabytes, count, status, serve, provider, meanwhile):
    provider.always(Raw([Pause(0.5), b"{}"]))
    proxy, body = serve(environment={}), compressed(opening("chat", prompt="a" * megabytes * 10**6 + EMOJI)[1])

    sent = [meanwhile(proxy.post, CHAT, body, headers=ZSTD, timeout=120) for _ in range(count)]

    statuses = [each.result().status_code for each in sent]
    assert peak_megabytes(proxy) < 600
    assert statuses == [status] * count


def test_large_requests_wait_for_each_other_while_smaller_ones_pass(serve, provider, meanwhile):
    provider.replies([Pause(go := threading.Event()), "Done."])
    proxy, large = serve(body_memory=10), opening("chat", prompt="a" * 1_200_000)
    held = meanwhile(proxy.post, *large)
    eventually(lambda: provider.requests)
    waiting = [meanwhile(proxy.post, CHAT, compressed(large[1]), headers=ZSTD) for _ in range(3)]

    assert [proxy.post(*opening("chat", prompt="a" * size)).status_code for size in (10, 400_000)] == [200, 200]
    assert len(provider.requests) == 3

    go.set()
    assert [each.result(20).status_code for each in (held, *waiting)] == [200] * 4


def test_a_request_that_finds_no_memory_in_time_may_be_tried_again(serve, provider, meanwhile, monkeypatch):
    monkeypatch.setattr("checkrein.server.memory.LONGEST_WAIT", 0.05)
    provider.replies([Pause(go := threading.Event()), "Done."])
    proxy, large = serve(body_memory=10), opening("chat", prompt="a" * 1_200_000)
    held = meanwhile(proxy.post, *large)
    eventually(lambda: provider.requests)

    assert proxy.post(*large).status_code == 503

    go.set()
    assert (held.result(20).status_code, proxy.post(*large).status_code) == (200, 200)


def test_a_slow_upload_has_only_the_memory_of_what_it_has_sent(serve):
    proxy = serve(body_memory=10)
    with connect(proxy.url) as slow:
        slow.sendall(f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 60000000\r\n\r\n{{".encode())

        assert proxy.post(*opening("chat", prompt="a" * 1_800_000)).status_code == 200


def test_bodies_go_unmeasured_only_while_there_is_plenty_of_room(serve, provider, meanwhile):
    provider.replies([Pause(go := threading.Event()), "Done."], [Pause(go), "Done."])
    proxy, medium = serve(body_memory=16), opening("chat", prompt="a" * 300_000)
    held = [meanwhile(proxy.post, *medium) for _ in range(2)]
    eventually(lambda: len(provider.requests) == 2)

    assert proxy.post(*opening("chat", prompt="a" * 2_300_000)).status_code == 200

    go.set()
    assert [each.result(20).status_code for each in held] == [200, 200]
