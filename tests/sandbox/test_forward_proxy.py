"""The forward proxy on its own, with a stand-in for the guard."""

import asyncio
import socket

import pytest

from checkrein.core.errors import StoreError
from checkrein.guard.launches.connections import RefusedConnectionError
from checkrein.sandbox.forward_proxy import ForwardProxy
from checkrein.sandbox.tunnels import Acceptor


def ask(request, verdict=("127.0.0.1",), own_ports=()):
    """The proxy's whole answer, and what the guard was asked."""
    asked = []

    async def decide(host, port):
        asked.append((host, port))
        if isinstance(verdict, Exception):
            raise verdict
        return list(verdict)

    async def exchange():
        acceptor = Acceptor()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            acceptor.serve(listener, ForwardProxy(decide, own_ports).serve)
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            writer.write(request)
            writer.write_eof()
            answer = await asyncio.wait_for(reader.read(), 20)
            writer.close()
            await acceptor.close()
        return answer

    return asyncio.run(exchange()), asked


def test_a_plain_request_goes_to_the_judged_address_under_the_judged_name(site):
    body = bytes(range(256)) * 4000
    head = (
        f"POST http://Files.Invalid:{site.port}?a=1 HTTP/1.1\r\nHost: other.invalid\r\n"
        f"Proxy-Authorization: Basic eA==\r\nContent-Length: {len(body)}\r\n\r\n"
    )

    answer, asked = ask(head.encode() + body)

    assert asked == [("files.invalid", site.port)]
    assert answer.endswith(b"Connection: close\r\n\r\n" + body)
    headers = {"Host": f"Files.Invalid:{site.port}", "Content-Length": str(len(body)), "Connection": "close"}
    assert site.requests == [("/?a=1", headers)]


def test_a_tunnel_carries_what_was_sent_before_it_opened(site):
    answer, asked = ask(b"CONNECT 0x7f.1:%d HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\n" % site.port)

    assert asked == [("127.0.0.1", site.port)]
    assert (answer[:12], answer[-5:]) == (b"HTTP/1.1 200", b"hello")


@pytest.mark.parametrize(
    ("verdict", "is_our_port", "status"),
    [
        (RefusedConnectionError("No.\r\nInjected: é"), False, b"403"),
        (StoreError("down"), False, b"503"),
        ((), False, b"502"),
        (("127.0.0.1",), True, b"403"),
    ],
)
def test_without_a_release_nothing_is_dialled(site, verdict, is_our_port, status):
    request = b"GET http://a.invalid:%d/ HTTP/1.1\r\n\r\n" % site.port

    answer, _ = ask(request, verdict, [site.port] if is_our_port else [])

    assert (answer.split()[1], b"\r\nInjected" in answer, site.requests) == (status, False, [])


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"GET / HTTP/1.1", b"400"),
        (b"CONNECT a.invalid HTTP/1.1", b"400"),
        (b"CONNECT a.invalid:99999 HTTP/1.1", b"400"),
        (b"CONNECT [:::]:1 HTTP/1.1", b"400"),
        (b"GET https://a.invalid/ HTTP/1.1", b"400"),
        (b"GET http://a.invalid\\.b.invalid/ HTTP/1.1", b"400"),
        (b"GET http://a.invalid/ HTTP/1.1\r\nA: b\nHost: b.invalid", b"400"),
        (b"GET http://a.invalid/ HTTP/1.1\r\nA: " + b"b" * 100_000, b"431"),
    ],
    ids=lambda value: value[:45].decode(),
)
def test_a_request_that_cannot_be_read_gets_no_verdict(head, status):
    answer, asked = ask(head + b"\r\n\r\n")

    assert (answer.split()[1], asked) == (status, [])
