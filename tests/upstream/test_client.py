import socket
import socketserver
import ssl
import threading
from contextlib import suppress

import pytest
import trustme

from tests.support.bodies import opening
from tests.support.provider import Provider


class Tunnel(socketserver.StreamRequestHandler):
    """An outbound proxy that connects only to the test's provider."""

    def handle(self):
        self.server.asked.append(self.rfile.readline().split()[:2])
        while self.rfile.readline().strip():
            pass
        with socket.create_connection(("127.0.0.1", self.server.provider_port)) as provider:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=pump, args=(provider, self.connection), daemon=True).start()
            pump(self.connection, provider)


def pump(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)


@pytest.fixture
def private(tmp_path):
    """A provider with a certificate from a private CA, and the path of that CA."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Provider(ssl_context=context) as provider:
        yield provider, str(tmp_path / "ca.pem")


def test_an_unknown_ca_is_refused_with_the_way_out(private, serve):
    provider, _ = private

    response = serve(upstreams=[provider.url]).post(*opening("chat"))

    assert (response.status_code, provider.requests) == (502, [])
    assert "SSL_CERT_FILE" in response.text


def test_https_proxy_and_a_private_ca_are_used(private, serve):
    provider, ca = private
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as tunnel:
        tunnel.daemon_threads, tunnel.asked, tunnel.provider_port = True, [], int(provider.url.rpartition(":")[2])
        threading.Thread(target=tunnel.serve_forever, daemon=True).start()
        environment = {"SSL_CERT_FILE": ca, "HTTPS_PROXY": f"http://127.0.0.1:{tunnel.server_address[1]}"}

        response = serve(upstreams=[provider.url], environment=environment).post(*opening("chat"))
        tunnel.shutdown()

    assert response.status_code == 200
    assert tunnel.asked == [[b"CONNECT", provider.url.removeprefix("https://").encode()]]


def test_a_key_goes_only_to_the_upstream_that_the_request_is_for(serve, provider):
    with Provider() as other:
        proxy = serve(upstreams=[provider.url, f"anthropic={other.url}", f"mine={other.url}/v1"])
        path, body = opening("chat")

        for prefix, request in [("", opening("gemini")), ("", opening("messages")), ("/run/a/to/mine", (path, body))]:
            proxy.post(prefix + request[0], request[1])

        assert [request.dialect for request in provider.requests] == ["gemini"]
        assert [request.path for request in other.requests] == ["/v1/messages", path]
