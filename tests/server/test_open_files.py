"""The limit on open files follows `--max-requests`, in a process of its own since a hard limit never goes up again."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource, sys
from checkrein.server.sockets import allow_many_connections
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1000))
allow_many_connections(int(sys.argv[1]))
print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
"""


@pytest.mark.parametrize(
    ("max_requests", "limit", "is_warned"), [(1, 256, False), (100, 600, False), (5000, 1000, True)]
)
def test_it_is_raised_as_far_as_it_can_be_and_a_shortfall_is_named(max_requests, limit, is_warned):
    done = subprocess.run([sys.executable, "-c", SCRIPT, str(max_requests)], capture_output=True, text=True, check=True)

    assert int(done.stdout) == limit
    assert ("about 450 requests" in done.stderr and "limit to 10,100" in done.stderr) == is_warned
