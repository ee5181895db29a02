import pytest


@pytest.fixture(params=["sqlite", "postgres"])
def engine(request):
    """Every test in this folder runs on both."""
    return request.param


@pytest.fixture
def new_store(engine, request, tmp_path):
    """Where a store could be. Nothing has used it."""
    return str(tmp_path / "store.db") if engine == "sqlite" else request.getfixturevalue("postgres").new_database()
