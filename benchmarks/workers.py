"""Throughput with one worker and with two, and what one PostgreSQL server would bound at a hundred replicas."""

import re
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import psutil
import psycopg

from tests.support.postgres import Cluster

from . import servers
from .load import at_once
from .measure import BUSY_AGENTS, ROUND_SECONDS, SETTLING_SECONDS
from .processes import Server
from .tables import machine, table
from .workloads import BURST, SMALL

ROUNDS = 3
IDLE_SECONDS = 5
REPLICAS = 100
USERS = ("proxy", "load generator", "provider", "PostgreSQL")
_STATEMENT = re.compile(r"LOG:  (?:statement|execute [^:]*): (\w+)")


def report():
    with servers.provider() as provider, Cluster() as cluster:
        database = Database(cluster.new_database())
        rows = [
            *throughputs(provider, "SQLite", None, None),
            *throughputs(provider, "PostgreSQL", database.url, database.server),
        ]
        headings = ["", "workers", "requests a second", "proxy's CPU a request, ms"]
        headings += [f"{name}, % of the CPU used" for name in USERS]
        tables = [table([*headings, "cores used"], rows), bounds(provider, Database(cluster.new_database()))]
    return "\n\n".join([f"{machine()}. {BUSY_AGENTS} agents, and all processes on this machine.", *tables])


def throughputs(provider, engine, url, database):
    with ExitStack() as running:
        proxies = {
            count: running.enter_context(servers.checkrein(provider, store=url, workers=count)) for count in (1, 2)
        }
        for workload in (SMALL, BURST):
            rounds = defaultdict(list)
            for proxy in proxies.values():
                at_once(proxy, "chat", workload, BUSY_AGENTS, 0.5)
            for _ in range(ROUNDS):
                for count, proxy in proxies.items():
                    rounds[count].append(one_round(proxy, provider, database, workload))
            for count, figures in rounds.items():
                yield [f"{workload.name}, on {engine}", count, *map(median, zip(*figures, strict=True))]


def one_round(proxy, provider, database, workload):
    def clocks():
        return (
            proxy.cpu_seconds(),
            time.process_time(),
            provider.cpu_seconds(),
            database.cpu_seconds() if database else 0,
        )

    time.sleep(SETTLING_SECONDS)
    before = clocks()
    streams = at_once(proxy, "chat", workload, BUSY_AGENTS, 2 * ROUND_SECONDS)
    used = [now - then for now, then in zip(clocks(), before, strict=True)]
    requests, shares = len(streams.latencies_ms), (100 * each / sum(used) for each in used)
    return requests / streams.seconds, 1000 * used[0] / requests, *shares, sum(used) / streams.seconds


class Database:
    def __init__(self, url):
        self.url, self._name = url, url.rpartition("/")[2]
        self._data = Path(self.value("SHOW data_directory"))
        postmaster = int((self._data / "postmaster.pid").read_text().split()[0])
        self.server = _PostgresServer(0, 0, psutil.Process(postmaster), 0)

    def value(self, sql):
        with psycopg.connect(self.url, autocommit=True) as db:
            cursor = db.execute(sql)
            return cursor.fetchone()[0] if cursor.description else None

    def log_statements(self):
        """Of the connections that are opened from now on."""
        self.value(f"ALTER DATABASE {self._name} SET log_statement = 'all'")

    def counts(self):
        """Statements, with each BEGIN and COMMIT, and transactions."""
        verbs = _STATEMENT.findall((self._data.parent / "log").read_text(errors="replace"))
        return len(verbs), verbs.count("BEGIN")

    def wal_bytes(self):
        return float(self.value("SELECT pg_current_wal_lsn() - '0/0'"))

    def connections(self):
        return self.value("SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'checkrein %'")


class _PostgresServer(Server):
    def cpu_seconds(self):
        """With that of its backends that have ended, which they may do while we look."""
        while True:
            try:
                ended = self.process.cpu_times()
                return super().cpu_seconds() + ended.children_user + ended.children_system
            except OSError:
                continue


def per_turn_and_idle(proxy, read):
    """How much each figure of `read` grows for a turn, and in a second with no traffic."""

    def growth(before):
        return [now - then for now, then in zip(read(), before, strict=True)]

    at_once(proxy, "chat", SMALL, BUSY_AGENTS, 0.5)
    time.sleep(3 * SETTLING_SECONDS)
    before, began = read(), time.monotonic()
    turns = len(at_once(proxy, "chat", SMALL, BUSY_AGENTS, 2 * ROUND_SECONDS).latencies_ms)
    time.sleep(3 * SETTLING_SECONDS)  # Indexing a run is part of its cost.
    busy, seconds = growth(before), time.monotonic() - began
    before = read()
    time.sleep(IDLE_SECONDS)
    idle = [each / IDLE_SECONDS for each in growth(before)]
    return [(total - rate * seconds) / turns for total, rate in zip(busy, idle, strict=True)], idle


def bounds(provider, database):
    with servers.checkrein(provider, store=database.url) as proxy:
        (server_cpu, proxy_cpu, wal), (idle_cpu, *_) = per_turn_and_idle(
            proxy, lambda: (database.server.cpu_seconds(), proxy.cpu_seconds(), database.wal_bytes())
        )
        connections = database.connections()
    database.log_statements()  # Apart, since logging costs the server CPU.
    with servers.checkrein(provider, store=database.url) as proxy:
        (statements, transactions), (idle_statements, idle_transactions) = per_turn_and_idle(proxy, database.counts)
    busy = REPLICAS / proxy_cpu  # Turns a second, if each replica has a core and fills it.
    rows = [
        ["Turns a second", "", "", busy],
        ["Statements", statements, idle_statements, statements * busy + idle_statements * REPLICAS],
        ["Transactions", transactions, idle_transactions, transactions * busy + idle_transactions * REPLICAS],
        ["Server CPU, ms", 1000 * server_cpu, 1000 * idle_cpu, 1000 * (server_cpu * busy + idle_cpu * REPLICAS)],
        ["Write-ahead log, KB", wal / 1000, "", wal / 1000 * busy],
    ]
    headings = ["On PostgreSQL", "a small turn", "an idle replica, a second", f"{REPLICAS} busy replicas, a second"]
    return (
        f"{table(headings, rows)}\n\n"
        f"The last column is derived, not run. One core of the server carries {1 / server_cpu:,.0f} turns a second, so "
        f"{REPLICAS} busy replicas would need {server_cpu * busy + idle_cpu * REPLICAS:,.0f} cores, and idle ones "
        f"{idle_cpu * REPLICAS:.2f}. A busy replica held {connections} connections, which makes "
        f"{connections * REPLICAS:,}. The server had fsync off, and no two turns shared a session or a key."
    )
