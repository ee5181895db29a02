"""Providers that close connections, or do not speak HTTP as they should."""

import asyncio
import json
import socketserver
import threading
import time

import aiohttp
import pytest

from checkrein.upstream import connections
from tests.support.bodies import DIALECTS, chat_chunk, opening, sse
from tests.support.proxy import NO_DELETES

DELETE = {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "delete_order", "arguments": "{}"}}]}


def streaming(delta, finish):
    body = sse(chat_chunk(delta, finish), "[DONE]")
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nKeep-Alive: timeout=5\r\nTransfer-Encoding: chunked"
    return b"%s\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (head, len(body), body)


ANSWER = streaming({"content": "Done."}, "stop")


class Handler(socketserver.StreamRequestHandler):
    """A reply is bytes to send, or seconds to work for before it hangs up."""

    def handle(self):
        while self.rfile.readline():
            headers = dict(line.lower().split(b":", 1) for line in iter(self.rfile.readline, b"\r\n"))
            self.server.bodies.append(self.rfile.read(int(headers[b"content-length"])))
            reply = self.server.replies.pop(0) if self.server.replies else ANSWER
            if not isinstance(reply, bytes):
                time.sleep(reply)
                return
            self.wfile.write(reply)
            if self.server.closes:
                # The worst moment for it: the next request is already on its way.
                self.connection.recv(1)
                return


@pytest.fixture
def server():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.block_on_close = True, False
        server.bodies, server.replies, server.closes = [], [], False
        server.urls = [f"http://127.0.0.1:{server.server_address[1]}"]
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_steering_succeeds_on_a_server_that_closes_a_kept_alive_connection(server, serve, clock):
    server.closes, server.replies = True, [streaming(DELETE, "tool_calls")]

    response = serve(NO_DELETES + "on_deny: steer", server.urls).post(*opening("chat", stream=True))

    assert (response.status_code, "Done." in response.text, len(server.bodies)) == (200, True, 2)


@pytest.mark.parametrize("size", [10, 200_000])
def test_so_does_a_relayed_request(size, server, serve, clock):
    server.closes, proxy, body = True, serve(upstreams=server.urls), {"input": "x" * size}

    assert proxy.post(*opening("chat", stream=True)).status_code == 200
    assert proxy.post("/v1/embeddings", body).status_code == 200
    assert list(map(json.loads, server.bodies[1:])) == [body]


@pytest.mark.parametrize("replies", [[0], [ANSWER, 0.7]], ids=["on a new connection", "after a while"])
def test_a_request_that_the_provider_may_have_begun_is_not_sent_again(replies, server, serve):
    server.replies, proxy = list(replies), serve(upstreams=server.urls)

    statuses = [proxy.post(*opening("chat", stream=True)).status_code for _ in replies]

    assert (statuses[-1], len(server.bodies)) == (502, len(replies))


@pytest.mark.parametrize("head", [b"999 Odd", b"600 Odd", b"200 OK\r\nX-A: a\x01b", b"429 No\r\nX-A: a\x7f"])
def test_a_reply_that_is_not_valid_http_is_a_502(head, server, serve):
    requests = [*map(opening, DIALECTS), ("/v1/embeddings", {})]
    server.replies = [b"HTTP/1.1 %s\r\nContent-Length: 2\r\n\r\n{}" % head] * len(requests)
    proxy = serve(upstreams=server.urls)

    responses = [proxy.post(*request) for request in requests]

    assert [(each.status_code, "not valid HTTP" in each.text) for each in responses] == [(502, True)] * len(requests)


def test_only_so_many_idle_connections_are_kept(server, monkeypatch):
    monkeypatch.setattr(connections, "MOST_IDLE", 2)
    accepted = []
    monkeypatch.setattr(server, "verify_request", lambda request, address: not accepted.append(address))

    async def five_at_once_twice():
        async with aiohttp.ClientSession(connector=connections.ReusingConnector()) as session:
            for _ in range(2):
                await asyncio.gather(*(post(session) for _ in range(5)))

    async def post(session):
        async with session.post(server.urls[0], data=b"{}") as reply:
            await reply.read()

    asyncio.run(five_at_once_twice())

    assert len(accepted) == 5 + 3
