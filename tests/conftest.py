import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import settings

from tests.support.agents import AGENTS
from tests.support.provider import Provider
from tests.support.proxy import ALLOW_ALL, InProcess, InThread

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A developer's own settings must not send a test's traces anywhere.
for name in [name for name in os.environ if name.startswith(("OTEL_", "CHECKREIN_"))]:
    del os.environ[name]


@pytest.fixture(scope="session")
def listening_provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def provider(listening_provider):
    listening_provider.reset()
    return listening_provider


@pytest.fixture(scope="session")
def winding_down():
    """A server takes a moment to stop, which no test needs to wait for."""
    threads = []
    yield threads
    for thread in threads:
        thread.join(30)


@pytest.fixture
def serve(provider, tmp_path_factory, winding_down):
    """Starts a proxy with a policy. With `environment`, it is a process of its own."""
    started = []

    def start(policy=ALLOW_ALL, upstreams=None, environment=None):
        folder, upstreams = tmp_path_factory.mktemp("proxy"), upstreams or [provider.url]
        if environment is None:
            started.append(InThread(folder, policy, upstreams))
            winding_down.append(started[-1].thread)
        else:
            started.append(InProcess(folder, policy, upstreams, environment))
        return started[-1]

    yield start
    for proxy in started:
        proxy.stop()


@pytest.fixture
def meanwhile():
    """Runs a function in the background and gives its future."""
    pool = ThreadPoolExecutor(32)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture
def make_agent():
    made = []

    def make(name, url):
        made.append(AGENTS[name](url))
        return made[-1]

    yield make
    for agent in made:
        agent.close()


@pytest.fixture(params=AGENTS)
def guard(request, serve, make_agent):
    """Starts a proxy with a policy and points an agent at it, once for each SDK and way of using it."""

    def start(policy=ALLOW_ALL):
        proxy = serve(policy)
        return make_agent(request.param, proxy.url), proxy

    return start
