"""A plugin that does once what thousands of tests would each do again. Only proxies in a thread get these."""

import gc
import os
from functools import cache

import certifi
import pytest
import trustme

from checkrein.guard import policy_watcher
from checkrein.store.opening import open_store
from checkrein.upstream.prices import Prices


def pytest_collection_finish():
    gc.freeze()  # Or each full collection of garbage walks through every SDK's classes.


@pytest.fixture(autouse=True, scope="module")
def collecting_garbage():
    """A full collection stops every thread. This keeps what a file has imported and cached out of the later ones."""
    gc.set_threshold(10_000)  # As `checkrein serve` does. A command that ran in this process may have changed it.
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def shortcuts(tmp_path_factory):
    # Each SDK's client would parse the certificates of every public authority, and none leaves loopback.
    trustme.CA().cert_pem.write_to_path(authorities := str(tmp_path_factory.mktemp("tls") / "authorities.pem"))
    with pytest.MonkeyPatch.context() as patch:
        if not os.environ.get("LIVE_PROVIDERS"):  # Then the proxy needs them, in tests/test_live.py.
            patch.setattr(certifi, "where", lambda: authorities)
        patch.setattr(Prices, "load", cache(Prices.load))
        patch.setattr(policy_watcher, "INTERVAL", 0.1)
        patch.setattr(policy_watcher, "SETTLING", 0.05)
        yield


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """A copy of it is much quicker than the migrations, which the tests in tests/store run."""
    open_store(path := tmp_path_factory.mktemp("empty") / "store.db").close()
    return path
