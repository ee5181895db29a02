"""Takes the measurements."""

import http.client
import secrets
import sys
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from statistics import median

from .workloads import NONCE, SIGNS_OF_THE_CALL, request_for

STARTS = 5
ROUNDS = 7
ROUND_SECONDS = 1.5
WARM_UP_SECONDS = 0.5
SETTLING_SECONDS = 0.3
HEADERS = {"Content-Type": "application/json", "Authorization": "Bearer test-key"}


@dataclass(frozen=True)
class Footprint:
    startup_seconds: float
    idle_mb: float


@dataclass(frozen=True)
class Cost:
    cpu_ms: float
    added_latency_ms: float


def footprint(start):
    startups, sizes = [], []
    for _ in range(STARTS):
        with start() as server:
            time.sleep(SETTLING_SECONDS)
            startups.append(server.startup_seconds)
            sizes.append(server.memory_mb())
    return Footprint(median(startups), median(sizes))


def costs(proxies, provider, dialect, workload):
    """The proxies take turns in short rounds, so that a busy spell on the machine falls on all of them alike."""
    for proxy in proxies.values():
        latencies_ms(proxy, dialect, workload, WARM_UP_SECONDS)
    cpu, added = defaultdict(list), defaultdict(list)
    for _ in range(ROUNDS):
        # Read around the whole round, to include work that a proxy puts off, such as exporting traces.
        cpu_before = {name: proxy.cpu_seconds() for name, proxy in proxies.items()}
        samples = {name: latencies_ms(proxy, dialect, workload, ROUND_SECONDS) for name, proxy in proxies.items()}
        direct = median(latencies_ms(provider, dialect, workload, ROUND_SECONDS / 5))
        for name, proxy in proxies.items():
            cpu[name].append(1000 * (proxy.cpu_seconds() - cpu_before[name]) / len(samples[name]))
            added[name].append(median(samples[name]) - direct)
    return {name: Cost(median(cpu[name]), median(added[name])) for name in proxies}


def latencies_ms(server, dialect, workload, seconds):
    """Sends one request after another on one connection, and times each to its last byte."""
    path, template = request_for(dialect, workload)
    sign_of_the_call = SIGNS_OF_THE_CALL[dialect].encode()
    samples = []
    deadline = time.perf_counter() + seconds
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=10)) as connection:
        while time.perf_counter() < deadline:
            body = template.replace(NONCE.encode(), secrets.token_hex(12).encode())
            sent = time.perf_counter()
            connection.request("POST", path, body, HEADERS)
            response = connection.getresponse()
            reply = response.read()
            samples.append(1000 * (time.perf_counter() - sent))
            if response.status != 200 or sign_of_the_call not in reply:
                sys.exit(f"A {workload.name} reply lacks its call: {response.status} {reply[-1000:]!r}")
    return samples
