import os
from unittest import mock

import pytest

from tests.agents.clients import CLIENTS, marked
from tests.agents.model import Model
from tests.support.aws import DUMMY_CREDENTIALS, NO_AWS_LOOKUPS


@pytest.fixture(autouse=True)
def empty_environment(tmp_path):
    """Some libraries send traces to their makers if a variable says so."""
    with mock.patch.dict(
        os.environ, {"PATH": os.environ["PATH"], "HOME": str(tmp_path)} | NO_AWS_LOOKUPS | DUMMY_CREDENTIALS, clear=True
    ):
        yield


@pytest.fixture(autouse=True)
def provider_found_no_fault(provider):
    yield
    assert provider.rejections == []


@pytest.fixture
def make_client(tmp_path_factory):
    made = []

    def make(name):
        made.append(CLIENTS[name](tmp_path_factory.mktemp(name)))
        return made[-1]

    yield make
    for client in made:
        client.close()


@pytest.fixture(params=marked(CLIENTS))
def client(request, make_client):
    return make_client(request.param)


@pytest.fixture
def model(provider, client):
    return Model(provider, client)


@pytest.fixture
def guard(serve, client):
    """Starts a proxy with a policy, and points the client at it as the manual says."""

    def start(policy, prefix=""):
        proxy = serve(policy)
        client.point_at(proxy.url + prefix)
        return proxy

    return start
