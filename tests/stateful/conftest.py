import pytest

from tests.stateful.clients import HELD_KEY
from tests.support.agents.stateful import STATEFUL_AGENTS
from tests.support.provider.storage import StoringProvider
from tests.support.proxy import ALLOW_ALL


@pytest.fixture(scope="session")
def storing_provider():
    with StoringProvider() as provider:
        yield provider


@pytest.fixture
def provider(storing_provider):
    storing_provider.reset()
    return storing_provider


@pytest.fixture
def make_agent():
    made = []

    def make(name, url, key="test-key"):
        made.append(STATEFUL_AGENTS[name](url, key))
        return made[-1]

    yield make
    for agent in made:
        agent.close()


@pytest.fixture(params=["socket", "polling", "conversation"])
def guard(request, serve, make_agent):
    def start(policy=ALLOW_ALL, **settings):
        proxy = serve(policy, **settings)
        return make_agent(request.param, proxy.url), proxy

    return start


@pytest.fixture
def held_key(tmp_path):
    """The settings of a proxy that holds the provider's key."""
    (tmp_path / "key").write_text(HELD_KEY)
    return {"provider_key": [f"{name}=file:{tmp_path / 'key'}" for name in ("openai", "gemini")]}
