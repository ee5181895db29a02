import json

from tests.support.bodies import Conversation
from tests.support.provider import call
from tests.support.proxy import ASK_ABOUT_REFUNDS, TOKEN, eventually, run_command

ASK_AND_STOP = ASK_ABOUT_REFUNDS + "approvals: {wait: 0s}"


def trail(proxy, query="", token=TOKEN):
    """The oldest first."""
    return send(proxy, token, f"/api/audit?{query}").raise_for_status().json()["items"][::-1]


def send(proxy, token, path, method="GET", **more):
    return proxy.http.request(method, proxy.admin_url + path, headers={"authorization": f"Bearer {token}"}, **more)


def bearing(key):
    return {"authorization": f"Bearer {key}"}


def who_did_what(entries):
    return [(each["by"], each["role"], each["claimed_name"], each["action"]) for each in entries]


def test_a_pause_is_recorded_under_whoever_authenticated_and_a_failed_one_is_not(serve):
    proxy = serve()

    assert proxy.admin("/api/pause", "POST", by="dana").is_success
    assert proxy.admin("/api/pause", "POST").status_code == 409
    assert send(proxy, TOKEN, "/api/resume", "POST", content=b"not JSON").is_success

    assert who_did_what(trail(proxy, "action=agents")) == [
        ("admin", "admin", "dana", "agents.paused"),
        ("admin", "admin", None, "agents.resumed"),
    ]


def test_an_action_whose_entry_cannot_be_stored_does_not_happen(serve):
    proxy = serve()
    proxy.sql("ALTER TABLE audit RENAME TO gone")

    assert proxy.admin("/api/pause", "POST").status_code == 503

    assert proxy.sql("SELECT * FROM switches") == []


def test_decisions_and_cancellations_are_recorded_and_an_approver_reads_only_their_teams(serve, provider):
    proxy = serve(ASK_AND_STOP, teams={"a": {}, "b": {}})
    keys = {team: bearing(proxy.new_key(f"bot-{team}", team=team)) for team in "ab"}
    ann = proxy.new_key("ann", approver=True, team="a")
    provider.always(call("refund"))
    for team in "ab":
        Conversation(proxy, headers=keys[team]).send()
    of_a, of_b = proxy.approvals()

    note = "Checked ghp_" + "a" * 36
    send(proxy, ann, f"/api/approvals/{of_a['id']}/approve", "POST", json={"by": "bob", "note": note})
    rejected = proxy.decide("reject", by="dana")
    provider.always(call("get_order"))
    run = proxy.run(Conversation(proxy, "Another.", headers=keys["b"]).send())
    proxy.admin(f"/api/runs/{run['id']}/cancel", "POST")
    proxy.admin(f"/api/sessions/{run['session']}/cancel", "POST")
    Conversation(proxy, "Another.", headers=keys["b"]).send()

    entries = [each for each in trail(proxy) if not each["action"].startswith(("key", "policy"))]
    assert who_did_what(entries) == [
        ("ann", "approver", "bob", "approval.approved"),
        ("admin", "admin", "dana", "approval.rejected"),
        ("admin", "admin", None, "run.cancelled"),
        ("admin", "admin", None, "session.cancelled"),
    ]
    targets = [(of_a["id"], "a"), (of_b["id"], "b"), (run["id"], "b"), (run["session"], "b")]
    assert [(each["target"], each["team"]) for each in entries] == targets
    assert entries[0]["details"]["note"] == "Checked [checkrein: secret masked]"
    assert (proxy.approvals("approved")[0]["decided_by"], rejected["decided_by"]) == ("ann", "dana")
    assert trail(proxy, token=ann) == trail(proxy, "team=a")
    assert {each["team"] for each in trail(proxy, token=ann)} == {"a"}
    assert trail(proxy, f"target={of_b['id']}", ann) == []
    assert send(proxy, ann, "/api/audit?team=b").status_code == 403


def test_an_answer_in_the_chat_is_recorded_without_the_users_words(serve, provider):
    proxy = serve(ASK_ABOUT_REFUNDS + "approvals: {wait: 0s, in_chat: true}")
    provider.replies(call("refund"))
    conversation = Conversation(proxy)
    conversation.send()

    conversation.say("no, my address has changed").send()

    entries = trail(proxy, "action=approval")
    assert who_did_what(entries) == [("chat", "chat", None, "approval.rejected")]
    assert "address" not in json.dumps(entries)


def test_the_trail_is_paged_and_filtered(serve):
    proxy = serve()
    for step in ("pause", "resume") * 3:
        proxy.admin(f"/api/{step}", "POST")
    whole, paged, cursor = trail(proxy, "by=admin"), [], ""

    while cursor is not None:
        page = proxy.admin(f"/api/audit?by=admin&limit=4&cursor={cursor}").json()
        paged, cursor = paged + page["items"], page["next"]

    assert (len(whole), paged[::-1]) == (6, whole)
    assert trail(proxy, "action=agents.paused&since=1h") == whole[::2]
    assert trail(proxy, "until=1h") == trail(proxy, "by=nobody") == []
    assert 'Did you mean "agents.paused"?' in proxy.admin("/api/audit?action=agent.pause").json()["error"]["message"]
    assert proxy.admin("/api/audit?who=admin").status_code == 400


def test_retention_leaves_the_trail(serve, provider, clock):
    proxy = serve("default: allow\nlimits: {idle: 0.1s}", retention="0.1s")
    provider.always(call("get_order"))
    session = proxy.run(Conversation(proxy).send())["session"]
    proxy.admin(f"/api/sessions/{session}/cancel", "POST").raise_for_status()

    clock.advance(1)

    eventually(lambda: not proxy.runs())

    assert [each["target"] for each in trail(proxy, "action=session")] == [session]


def test_the_command_reads_the_proxy_or_the_store_and_keeps_text_as_text(serve, tmp_path):
    proxy = serve()
    proxy.admin("/api/pause", "POST", by="dana\x1b[2J")
    port = proxy.admin_url.rpartition(":")[2]

    table = run_command(tmp_path, "audit", "--admin-port", port, "--by", "admin", CHECKREIN_ADMIN_TOKEN=TOKEN)
    stored = run_command(tmp_path, "audit", "--store", proxy.store, "--json")

    (row,) = table.stdout.splitlines()[1:]
    assert row.split()[2:6] == ["admin", "(as", '"dana\\x1b[2J")', "agents.paused"]
    assert json.loads(stored.stdout)[::-1] == trail(proxy)
