"""checkrein under test, on real sockets: in a thread, which is quick, or as a process of its own."""

import asyncio
import itertools
import json
import os
import queue
import random
import re
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection

import httpx
import psycopg

from checkrein.server.process import Proxy
from checkrein.server.settings import Settings
from tests.support.aws import NO_AWS_LOOKUPS

TOKEN = "test-admin-token"
ALLOW_ALL = "default: allow"
DENY_ALL = "default: deny"
NO_DELETES = """
default: allow
rules:
  - {id: no-deletes, effect: deny, tools: [delete_*], reason: Ask a person.}
"""
ASK_ABOUT_REFUNDS = """
default: allow
rules:
  - {id: refunds, effect: ask, tools: refund, reason: Money leaves.}
"""

# Below the ports that the system hands out, and apart for each of pytest's workers, so that a free one stays free.
_OWN_PORTS = range(20_000 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]), 32_000, 16)
PORTS = itertools.cycle(random.SystemRandom().sample(_OWN_PORTS, len(_OWN_PORTS)))


def eventually(check, within=30):
    """The first true value of `check`."""
    deadline, pause = time.monotonic() + within, 0.004
    while not (value := check()):
        assert time.monotonic() < deadline, "the awaited condition never held"
        time.sleep(pause := min(pause * 1.3, 0.04))
    return value


def free_port():
    for port in itertools.islice(PORTS, len(_OWN_PORTS)):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def clean_environment(folder, **more):
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    return (
        kept | NO_AWS_LOOKUPS | {"HOME": str(folder), "XDG_DATA_HOME": str(folder / "data"), "PYTHONUTF8": "1", **more}
    )


def run_command(folder, *arguments, **environment):
    command = [sys.executable, "-m", "checkrein", *map(str, arguments)]
    environment = clean_environment(folder, **environment)
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", timeout=60)


def connect(store):
    """Beside the proxy, as an operator might."""
    if "://" in store:
        return psycopg.connect(store, autocommit=True)
    return closing(sqlite3.connect(store, isolation_level=None, check_same_thread=False, timeout=10))


def as_content(body):
    return {"content" if isinstance(body, bytes) else "json": body}


class Served:
    def __init__(self, folder, policy, settings):
        self.folder = folder
        self.policy_path = folder / "policy.yaml"
        self.settings = {"policy": str(self.policy_path), "port": 0, "admin_port": 0} | settings
        self.store = self.settings["store"]
        self.write_policy(policy)
        self.http = httpx.Client(trust_env=False, timeout=30, verify=False, limits=httpx.Limits(max_connections=None))

    def write_policy(self, policy):
        self.policy_path.write_text(f"version: 1\n{policy}\n", "utf-8")

    def reload(self, policy):
        before = self.revision
        self.write_policy(policy)
        eventually(lambda: self.revision != before)

    @property
    def revision(self):
        return self.admin("/readyz").json()["policy_revision"]

    def post(self, path, body, **more):
        return self.http.post(self.url + path, **as_content(body), **more)

    def post_and_watch(self, path, body, words, then, **more):
        """The text of a streamed reply. `then` is called as soon as the words have come."""
        with self.http.stream("POST", self.url + path, json=body, **more) as response:
            pieces, text = response.iter_text(), ""
            while words not in text:
                text += next(pieces)
            then()
            return text + "".join(pieces)

    def post_and_hang_up(self, path, body, when, headers=None):
        request = self.http.build_request("POST", self.url + path, headers=headers, **as_content(body))
        with closing(HTTPConnection(self.url.removeprefix("http://"))) as connection:
            connection.request("POST", path, request.content, request.headers)
            eventually(when)

    def leave_waiting(self, path, body, headers=None):
        """Sends a request whose reply is held for a person, and hangs up."""
        self.post_and_hang_up(path, body, lambda: self.sql("SELECT 1 FROM holds WHERE attended"), headers)
        eventually(lambda: self.sql("SELECT 1 FROM holds WHERE NOT attended"))

    def wait_for_jobs(self):
        """Until the background jobs have had a whole round, each of which begins with a heartbeat."""
        for _ in range(2):
            ((last,),) = self.sql("SELECT max(alive_at) FROM replicas")
            eventually(lambda last=last: self.sql("SELECT max(alive_at) FROM replicas") != [(last,)])

    def admin(self, path, method="GET", **body):
        headers = {"authorization": f"Bearer {TOKEN}"}
        return self.http.request(method, self.admin_url + path, headers=headers, json=body or None)

    def sql(self, statement):
        with connect(self.store) as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def stored_rows(self):
        is_shared = "://" in self.store
        tables = "tablename FROM pg_tables WHERE schemaname = 'public'" if is_shared else "tbl_name FROM sqlite_master"
        return repr([self.sql(f"SELECT * FROM {table}") for (table,) in self.sql(f"SELECT DISTINCT {tables}")])

    def stored_text(self):
        """With what SQLite's files still hold of rows that are gone."""
        return self.stored_rows() + "".join(path.read_text("latin-1") for path in self.folder.glob("store.db*"))

    def new_key(self, name, **more):
        return self.admin("/api/keys", "POST", name=name, **more).raise_for_status().json()["key"]

    def approvals(self, state="pending", progress=False):
        """The oldest first."""
        return self.admin(f"/api/approvals?state={state}&limit=1000&progress={progress}").json()["items"][::-1]

    def decide(self, how, **body):
        """Wait for an approval, and approve or reject the oldest."""
        response = self.admin(f"/api/approvals/{eventually(self.approvals)[0]['id']}/{how}", "POST", **body)
        return response.raise_for_status().json()

    def runs(self):
        """The oldest first."""
        return self.admin("/api/runs?limit=1000").json()["items"][::-1]

    def run(self, response=None):
        """The run of a response, or the only one."""
        if response is not None:
            return self.admin(f"/api/runs/{response.headers['x-checkrein-run']}").json()
        (run,) = self.runs()
        return run

    def outcomes(self):
        return [(run["state"], run["stop_reason"]) for run in self.runs()]

    def events(self, type=None, run=None):
        events = self.admin(f"/api/runs/{(run or self.run())['id']}/events").json()["items"]
        return [event for event in events if type in (None, event["type"])]


