import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, settings

from checkrein.server import jobs
from tests.support.agents import ALL_AGENTS, MORE_AGENTS
from tests.support.aws import DUMMY_CREDENTIALS, NO_AWS_LOOKUPS
from tests.support.clock import Clock
from tests.support.postgres import Cluster
from tests.support.provider import Provider, Raw
from tests.support.proxy import ALLOW_ALL, InProcess, InThread, free_port

pytest_plugins = ["tests.support.shortcuts"]

SAMPLED_AGENTS = 3

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# A developer's own settings must not send a test's traces anywhere, nor their AWS account sign its requests.
for name in [name for name in os.environ if name.startswith(("OTEL_", "CHECKREIN_", "AWS_", "OLLAMA_"))]:
    del os.environ[name]
os.environ |= NO_AWS_LOOKUPS | DUMMY_CREDENTIALS


@pytest.fixture
def provider():
    """A new one for each test, so that a request that an earlier test left under way cannot take its replies."""
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="session")
def winding_down():
    """A server takes a moment to stop, which no test needs to wait for."""
    threads = []
    yield threads
    for thread in threads:
        thread.join(30)


@pytest.fixture(scope="session")
def postgres():
    with Cluster() as cluster:
        yield cluster


def pytest_addoption(parser):
    parser.addoption("--engine", choices=["sqlite", "postgres"], default="sqlite", help="the store of every proxy")
    parser.addoption("--quick", action="store_true", help="run only the quick tests, as tests/quick.py chooses them")
    parser.addoption("--every-agent", action="store_true", help="run each test of `guard` with all of MORE_AGENTS")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("every_agent"):
        config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
        items[:] = [item for item in items if not is_left_out(item)]


def is_left_out(item):
    """A test's name picks its few of MORE_AGENTS, which spreads the tests over them."""
    agent = item.callspec.params.get("guard") if hasattr(item, "callspec") else None
    return agent in MORE_AGENTS and agent not in random.Random(item.originalname).sample([*MORE_AGENTS], SAMPLED_AGENTS)


def pytest_configure(config):
    if config.getoption("quick"):
        config.pluginmanager.import_plugin("tests.quick")


@pytest.fixture
def engine(request):
    return request.config.getoption("engine")


@pytest.fixture
def serve(provider, engine, request, tmp_path_factory, winding_down, empty_store):
    """Starts a proxy with a policy and any other settings. With `environment`, it is a process of its own."""
    started = []

    def start(policy=ALLOW_ALL, upstreams=None, environment=None, store=None, **settings):
        folder = tmp_path_factory.mktemp("proxy")
        if not store and engine == "postgres":
            store = request.getfixturevalue("postgres").new_database()
        elif not store:
            store = str(folder / "store.db")
            if environment is None:
                shutil.copy(empty_store, store)
        settings |= {"upstream": upstreams or [provider.url], "store": store}
        if environment is None:
            started.append(InThread(folder, policy, settings))
            winding_down.append(started[-1].thread)
        else:
            ports = {"port": free_port(), "admin_port": free_port()}  # It may be started again on them.
            started.append(InProcess(folder, policy, ports | settings, environment))
        return started[-1]

    yield start
    for proxy in started:
        proxy.stop()


@pytest.fixture
def clock(monkeypatch):
    """Stops the time for the proxies of this process, and has them look often for what is overdue."""
    clock = Clock()
    clock.install(monkeypatch)
    monkeypatch.setattr(jobs, "INTERVAL", 0.02)
    return clock


@pytest.fixture
def collector():
    with Provider() as collector:
        collector.always(Raw(b"", content_type="application/x-protobuf"))
        collector.environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "20"}
        yield collector


@pytest.fixture
def meanwhile():
    """Runs a function in the background and gives its future."""
    pool = ThreadPoolExecutor(32)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture
def make_agent():
    made = []

    def make(name, url, key="test-key"):
        made.append(ALL_AGENTS[name](url, key))
        return made[-1]

    yield make
    for agent in made:
        agent.close()


@pytest.fixture(params=ALL_AGENTS)
def guard(request, serve, make_agent):
    """Starts a proxy with a policy and points an agent at it, once for each SDK and way of using it."""

    def start(policy=ALLOW_ALL):
        proxy = serve(policy)
        return make_agent(request.param, proxy.url), proxy

    return start
