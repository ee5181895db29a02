"""What it costs to keep many streams waiting for approval."""

import http.client
import secrets
import time
from contextlib import ExitStack, closing
from pathlib import Path

from . import processes
from .measure import HEADERS
from .workloads import NONCE, WORKLOADS, request_for

PENDING = 200
SECONDS = 10
POLICY = Path(__file__).with_name("asking.yaml")


def share_of_a_core(provider, dialect):
    path, template = request_for(dialect, WORKLOADS[-1])
    with processes.checkrein(provider, traces=True, policy=POLICY) as proxy, ExitStack() as connections:
        for _ in range(PENDING):
            connection = connections.enter_context(
                closing(http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=10))
            )
            connection.request("POST", path, template.replace(NONCE.encode(), secrets.token_hex(12).encode()), HEADERS)
            response = connections.enter_context(connection.getresponse())
            # The line is sent only once the approval is stored and the wait has begun.
            if not any(b"Waiting for a person" in line for line in response):
                raise SystemExit("A reply was not held.")
        before = proxy.cpu_seconds()
        time.sleep(SECONDS)
        return (proxy.cpu_seconds() - before) / SECONDS
