"""Starts the servers, each as a process of its own with a clean environment."""

import http.client
import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).parents[2]
POLICY = Path(__file__).with_name("policy.yaml")
START_TIMEOUT = 15
TOKEN = "token-for-the-benchmark"


@dataclass(frozen=True)
class Server:
    port: int
    admin_port: int
    process: psutil.Process
    startup_seconds: float

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def cpu_seconds(self):
        times = self.process.cpu_times()
        return times.user + times.system

    def memory_mb(self):
        return self.process.memory_info().rss / 1e6


@contextmanager
def upstream(dialect):
    [port] = free_ports(1)
    with serving(["tests.bench.upstream", port, dialect], port, ready_port=port) as server:
        yield server


@contextmanager
def bare(provider):
    [port] = free_ports(1)
    with serving(["tests.bench.relay", port, provider.url], port, ready_port=port) as server:
        yield server


@contextmanager
def checkrein(provider, traces, policy=POLICY, store=None):
    port, admin_port = free_ports(2)
    with tempfile.TemporaryDirectory() as scratch:
        command = ["checkrein", "serve", "--policy", policy, "--upstream", provider.url]
        command += ["--port", port, "--admin-port", admin_port, "--store", store or Path(scratch, "bench.db")]
        env = {"CHECKREIN_ADMIN_TOKEN": TOKEN, "HOME": scratch, "XDG_DATA_HOME": scratch}
        if traces:
            env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"{provider.url}/otlp"
        with serving(command, port, admin_port, env) as server:
            yield server


@contextmanager
def serving(module_and_args, port, ready_port, env=None):
    command = [sys.executable, "-m", *map(str, module_and_args)]
    with tempfile.TemporaryFile() as log:
        spawned = time.perf_counter()
        process = subprocess.Popen(command, cwd=REPOSITORY, env=env or {}, stdout=log, stderr=log)
        try:
            while readiness(ready_port) is None:
                if process.poll() is not None or time.perf_counter() - spawned > START_TIMEOUT:
                    log.seek(0)
                    sys.exit(f"{module_and_args[0]} did not start:\n{log.read().decode(errors='replace')}")
                time.sleep(0.005)
            yield Server(port, ready_port, psutil.Process(process.pid), time.perf_counter() - spawned)
        finally:
            stop(process)


def stop(process):
    process.terminate()
    try:
        process.wait(timeout=5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def readiness(port):
    """The body of `/readyz`, or None while it does not answer 200."""
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, timeout=2)) as connection:
        connection.request("GET", "/readyz")
        response = connection.getresponse()
        if response.status == 200:
            return response.read()
    return None


def trace_exports(provider):
    return json.loads(readiness(provider.port))["trace_exports"]


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
