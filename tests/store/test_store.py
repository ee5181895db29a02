import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from checkrein.core.errors import SetupError
from checkrein.exchange import upkeep
from checkrein.store.sqlite import Store
from tests.support.bodies import Conversation
from tests.support.provider import Pause, call, thinking
from tests.support.proxy import NO_DELETES, eventually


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
    with closing(sqlite3.connect(proxy.store_path)) as db, db:
        db.execute("UPDATE turns SET alive_at = alive_at - ?", [upkeep.LOST_AFTER])

    proxy.start()

    assert Conversation(proxy, prefix="/run/job").send().status_code == 400
    eventually(lambda: [event["outcome"] for event in proxy.events("turn.completed")] == ["replied", "lost"])
    assert proxy.run()["input_tokens"] > 100


def test_a_slow_turn_is_taken_for_neither_lost_nor_idle(serve, provider, monkeypatch):
    monkeypatch.setattr(upkeep, "INTERVAL", 0.02)
    monkeypatch.setattr(upkeep, "LOST_AFTER", 0.1)
    provider.replies([Pause(0.5), "Done."])
    proxy = serve("default: allow\nlimits: {idle: 0.1s}")

    Conversation(proxy).send()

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

    on_disk = b"".join(path.read_bytes() for path in proxy.folder.glob("store.db*"))

    assert {word for word in ("ARGUMENT", "PROMPT", "RESULT", "REPLY") if word.encode() in on_disk} == stored
    assert b"get_order" in on_disk


@pytest.mark.parametrize(
    ("ours", "change", "cause"),
    [(True, "PRAGMA user_version = 99", "newer release"), (False, "CREATE TABLE t (a)", "another program")],
)
def test_a_database_that_is_not_ours_to_change_is_refused_untouched(ours, change, cause, tmp_path):
    path = tmp_path / "store.db"
    if ours:
        Store(path).close()
    with closing(sqlite3.connect(path)) as db:
        db.execute(change)
    before = path.read_bytes()

    with pytest.raises(SetupError, match=cause):
        Store(path)

    assert path.read_bytes() == before
