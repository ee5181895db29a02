"""What starting costs: `serve` until it is ready, its first turn, and the short commands.

With BENCH_PYTHON, that checkout and this one take turns.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from . import servers
from .load import connect, exchange, fresh
from .measure import SETTLING_SECONDS
from .tables import machine, table
from .workloads import SMALL, request_for

STARTS = 15  # One start can be a fifth off on a shared machine.
SETUPS = {"pack:coding-agent and traces": {}, "no policy, no traces": {"policy": None, "traces": False}}
COMMANDS = ["--help", "policy check pack:coding-agent"]


def serve(provider, python, setup):
    path, template = request_for("chat", SMALL)
    with servers.checkrein(provider, python=python, **setup) as server:
        ready = server.cpu_seconds()
        time.sleep(SETTLING_SECONDS)
        figures = {"CPU until ready, s": ready, "start-up, s": server.startup_seconds, "idle, MB": server.memory_mb()}
        with connect(server) as connection:
            exchange(connection, path, fresh(template))
        # From the moment of being ready, so that work which was only put off shows here.
        return figures | {"CPU from then to the first reply, ms": 1000 * (server.cpu_seconds() - ready)}


def command_cpu_ms(python, command):
    with tempfile.TemporaryDirectory() as scratch:
        before = _childrens_cpu_seconds()
        arguments = [python, "-m", "checkrein", *command.split()]
        subprocess.run(arguments, cwd=scratch, env={"HOME": scratch}, capture_output=True, check=True)
        return 1000 * (_childrens_cpu_seconds() - before)


def _childrens_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def report():
    checkouts = {"this checkout": Path(sys.executable).absolute()}
    if servers.PROXY_PYTHON not in checkouts.values():
        checkouts["BENCH_PYTHON"] = servers.PROXY_PYTHON
    samples = defaultdict(lambda: defaultdict(list))
    with servers.provider() as provider:
        for _ in range(1 + STARTS):
            for setup, settings in SETUPS.items():
                for name, python in checkouts.items():
                    for figure, value in serve(provider, python, settings).items():
                        samples[f"{setup}: {figure}"][name].append(value)
            for command in COMMANDS:
                for name, python in checkouts.items():
                    samples[f"`{command}`: CPU, ms"][name].append(command_cpu_ms(python, command))
    rows = []
    for figure, by_name in samples.items():
        ours, *others = (values[1:] for values in by_name.values())  # The first start compiles the bytecode.
        ratios = [median(a / b for a, b in zip(ours, theirs, strict=True)) for theirs in others]
        rows.append([figure, *map(median, (ours, *others)), *ratios])
    return f"{table(['', *checkouts, *['Median ratio'] * (len(checkouts) - 1)], rows)}\n\n{machine()}."
