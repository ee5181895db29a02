import pytest

from tests.support.sandbox import Machine, Site, skip_without_a_sandbox


@pytest.fixture
def machine(tmp_path):
    skip_without_a_sandbox()
    return Machine(tmp_path)


@pytest.fixture
def site():
    with Site() as site:
        yield site
