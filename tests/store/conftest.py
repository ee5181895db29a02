import pytest


@pytest.fixture(params=["sqlite", "postgres"])
def engine(request):
    """Every test in this folder runs on both."""
    return request.param
