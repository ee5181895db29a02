"""A proxy with two workers, and a way to send a request to the worker of one's choice."""

import json

import httpx
import psutil
import pytest

from tests.support.provider.sockets import SocketProvider
from tests.support.proxy import ALLOW_ALL, InProcess, eventually

# Loaded by each process of the proxy. Replicas poll the store for changed runs, which would hide a lost message.
SITE_CUSTOMIZE = """
import pathlib, sys
from checkrein.core.errors import SetupError
from checkrein.store import opening, runs

runs.RunQueries.latest_seqs = lambda self, ids: {}

def refuse(location):
    raise SetupError("Cannot use the store: too many clients.")

if "checkrein.cli.worker" in sys.orig_argv and pathlib.Path(__file__).with_name("refuse").exists():
    opening.open_store = refuse
"""


class Connection:
    """Stays with the worker that accepted it, and stands in for the proxy in a `Conversation`."""

    def __init__(self, proxy):
        limits = httpx.Limits(max_connections=1, keepalive_expiry=None)
        self.url, self.http = proxy.url, httpx.Client(trust_env=False, timeout=30, verify=False, limits=limits)
        port = self.http.post(f"{self.url}/no-route").extensions["network_stream"].get_extra_info("client_addr")[1]
        (self.worker,) = (
            each
            for each in proxy.workers
            if any(open.raddr and open.raddr.port == port for open in each.net_connections())
        )

    def post(self, path, body, **more):
        return self.http.post(self.url + path, content=body if isinstance(body, bytes) else json.dumps(body), **more)


class WithWorkers(InProcess):
    def __init__(self, folder, upstream, policy=ALLOW_ALL, store=None, **settings):
        (folder / "sitecustomize.py").write_text(SITE_CUSTOMIZE)
        settings = {"upstream": [upstream], "store": store or str(folder / "store.db"), "workers": 2} | settings
        self._connections = []
        super().__init__(folder, policy, settings, {"PYTHONPATH": str(folder)})

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    def one_connection_to_each(self):
        by_worker = {}

        def reaches_all():
            self._connections.append(connection := Connection(self))
            by_worker[connection.worker] = connection
            return len(by_worker) == self.settings["workers"]

        eventually(reaches_all)
        return list(by_worker.values())

    def hang_up(self):
        while self._connections:
            self._connections.pop().http.close()

    def stop(self):
        self.hang_up()
        super().stop()


@pytest.fixture(scope="module")
def socket_provider():
    with SocketProvider() as provider:
        yield provider


@pytest.fixture
def provider(socket_provider):
    socket_provider.reset()
    return socket_provider


@pytest.fixture(scope="module")
def start_workers(socket_provider, tmp_path_factory):
    started = []

    def start(*arguments, folder=None, **settings):
        folder = folder or tmp_path_factory.mktemp("proxy")
        started.append(WithWorkers(folder, socket_provider.url, *arguments, **settings))
        return started[-1]

    yield start
    for proxy in started:
        proxy.stop()
