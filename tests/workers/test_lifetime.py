"""How a proxy with workers starts and stops."""

import asyncio
import os
import re
import signal
import socket
import threading
from contextlib import suppress
from types import SimpleNamespace

import httpx
import psutil
import pytest
from click.testing import CliRunner

from checkrein.cli import main
from checkrein.core.errors import SetupError
from checkrein.server.workers import pool
from checkrein.server.workers.load_table import MOST_WORKERS, LoadTable
from tests.support.bodies import Conversation
from tests.support.provider import Pause, call
from tests.support.proxy import ASK_ABOUT_REFUNDS, eventually


def is_free(port):
    with suppress(OSError), socket.create_server(("127.0.0.1", int(port))):
        return True
    return False


def have_ended(workers):
    def has_ended(worker):
        with suppress(psutil.NoSuchProcess):
            return worker.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(has_ended, workers))


@pytest.fixture(scope="module")
def started():
    return []


@pytest.fixture
def proxy(started, start_workers):
    """That of an earlier test, if it is still up."""
    if not started or started[-1].process.poll() is not None:
        started.append(start_workers(ASK_ABOUT_REFUNDS))
    return started[-1]


def test_it_is_not_ready_while_every_worker_hangs(proxy):
    for worker in (workers := proxy.workers):
        worker.suspend()
    try:
        eventually(lambda: proxy.admin("/readyz").status_code == 503)
        workers[0].resume()
        eventually(lambda: proxy.admin("/readyz").status_code == 200)
    finally:
        for worker in workers:
            worker.resume()


def test_with_no_worker_it_is_not_ready_and_agents_wait_for_one(proxy, provider, meanwhile):
    (proxy.folder / "refuse").touch()
    for worker in proxy.workers:
        worker.kill()
    eventually(lambda: proxy.log.count("could not start, and will be tried again: Cannot use the store") == 2, 60)
    assert proxy.admin("/readyz").status_code == 503
    waiting = meanwhile(Conversation(proxy).send)

    (proxy.folder / "refuse").unlink()

    assert (waiting.result(60).status_code, proxy.admin("/readyz").status_code) == (200, 200)
    assert proxy.log.count("could not start") == 2

    eventually(lambda: proxy.log.count("is serving again") == 2, 60)
    assert len(list(proxy.folder.glob("store.db-proxy-*"))) == 3  # Those of the dead are gone.
    moved = (store := proxy.folder / "store.db").rename(proxy.folder / "moved.db")
    proxy.workers[0].kill()
    eventually(lambda: "will be tried again: the store failed: store.db was deleted" in proxy.log, 30)
    assert not store.exists()  # An empty one would have no keys and no budgets spent.
    moved.rename(store)
    eventually(lambda: proxy.log.count("is serving again") == 3, 60)


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL])
def test_the_port_is_freed_and_turns_finish_when_the_main_process_ends(sent, proxy, provider, meanwhile):
    provider.replies(call("refund"), [Pause(finish := threading.Event()), call("get_order")])
    (first, second), earlier = proxy.one_connection_to_each(), proxy.log
    held = meanwhile(Conversation(first).send)
    eventually(proxy.approvals)
    streaming = meanwhile(Conversation(second, "Slowly").send)
    eventually(lambda: len(provider.requests) == 2)

    proxy.process.send_signal(sent)

    eventually(lambda: is_free(proxy.port) and is_free(proxy.admin_port))
    assert "tool_calls" not in held.result(10).json()["choices"][0]["message"]
    finish.set()
    assert "get_order" in streaming.result(10).text
    eventually(lambda: have_ended([first.worker, second.worker]))
    assert proxy.process.wait(10) == -sent
    assert not re.search("ERROR|Traceback", proxy.log.removeprefix(earlier))


def test_ctrl_c_drains_and_a_second_one_stops_at_once(proxy, provider, meanwhile):
    provider.replies([Pause(threading.Event()), "Never."])
    workers, streaming = proxy.workers, meanwhile(Conversation(proxy).send)
    eventually(lambda: provider.requests)

    def press():
        """As a terminal does, for the whole process group."""
        for process in (*workers, proxy.process):
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGINT)

    press()
    eventually(lambda: is_free(proxy.port) and any(have_ended([worker]) for worker in workers))
    assert not streaming.done()
    press()

    assert (proxy.process.wait(10), isinstance(streaming.exception(10), httpx.TransportError)) == (0, True)
    eventually(lambda: have_ended(workers))
    assert "Traceback" not in proxy.log


def test_workers_that_cannot_start_give_one_error(start_workers, tmp_path):
    (tmp_path / "refuse").touch()

    with pytest.raises(AssertionError):
        start_workers(folder=tmp_path)

    assert (tmp_path / "serve.log").read_text().splitlines() == [
        "A worker could not start: Cannot use the store: too many clients. To serve from one process, give --workers 1."
    ]


def test_a_low_limit_on_open_files_is_named_once(start_workers):
    proxy = start_workers(max_requests=2**31)  # More than any system allows.
    proxy.stop()

    assert proxy.log.count("Raise the hard limit") == 1


def test_what_a_dead_worker_held_is_freed_before_the_wait_for_its_successor(monkeypatch):
    """That wait grows to seconds, and a retry with an idempotency key would wait too."""
    monkeypatch.setattr(pool, "FIRST_DELAY", 3600)
    dead = pool.WorkerProcess(1, None, None, "replica", is_serving=True, failure="it was killed")

    async def first_to_be_freed():
        freed = asyncio.Queue()
        workers = pool.WorkerPool(1, None, None, SimpleNamespace(make_way_for_a_successor=freed.put), lambda: False)
        workers._has_started, workers._run = True, lambda row: asyncio.sleep(0, dead)
        keeper = asyncio.create_task(workers._keep_one_running(1))
        try:
            return await asyncio.wait_for(freed.get(), 10)
        finally:
            keeper.cancel()

    assert asyncio.run(first_to_be_freed()) is dead


def test_too_many_workers_and_windows_are_refused(monkeypatch):
    with pytest.raises(SetupError, match=f"at most {MOST_WORKERS}"):
        LoadTable.create(MOST_WORKERS + 1)

    monkeypatch.setattr("sys.platform", "win32")
    with pytest.raises(SetupError, match="needs Linux or macOS"):
        LoadTable.create(2)


@pytest.mark.parametrize(
    ("written", "words"),
    [("0", "at least 1, but is 0"), ("-1", "at least 1"), ("auto", "'auto' is not a whole number")],
)
def test_a_count_that_cannot_be_is_refused_in_plain_words(written, words):
    result = CliRunner().invoke(main, ["serve", "--port", "0", "--admin-port", "0", "--workers", written])

    assert (result.exit_code, "'--workers'" in result.output, words in result.output) == (2, True, True)
