"""A store that fails releases nothing, says so, and is used again as soon as it is back."""

import resource
import shutil
import signal
import stat
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

from checkrein.core.errors import SetupError
from checkrein.server import jobs
from checkrein.store import postgres_connections, sqlite_writer
from tests.support.bodies import DIALECTS, Conversation, opening
from tests.support.provider import Pause, call
from tests.support.proxy import connect, eventually, free_port, run_command


@contextmanager
def locked(proxy, engine):
    with connect(proxy.store) as intruder:
        intruder.execute("BEGIN IMMEDIATE" if engine == "sqlite" else "BEGIN; LOCK TABLE replicas, events")
        yield


@contextmanager
def full(proxy, engine):
    if engine == "sqlite":  # Past this limit, a write fails as it does on a full disk.
        process = psutil.Process(proxy.process.pid)
        process.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        yield
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        return
    proxy.sql(
        "CREATE FUNCTION no_room() RETURNS trigger AS $$ BEGIN RAISE disk_full; END $$ LANGUAGE plpgsql;"
        "CREATE TRIGGER a BEFORE INSERT ON events EXECUTE FUNCTION no_room();"
        "CREATE TRIGGER a BEFORE INSERT ON replicas EXECUTE FUNCTION no_room()"
    )
    yield
    proxy.sql("DROP FUNCTION no_room CASCADE")


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("stream", [True, False])
def test_a_verdict_that_cannot_be_committed_releases_nothing(dialect, stream, engine, serve, provider, monkeypatch):
    monkeypatch.setattr(sqlite_writer, "LOCK_TIMEOUT", 0.1)
    monkeypatch.setitem(postgres_connections.SERVER_TIMEOUTS, "lock_timeout", 0.1)
    proxy = serve()
    with ExitStack() as fault:
        provider.replies(lambda _: fault.enter_context(locked(proxy, engine)) or ["So.", call("rm")])

        response = proxy.post(*opening(dialect, stream))

        assert (response.status_code, proxy.admin("/readyz").status_code) == (200 if stream else 503, 503)
        assert "store is unavailable" in response.text
        assert '"rm"' not in response.text
    assert proxy.post(*opening(dialect)).status_code == proxy.admin("/readyz").status_code == 200


def usage_of_turns(proxy):
    return [(each["outcome"], each["input_tokens"], each["output_tokens"]) for each in proxy.events("turn.completed")]


def test_a_reply_outlasts_a_lock_of_four_seconds_at_its_end(engine, serve, provider, meanwhile):
    provider.replies(["So.", Pause(ending := threading.Event()), call("get_order")])
    proxy = serve()
    response = meanwhile(proxy.post, *opening("messages", stream=True))
    eventually(lambda: provider.requests)

    with locked(proxy, engine):
        ending.set()
        time.sleep(4)

    assert "get_order" in response.result(20).text
    assert usage_of_turns(proxy) == [("replied", 100, 20)]
    assert len(proxy.events("call.released")) == 1


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_turn_that_ends_in_a_long_outage_is_charged_what_it_used(
    dialect, engine, serve, provider, clock, monkeypatch
):
    monkeypatch.setitem(postgres_connections.SERVER_TIMEOUTS, "lock_timeout", 0.1)
    monkeypatch.setattr(jobs, "INTERVAL", 0.1)
    monkeypatch.setattr(jobs, "LOST_AFTER", 0.5)
    proxy = serve()
    serve(store=proxy.store)  # Neither may take the turn for lost, though it has been silent for long enough.
    headers = {"authorization": f"Bearer {proxy.new_key('team')}"}

    def lock_and_reply(request):
        monkeypatch.setattr(sqlite_writer, "LOCK_TIMEOUT", 0.1)  # Until now, the two could hold each other up.
        fault.enter_context(locked(proxy, engine))
        return ["So.", call("rm")]

    with ExitStack() as fault:
        provider.replies(lock_and_reply)

        response = proxy.post(*opening(dialect, stream=True), headers=headers)
        with clock.running():
            time.sleep(0.6)

    assert '"rm"' not in response.text
    assert eventually(lambda: usage_of_turns(proxy)) == [("replied", 100, 20)]
    assert proxy.events("call.released") == []
    assert proxy.admin("/api/keys").json()["items"][0]["used"]["tokens"] == 120


def test_a_crowd_of_one_key_learns_together_that_the_store_is_locked(engine, serve, monkeypatch, meanwhile):
    monkeypatch.setattr(sqlite_writer, "LOCK_TIMEOUT", 1)
    monkeypatch.setitem(postgres_connections.SERVER_TIMEOUTS, "lock_timeout", 1)
    proxy = serve()
    headers = {"authorization": f"Bearer {proxy.new_key('team')}"}

    with locked(proxy, engine):  # One after another, the last would outwait its client.
        crowd = [meanwhile(proxy.post, *opening("chat"), headers=headers, timeout=15) for _ in range(30)]
        assert {each.result().status_code for each in crowd} == {503}

    assert proxy.post(*opening("chat"), headers=headers).status_code == 200


def delete(store, *suffixes):
    for suffix in suffixes:
        Path(f"{store}{suffix}").unlink()


def replace(store):
    Path(shutil.copy(store, f"{store}.copy")).replace(store)