class InThread(Served):
    def __init__(self, folder, policy, settings):
        super().__init__(folder, policy, settings)
        self._start()

    def _start(self):
        started = queue.Queue()
        self.thread = threading.Thread(target=self._serve, args=(Settings(**self.settings), started), daemon=True)
        self.thread.start()
        self._proxy = started.get(timeout=30)
        if isinstance(self._proxy, Exception):
            raise self._proxy
        self.url, self.admin_url = self._proxy.agent_url, self._proxy.admin_url
        assert self.admin("/healthz").is_success  # The ports open before start-up has ended.

    @staticmethod
    def _serve(settings, started):
        try:
            proxy = Proxy(settings, lambda: TOKEN, outbound_proxies=False)
        except Exception as error:
            started.put(error)
        else:
            started.put(proxy)
            asyncio.run(proxy.serve())

    def restart(self):
        """On the same ports, so that an agent can carry on."""
        self._proxy.stop()
        self.thread.join()
        self.settings |= {"port": httpx.URL(self.url).port, "admin_port": httpx.URL(self.admin_url).port}
        self._start()

    def stop(self):
        self.http.close()
        self._proxy.stop()


class InProcess(Served):
    def __init__(self, folder, policy, settings, environment):
        super().__init__(folder, policy, settings)
        self._environment = clean_environment(folder, **{"CHECKREIN_ADMIN_TOKEN": TOKEN} | environment)
        self._log_path = folder / "serve.log"
        self.start()

    @property
    def log(self):
        return self._log_path.read_text("utf-8")

    def start(self):
        """On the same ports as before, so that an agent can carry on."""
        (config := self.folder / "config.yaml").write_text(json.dumps(self.settings), "utf-8")
        command = [sys.executable, "-m", "checkrein", "serve", "--config", config]
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(command, env=self._environment, stdout=log, stderr=log)
        eventually(lambda: "to gemini" in self.log or self.process.poll() is not None, within=60)
        assert self.process.poll() is None, self.log
        self.url, self.admin_url = re.findall(r"http://\S+", self.log)[:2]
        self.port, self.admin_port = (url.rpartition(":")[2] for url in (self.url, self.admin_url))
        self.settings |= {"port": int(self.port), "admin_port": int(self.admin_port)}
        assert self.admin("/healthz").is_success

    def restart(self):
        self.kill()
        self.start()

    def kill(self):
        self.process.kill()
        self.process.wait(10)

    def stop(self):
        self.http.close()
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.kill()
