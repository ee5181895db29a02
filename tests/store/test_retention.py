import pytest

from checkrein.server import jobs
from tests.support.bodies import Conversation
from tests.support.provider import call
from tests.support.proxy import eventually

CAPPED = "default: allow\nrecord: full\noutputs: {max_chars: 300}\n"


@pytest.fixture(autouse=True)
def quick_upkeep(monkeypatch):
    monkeypatch.setattr(jobs, "INTERVAL", 0.05)


def test_an_old_run_is_removed_whole(serve, provider, clock):
    provider.replies(call("get_order"), "Done.")
    proxy = serve(CAPPED + "limits: {idle: 0.2s}", retention="0.1s")
    conversation = Conversation(proxy, "PROMPT")
    conversation.work(lambda: "x" * 5000)
    (run,) = proxy.runs()

    with clock.running():
        eventually(lambda: not proxy.runs())

    left = proxy.stored_rows()
    assert [word for word in (run["id"], run["session"], "PROMPT") if word in left] == []
    assert proxy.sql("SELECT * FROM rollups") == []


def test_an_old_refusal_of_a_message_is_removed(serve):
    proxy = serve("default: allow\nrequests: [{effect: deny, when: message == 'Hello'}]")
    refusals = "SELECT 1 FROM edits WHERE substr(anchor, 1, 8) = 'refused/'"
    Conversation(proxy, "Hello").send()
    assert proxy.sql(refusals)

    serve(store=proxy.store, retention="0.001s")

    eventually(lambda: not proxy.sql(refusals))


def test_a_live_session_keeps_its_edits_when_the_run_that_made_them_goes(serve, provider):
    provider.replies(call("get_order"), "Done.", "Again.", "Still.")
    proxy = serve(CAPPED, retention="0.1s")
    conversation = Conversation(proxy)
    first = conversation.work(lambda: "x" * 5000).headers["x-checkrein-run"]
    second = conversation.say("More.").send().headers["x-checkrein-run"]
    eventually(lambda: [run["id"] for run in proxy.runs()] == [second])
    proxy.reload("default: allow")

    assert conversation.say("And more.").send().status_code == 200
    assert provider.rejections == []
    assert proxy.admin(f"/api/runs/{first}").status_code == 404


def test_a_run_that_is_open_stays_however_old(serve, provider):
    provider.replies(call("get_order"), "One.", "Two.")
    proxy = serve(retention="0.1s")
    waiting, other = Conversation(proxy), Conversation(proxy)
    kept = waiting.send().headers["x-checkrein-run"]
    removed = other.send().headers["x-checkrein-run"]
    other.say("More.").send()

    eventually(lambda: proxy.admin(f"/api/runs/{removed}").status_code == 404)

    assert waiting.answer().send().headers["x-checkrein-run"] == kept


@pytest.mark.parametrize(
    ("policy", "refusal"),
    [
        ("rules: [{id: one, effect: allow, tools: refund, once: true}]", "Denied"),
        ("limits: {session: {turns: 4}}", "limits.session.turns"),
        ("limits: {session: {per_tool: {refund: 1}}}", "limits.session.per_tool"),
    ],
)
def test_what_removed_runs_did_still_counts_in_their_session(policy, refusal, serve, provider):
    provider.replies(call("refund"), "One.", "Two.", "Three.", call("refund"))
    proxy = serve(f"default: allow\n{policy}", retention="0.1s")
    conversation = Conversation(proxy)
    for _ in range(3):
        conversation.work()
        conversation.say("More.")
    eventually(lambda: len(proxy.runs()) == 1)

    assert refusal in conversation.send().text