def delete_and_make_a_key(store):
    delete(store, "", "-wal", "-shm")
    command = "keys", "create", "team", "--store", store, "--admin-port", free_port()
    assert run_command(store.parent, *command).returncode == 0


LOSSES = {
    "the file": lambda store: delete(store, ""),
    "all three": lambda store: delete(store, "", "-wal", "-shm"),
    "its log": lambda store: delete(store, "-wal"),
    "replaced": replace,
    "made again": delete_and_make_a_key,
}


@pytest.mark.parametrize("engine", ["sqlite"])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_store_whose_file_is_gone_releases_nothing(loss, serve, provider, meanwhile):
    provider.always([Pause(ending := threading.Event()), call("get_order")])
    proxy = serve(environment={})
    store = Path(proxy.store)
    in_flight = meanwhile(proxy.post, *opening("chat"))
    eventually(lambda: provider.requests)

    LOSSES[loss](store)
    ending.set()

    answers = [in_flight.result(20), proxy.post(*opening("chat")), proxy.admin("/readyz"), proxy.admin("/api/runs")]
    assert [each.status_code for each in answers] == [503] * 4
    assert "deleted or replaced" in proxy.admin("/readyz").text
    assert "checkrein_store_up 0" in proxy.admin("/metrics").text
    assert (len(provider.requests), store.exists()) == (1, loss not in ("the file", "all three"))
    proxy.kill()
    proxy.start()
    assert proxy.admin("/readyz").status_code == 200
    assert {stat.S_IMODE(each.stat().st_mode) for each in store.parent.glob("store.db*")} == {0o600}


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="only Linux can limit another process's files")
def test_a_full_store_is_a_503_and_loses_nothing(engine, serve, provider):
    provider.always(call("get_order"))
    proxy = serve(environment={})
    conversation = Conversation(proxy)
    conversation.send()
    before = proxy.events()

    with full(proxy, engine):
        assert (conversation.answer().send().status_code, proxy.admin("/readyz").status_code) == (503, 503)

    assert conversation.send().status_code == proxy.admin("/readyz").status_code == 200
    assert proxy.events()[: len(before)] == before
    assert (proxy.run()["turns"], len(provider.requests)) == (2, 2)


@pytest.mark.parametrize("engine", ["postgres"])
def test_a_database_that_restarts_is_used_again_unaided(postgres, serve, provider):
    provider.always(call("get_order"))
    proxy = serve(environment={})
    conversation = Conversation(proxy)
    conversation.send()

    postgres.crash()
    try:
        refused, readiness = conversation.answer().send(), proxy.admin("/readyz")
    finally:
        postgres.start()

    assert (refused.status_code, readiness.status_code) == (503, 503)
    assert conversation.send().status_code == 200
    assert proxy.run()["turns"] == 2
    assert "database-password" not in proxy.log + refused.text + readiness.text


@pytest.mark.parametrize("engine", ["postgres"])
def test_a_database_that_was_read_only_is_used_again_unaided(serve):
    proxy = serve()
    name = proxy.store.rpartition("/")[2]
    with connect(proxy.store) as operator:
        operator.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        operator.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        assert {proxy.post(*opening("chat")).status_code for _ in range(12)} == {503}

        operator.execute(f"ALTER DATABASE {name} RESET ALL")

    assert {proxy.post(*opening("chat")).status_code for _ in range(12)} == {200}


@pytest.mark.parametrize("engine", ["postgres"])
def test_a_database_that_is_read_only_at_start_is_refused_by_name(serve):
    store = serve().store
    with connect(store) as operator:
        operator.execute(f"ALTER DATABASE {store.rpartition('/')[2]} SET default_transaction_read_only = on")

    with pytest.raises(SetupError, match=r"Cannot use the store .*read-only"):
        serve(store=store)


@pytest.mark.parametrize("engine", ["postgres"])
@pytest.mark.parametrize(
    "store",
    [f"postgresql://localhost:{password}@127.0.0.1:1/db" for password in ("S3cret", "a/S3cret", "1/S3cret", "a@S3cret")]
    + ["host=127.0.0.1 password=S3cret"],
)
def test_a_stores_password_is_not_quoted_however_it_is_written(store, serve):
    with pytest.raises(SetupError) as raised:
        serve(store=store)

    assert "S3cret" not in str(raised.value)


def test_sigterm_lets_a_stream_finish_and_ends_a_wait_with_its_notice(serve, provider, meanwhile):
    provider.replies(call("refund"), ["Slowly", Pause(1.5), call("get_order")])
    proxy = serve("default: allow\nrules: [{id: r, effect: ask, tools: refund}]", environment={})
    waiting = meanwhile(Conversation(proxy).send)
    eventually(proxy.approvals)
    streaming = meanwhile(proxy.post, *opening("chat", stream=True))
    eventually(lambda: len(provider.requests) == 2)

    proxy.process.terminate()

    assert "Not approved yet" in waiting.result(10).json()["choices"][0]["message"]["content"]
    assert "tool_calls" not in waiting.result().text
    assert "get_order" in streaming.result(10).text
    assert proxy.process.wait(10) in (0, -signal.SIGTERM)
    proxy.start()
    assert len(proxy.approvals()) == 1
