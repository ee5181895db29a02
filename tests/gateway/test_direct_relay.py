"""Text that is passed on from the socket's callback. The test plays both the agent and the provider, step by step.

These fail if a new aiohttp or uvicorn changes what `upstream/tap.py` and `server/direct.py` rely on.
"""

import http.client
import json
import socket
import ssl
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
import trustme

from checkrein.gateway import delivery
from checkrein.gateway.delivery import Delivery
from checkrein.server.connection import AgentConnection
from tests.support.bodies import chat_chunk, opening, sse
from tests.support.proxy import NO_DELETES, eventually

WORD = sse(chat_chunk({"content": "word "}))
ENDING = sse(chat_chunk(finish="stop"), "[DONE]")


def call_of(name, arguments=""):
    return sse(
        chat_chunk({"tool_calls": [{"index": 0, "id": "c", "function": {"name": name, "arguments": arguments}}]})
    )


def more_arguments(piece):
    return sse(chat_chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}))


class Stream:
    """A turn whose first word has reached the agent."""

    def __init__(self, proxy, listener, stack, gzip, prompt):
        self.proxy, self._compressor = proxy, zlib.compressobj(wbits=31) if gzip else None
        self.agent = stack.enter_context(closing(http.client.HTTPConnection(proxy.url.partition("//")[2], timeout=30)))
        path, body = opening("chat", stream=True, prompt=prompt)
        self.agent.request("POST", path, json.dumps(body), {"content-type": "application/json"})
        self.provider = stack.enter_context(listener.accept()[0])
        self.provider.settimeout(30)
        self.provider.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self.provider.makefile("rb") as request:
            request.readline()
            request.read(int(http.client.parse_headers(request)["content-length"]))
        encoding = b"Content-Encoding: gzip\r\n" if gzip else b""
        self.provider.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n%s\r\n" % encoding)
        self.send(WORD)
        self.reply = stack.enter_context(self.agent.getresponse())
        assert self.reply.read(len(WORD)) == WORD

    def send(self, data, last=False):
        if self._compressor:
            data = self._compressor.compress(data)
            data += self._compressor.flush(zlib.Z_FINISH if last else zlib.Z_SYNC_FLUSH)
        self.provider.sendall(b"%x\r\n%s\r\n%s" % (len(data), data, b"0\r\n\r\n" if last else b""))

    def passes(self, data):
        self.send(data)
        return self.reply.read(len(data)) == data


@pytest.fixture
def begin(serve, tmp_path, monkeypatch):
    with ExitStack() as stack:

        def begin(gzip=False, tls=False, prompt="Hello"):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            if tls:
                authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
                authority.issue_cert("127.0.0.1").configure_cert(context)
                authority.cert_pem.write_to_path(tmp_path / "ca.pem")
                monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
                listener = stack.enter_context(context.wrap_socket(listener, server_side=True))
            listener.settimeout(30)
            url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
            return Stream(serve(NO_DELETES, [url]), listener, stack, gzip, prompt)

        yield begin


def calls_to(monkeypatch, owner, name):
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or method(*arguments))
    return calls


@pytest.mark.parametrize(("gzip", "tls"), [(False, False), (True, False), (False, True)])
def test_text_flows_with_no_task_woken_and_a_denied_call_stays_behind(gzip, tls, begin, monkeypatch):
    stream, fed_by_the_task = begin(gzip, tls), calls_to(monkeypatch, Delivery, "feed")

    assert all(stream.passes(WORD * count) for count in (1, 1, 30, 1))
    assert fed_by_the_task == []
    stream.send(WORD + call_of("delete_order"))
    assert stream.reply.read(len(WORD)) == WORD
    stream.send(more_arguments("{}"))
    stream.send(ENDING, last=True)

    rest = stream.reply.read()
    assert (b"tool_calls" in rest, b"no-deletes" in rest) == (False, True)


def test_a_stream_is_kept_alive_while_its_call_arrives(begin, monkeypatch):
    monkeypatch.setattr(delivery, "KEEPALIVE_AFTER", 0.02)
    stream, pieces = begin(), [call_of("get_order"), *map(more_arguments, ['{"id"', ": 7}"])]

    for piece in pieces:
        stream.send(piece)
        assert b'"delta":{}' in stream.reply.readline() + stream.reply.readline()
    stream.send(ENDING, last=True)

    assert stream.reply.read().endswith(b"".join(pieces) + ENDING)


@pytest.mark.parametrize("gzip", [False, True])
def test_an_agent_that_reads_nothing_stops_the_reading_of_its_reply_and_loses_none_of_it(gzip, begin, monkeypatch):
    stream, page = begin(gzip), sse(chat_chunk({"content": "word " * 2000})) * 100
    fed = calls_to(monkeypatch, Delivery, "feed")
    stream.provider.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**16)
    pages = 20
    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(lambda: [*map(stream.send, [page] * pages), stream.send(ENDING, last=True)])
        waiting = eventually(lambda: fed and fed[0][0].agent.direct_writer() is None and fed[0][0])
        with pytest.raises(AssertionError):
            eventually(lambda: len(waiting.gate.whole()) > len(page) * pages // 2, within=0.5)

        assert stream.reply.read() == page * pages + ENDING
        sending.result()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda stream: stream.send(b"data: {broken\n\n"), b"a part of it is not JSON"),
        (lambda stream: stream.provider.sendall(b"no chunk\r\n"), b"broke off"),
        (lambda stream: stream.provider.close(), b"broke off"),
    ],
    ids=["an unreadable event", "a malformed chunk", "a closed connection"],
)
@pytest.mark.parametrize("before", [WORD, WORD + call_of("get_order", "{}")], ids=["in text", "after a call"])
def test_a_fault_ends_the_stream_with_an_error_and_no_call(before, fault, message, begin):
    stream = begin()
    stream.send(before)
    assert stream.reply.read(len(WORD)) == WORD

    fault(stream)

    rest = stream.reply.read()
    assert (message in rest, b"get_order" in rest) == (True, False)


@pytest.mark.parametrize("prompt", ["Hello", "Hello " * 50_000], ids=["small", "large"])
def test_a_hang_up_is_noticed_with_no_task_to_watch_for_it(prompt, begin, monkeypatch):
    watchers = calls_to(monkeypatch, AgentConnection, "_wait_for_hang_up")
    stream = begin(prompt=prompt)

    stream.reply.close()
    stream.agent.close()

    assert (stream.provider.recv(1), watchers) == (b"", [])
    assert eventually(lambda: stream.proxy.events("turn.completed"))[0]["outcome"] == "hung_up"
