import pytest


@pytest.fixture(autouse=True)
def provider_found_no_fault(provider):
    yield
    assert provider.rejections == []
