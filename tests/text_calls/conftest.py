import pytest

from tests.support.proxy import ALLOW_ALL
from tests.text_calls.agents import ReActAgent
from tests.text_calls.models import MODELS


@pytest.fixture(autouse=True)
def provider_found_no_fault(provider):
    yield
    assert provider.rejections == []


@pytest.fixture
def text_agent(serve):
    """Starts a proxy with a policy, and points an agent at it."""

    def start(policy=ALLOW_ALL, kind=ReActAgent, model=MODELS["chat"], streams=True):
        proxy = serve(policy)
        return kind(model(proxy.url, streams)), proxy

    return start


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def streams(request):
    return request.param
