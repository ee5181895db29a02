import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from checkrein.core.errors import SetupError
from checkrein.server import jobs
from checkrein.store.opening import open_store
from tests.support.bodies import Conversation
from tests.support.provider import Pause, call, thinking
from tests.support.proxy import NO_DELETES, connect, eventually


@pytest.mark.parametrize("name", ["responses-chained", "messages-runner", "gemini"])
def test_a_conversation_survives_kill_9_with_its_edits_and_denials(name, serve, provider, make_agent):
    proxy = serve(NO_DELETES + "outputs: {max_chars: 500}", environment={})
    agent = make_agent(name, proxy.url)
    agent.tools["read_file"] = lambda path: "x" * 5000
    provider.replies(
        [thinking("Read."), call("read_file", path="a")], [thinking("Go."), call("delete_order", id=7)], "Fine."
    )
    agent.run("Read and delete.")
    before = proxy.events()

    proxy.kill()
    proxy.write_policy(NO_DELETES)
    proxy.start()

    assert proxy.events() == before
    assert agent.run("Leave it.").endswith("Fine.")
    assert provider.rejections == []
    assert len({run["session"] for run in proxy.runs()}) == 1


def test_a_budget_survives_kill_9_and_the_turn_in_flight_is_charged(serve, provider, monkeypatch):
    provider.replies("One.", [Pause(threading.Event()), "Two."])
    proxy = serve("default: allow\nlimits: {run: {turns: 2}}", environment={})
    Conversation(proxy, prefix="/run/job").send()
    with ThreadPoolExecutor() as pool:
        pool.submit(Conversation(proxy, prefix="/run/job").send)
        eventually(lambda: len(provider.requests) == 2)
        proxy.kill()
    proxy.sql(f"UPDATE turns SET alive_at = alive_at - {jobs.LOST_AFTER}")

    proxy.start()

    assert Conversation(proxy, prefix="/run/job").send().status_code == 400
    eventually(lambda: [event["outcome"] for event in proxy.events("turn.completed")] == ["replied", "lost"])
    assert proxy.run()["input_tokens"] > 100


def test_a_slow_turn_is_taken_for_neither_lost_nor_idle(serve, provider, clock, meanwhile):
    provider.replies([Pause(ending := threading.Event()), "Done."])
    proxy = serve("default: allow\nlimits: {idle: 0.1s}")
    response = meanwhile(Conversation(proxy).send)
    eventually(lambda: provider.requests)

    for _ in range(10):
        clock.advance(jobs.LOST_AFTER / 7)
        proxy.wait_for_jobs()
    ending.set()
    response.result()

    assert [event["outcome"] for event in proxy.events("turn.completed")] == ["replied"]
    assert proxy.outcomes() == [("succeeded", "final_answer")]


@pytest.mark.parametrize(
    ("record", "stored"),
    [("none", set()), ("calls", {"ARGUMENT"}), ("full", {"ARGUMENT", "PROMPT", "RESULT", "REPLY"})],
)
def test_record_sets_what_is_stored(record, stored, serve, provider):
    provider.replies(call("get_order", note="ARGUMENT"), "REPLY")
    proxy = serve(f"default: allow\nrecord: {record}\noutputs: {{max_chars: 300}}")
    conversation = Conversation(proxy, "PROMPT")
    conversation.send()
    conversation.answer("RESULT" * 100).send()

    kept = proxy.stored_text()

    assert {word for word in ("ARGUMENT", "PROMPT", "RESULT", "REPLY") if word in kept} == stored
    assert "get_order" in kept


@pytest.fixture
def location(engine, request, tmp_path):
    return tmp_path / "store.db" if engine == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.mark.parametrize("cause", ["newer release", "another program"])
def test_a_database_that_is_not_ours_to_change_is_refused_untouched(cause, engine, location):
    def contents():
        if engine == "sqlite":
            return location.read_bytes()
        # A row's xmin changes whenever it is written.
        return db.execute("SELECT relname, xmin::text FROM pg_class ORDER BY oid").fetchall()

    with connect(str(location)) as db:
        if cause == "newer release":
            open_store(location).close()
            db.execute(
                "PRAGMA user_version = 99" if engine == "sqlite" else "UPDATE checkrein_version SET version = 99"
            )
        else:
            db.execute("CREATE TABLE runs (a TEXT)")
        before = contents()

        for _ in range(2):
            with pytest.raises(SetupError, match=cause):
                open_store(location)

        assert contents() == before


def test_many_can_open_an_empty_store_at_the_same_moment(location):
    together = threading.Barrier(6)

    def start(_):
        together.wait()
        with closing(open_store(location)) as store, store.session() as repo:
            return len(repo.open_runs("any"))

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(start, range(6))) == [0] * 6


def test_any_text_can_be_stored(serve, provider):
    odd = "a\0b %s ? ' \\ 日本 😀"
    provider.replies(call(odd, **{odd: odd}), odd)
    proxy = serve("default: allow\nrecord: full")

    assert Conversation(proxy, odd, prefix="/run/50%25s%3F'").work(lambda: odd).status_code == 200
    assert proxy.events("call.proposed")[0]["args"] == {odd: odd}
    assert proxy.admin("/api/runs?tool=%00%25s").json()["items"] == []
    assert proxy.admin("/api/overview").is_success
