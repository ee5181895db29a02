"""The plugin behind `pytest --quick`, which `make check` runs. It chooses by what a test uses, so none is marked.

Tests of plain logic run. Of those that start a proxy, the first in each file runs, with one of its cases.
Those that generate their inputs, or need another process, PostgreSQL or recorded traffic, are left to the full suite.
"""

import platform
import subprocess
import threading
import zlib
from collections import defaultdict

import pytest

from tests.support import shared

PROXY_TESTS_PER_FILE = 1
SLOW_FIXTURES = {"browser", "postgres"}
SLOW_FOLDERS = {"agents", "support"}  # They import whole agent frameworks, and test the test provider.
# Nothing in their fixtures shows that these fuzz, put a heavy load on the proxy, or make it start a process.
SLOW_FILES = {
    *("test_fuzzing.py", "test_mangled_bytes.py", "test_state_machine.py"),
    *("test_crowded_replies.py", "test_large_requests.py", "test_overload.py", "test_store_faults.py"),
    "test_translation.py",
}


def pytest_ignore_collect(collection_path, config):
    is_in_a_slow_folder = collection_path.parent in [config.rootpath / "tests" / name for name in SLOW_FOLDERS]
    return is_in_a_slow_folder or collection_path.name in SLOW_FILES or None  # None lets other plugins decide.


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    chosen, proxy_tests = set(), defaultdict(lambda: defaultdict(list))
    for item in filter(is_light, items):
        if "serve" in item.fixturenames:
            proxy_tests[item.path][item.originalname].append(item)
        else:
            chosen.add(item)
    for tests in proxy_tests.values():
        for name, cases in list(tests.items())[:PROXY_TESTS_PER_FILE]:
            # The name picks the case, which spreads the tests over the dialects and SDKs.
            chosen.add(cases[zlib.crc32(name.encode()) % len(cases)])
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = [item for item in items if item in chosen]


def is_light(item):
    if item.get_closest_marker("hypothesis"):
        return False
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return SLOW_FIXTURES.isdisjoint(item.fixturenames) and parameters.get("engine") != "postgres"


@pytest.fixture(autouse=True, scope="session")
def skipping_processes_and_recordings():
    platform.platform()  # The SDKs ask for this, and its first call starts a process.
    start_process = subprocess.Popen.__init__

    def skip_the_test(*arguments, **options):
        if threading.current_thread() is threading.main_thread():
            pytest.skip("it starts a process")
        start_process(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subprocess.Popen, "__init__", skip_the_test)
        patch.setattr(shared, "SHARED", shared.SHARED / "left-to-the-full-suite")
        yield
