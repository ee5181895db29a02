import base64
import hmac
import html
import re
import socket
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checkrein.core.errors import SetupError
from checkrein.server.webhooks import sender, slack
from checkrein.server.webhooks.hooks import seconds_to_wait
from tests.support.bodies import Conversation
from tests.support.provider import Provider, Raw, call
from tests.support.proxy import ASK_ABOUT_REFUNDS, eventually, run_command

ASK_ALWAYS = "default: ask\napprovals: {wait: 0s}"
KEY = b"a key of thirty-two bytes, or so"
ASK_AND_STOP = ASK_ABOUT_REFUNDS + "approvals: {wait: 0s}"
GITHUB_TOKEN = "ghp_" + "a" * 36


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("CHECKREIN_WEBHOOK_SECRET", KEY.decode())


@pytest.fixture
def hook():
    with Provider() as hook:
        hook.always(Raw(b"ok"))
        yield hook


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(sender, "POLL", 0.02)
    monkeypatch.setattr(sender, "FIRST_DELAY", 0.02)


def ask(proxy, key=None):
    """The id of a run that asks for an approval and is stopped, which makes two messages."""
    headers = {"authorization": f"Bearer {key}"} if key else None
    return Conversation(proxy, headers=headers).send().headers["x-checkrein-run"]


def told(hook, path="/"):
    return [(each.json["run"], each.json["event"]["type"]) for each in hook.requests if each.path == path]


def both_of(*runs):
    return [(run, type) for run in runs for type in ("approval.requested", "run.stopped")]


def is_drained(proxy):
    return not proxy.sql("SELECT 1 FROM deliveries")


def counted(proxy):
    series = r'^checkrein_webhook_messages_total{outcome="(\w+)"} (\S+)'
    return {outcome: float(count) for outcome, count in re.findall(series, proxy.admin("/metrics").text, re.MULTILINE)}


def texts_in(blocks):
    return [text for block in blocks for text in block.get("fields") or [block["text"]]]


def announcing_to(url):
    secret = "whsec_" + base64.b64encode(KEY).decode()
    return {"CHECKREIN_WEBHOOK": f"{url}/services/T0/hush?a=1", "CHECKREIN_WEBHOOK_SECRET": secret}


def test_approvals_and_stops_are_announced_signed_and_as_text_for_slack(serve, provider):
    provider.replies(call("<!channel>", card="SECRET"))
    with Provider() as hook:
        hook.always(Raw(b"ok"))
        proxy = serve(ASK_ALWAYS, environment=announcing_to(hook.url))

        Conversation(proxy).send()
        approval = proxy.decide("approve")

        eventually(lambda: len(hook.requests) == 3)
    assert [each.json["event"]["type"] for each in hook.requests] == [
        "approval.requested",
        "run.stopped",
        "approval.decided",
    ]
    assert (
        hook.requests[0]
        .json["text"]
        .endswith(f"&lt;!channel&gt; waits for a person: checkrein approvals approve|reject {approval['id']}")
    )
    for each in hook.requests:
        signed = f"{each.headers['webhook-id']}.{each.headers['webhook-timestamp']}.".encode() + each.body
        assert (
            each.headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
        )
        assert (each.path, b"SECRET" in each.body) == ("/services/T0/hush?a=1", False)


def test_agents_are_served_while_the_webhook_hangs_and_its_url_stays_out_of_the_log(serve, provider):
    provider.always(call("refund"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        proxy = serve(ASK_ALWAYS, environment=announcing_to(f"http://127.0.0.1:{silent.getsockname()[1]}"))

        assert [Conversation(proxy).send().status_code for _ in range(5)] == [200] * 5
        assert "The webhook was not told" not in proxy.log

    eventually(lambda: "The webhook was not told" in proxy.log)
    assert "hush" not in proxy.log


def test_a_message_has_the_team_the_reason_and_a_link_that_signs_nobody_in(serve, provider, hook):
    provider.always(call("refund", order="A-17"))
    proxy = serve(ASK_AND_STOP, webhook=hook.url, teams={"support": {}}, console_url="https://guard.example/c/")

    run = ask(proxy, proxy.new_key("bot", team="support"))

    requested, stopped = (each.json for each in eventually(lambda: len(hook.requests) == 2 and hook.requests))
    link = f"https://guard.example/c/#/approvals/{proxy.approvals()[0]['id']}"
    assert (requested["team"], requested["key"], requested["url"]) == ("support", "bot", link)
    assert requested["text"].splitlines()[1:] == ["Team: support", "Money leaves.", link]
    shown = [each["text"] for each in texts_in(requested["blocks"])]
    assert shown[:3] == ["Approval needed: refund", "Money leaves.", "Team: support"]
    assert shown[-1] == f"<{link}|Approve or reject in the console>"
    assert b"A-17" not in hook.requests[0].body
    assert stopped["url"] == f"https://guard.example/c/#/runs/{run}"


def test_arguments_are_sent_masked_when_asked_for_unless_the_policy_records_none(serve, provider, hook):
    proxy = serve(ASK_AND_STOP, webhook=hook.url, webhook_arguments=True)

    def message_about(**arguments):
        provider.replies(call("refund", **arguments))
        run = ask(proxy)
        return eventually(lambda: [each for each in hook.requests if each.json["run"] == run])[0]

    short = message_about(note=f"``` <!here> {GITHUB_TOKEN}")
    assert short.json["args"] == {"note": "``` <!here> [checkrein: secret masked]"}
    assert short.json["blocks"][-2]["text"]["text"] == (
        "```\nnote: `\\x60\\x60 &lt;!here&gt; [checkrein: secret masked]\n```"
    )
    assert short.json["url"].startswith(f"{proxy.admin_url}/#/approvals/apr_")

    long = message_about(note="<" * 50_000)
    assert "args" not in long.json
    assert long.json["blocks"][-2]["text"]["text"].endswith("in the console before you decide.")

    proxy.reload(ASK_AND_STOP + "\nrecord: none")
    assert b"A-17" not in message_about(order="A-17").body


@given(st.text("<>&`@*😀a\ud800\n", min_size=1, max_size=12), st.integers(1, 700))
def test_any_text_fits_slacks_limits_and_stays_text(piece, times):
    text = piece * times
    header, paragraph, field, code = texts_in(
        [slack.header(text), slack.paragraph(text), slack.fields({"A": text, "B": ""}), slack.code(text, "Cut.")]
    )

    for shown, limit in ((header, 150), (paragraph, 3000), (field, 2000), (code, 3000)):
        assert 0 < len(shown["text"].encode("utf-16-le")) // 2 <= limit
        assert not re.search("[<>]|&(?!amp;|lt;|gt;)", shown["text"])
        assert shown["type"] == "plain_text" or shown["verbatim"]
    assert code["text"].count("```") == 2
    assert text.replace("\ud800", "?").startswith(html.unescape(paragraph["text"]).removesuffix("…"))


def test_a_team_hears_only_of_its_own_runs_while_another_teams_hook_hangs(serve, provider, hook):
    provider.always(call("refund"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = {"dead": f"http://127.0.0.1:{silent.getsockname()[1]}/hush", "a": f"{hook.url}/a", "same": hook.url}
        teams = {name: {"webhook": url} for name, url in urls.items()} | {"none": {}}
        proxy = serve(ASK_AND_STOP, webhook=hook.url, teams=teams)

        runs = {team: ask(proxy, proxy.new_key(team, team=team)) for team in teams}

        eventually(lambda: proxy.sql("SELECT hook, attempts FROM deliveries") == [("dead", 0)] * 2)
    assert told(hook, "/a") == both_of(runs["a"])
    assert told(hook) == both_of(*runs.values())
    assert "hush" not in proxy.stored_text()


def test_a_teams_hook_is_reloaded_and_what_was_waiting_goes_to_its_new_url(serve, provider, hook):
    provider.always(call("refund"))
    hook.always(lambda request: Raw(b"", 404 if request.path == "/typo" else 200))
    proxy = serve(ASK_AND_STOP, teams={"a": {"webhook": f"{hook.url}/typo"}}, environment={})
    run = ask(proxy, proxy.new_key("bot", team="a"))
    eventually(lambda: told(hook, "/typo"))

    config = proxy.folder / "config.yaml"
    config.write_text(config.read_text().replace("/typo", "/right"))

    eventually(lambda: told(hook, "/right") == both_of(run))
    assert 'The webhook of the team "a" was not told of approval.requested' in proxy.log
    assert not re.search("/typo|/right", proxy.log + proxy.stored_text())


def test_a_team_is_warned_once_when_its_budget_is_nearly_spent(serve, provider, hook):
    proxy = serve(teams={"a": {"turns": 10, "webhook": hook.url}})
    key = proxy.new_key("bot", team="a")

    runs = [ask(proxy, key) for _ in range(10)]

    eventually(lambda: is_drained(proxy))
    assert told(hook) == [(runs[7], "budget.nearly_spent")]
    title, detail = (each["text"] for each in texts_in(hook.requests[0].json["blocks"])[:2])
    assert (title, "limits.team.turns" in detail) == ("A budget is nearly spent", True)


def test_an_outage_is_retried_in_order_under_one_id_and_retry_after_is_honoured(serve, provider, hook, quick_retries):
    provider.always(call("refund"))
    arrived = []

    def answering(status, **headers):
        return lambda request: arrived.append(time.monotonic()) or Raw(b"", status, headers)

    hook.replies(answering(503), answering(404), answering(429, **{"retry-after": "1"}), answering(204))
    proxy = serve(ASK_AND_STOP, webhook=hook.url)

    run = ask(proxy)

    eventually(lambda: is_drained(proxy))
    assert told(hook) == [(run, "approval.requested")] * 3 + both_of(run)
    assert len({(each.headers["webhook-id"], each.body) for each in hook.requests[:4]}) == 1
    assert arrived[3] - arrived[2] >= 0.99


def test_a_message_that_the_hook_keeps_refusing_is_given_up(serve, provider, hook, quick_retries, caplog):
    provider.always(call("refund"))
    hook.replies(*[Raw(b"invalid_blocks", 400)] * 3)
    proxy = serve(ASK_AND_STOP, webhook=hook.url)

    run = ask(proxy)

    eventually(lambda: is_drained(proxy))
    assert told(hook) == [(run, "approval.requested")] * 2 + both_of(run)
    assert f"will never be told of approval.requested in {run}: it answered 400" in caplog.text
    assert counted(proxy) == {"delivered": 1, "failed": 3, "dropped": 1}


def test_what_waits_is_bounded_in_count_and_age(serve, provider, hook, quick_retries, monkeypatch, caplog):
    monkeypatch.setattr(sender, "SWEEP_EVERY", 0)
    monkeypatch.setattr(sender, "MAX_WAITING", 2)
    provider.always(call("refund"))
    hook.always(Raw(b"", 503))
    proxy = serve(ASK_AND_STOP, webhook=hook.url)

    _, newest = ask(proxy), ask(proxy)

    eventually(lambda: proxy.sql("SELECT run FROM deliveries") == [(newest,)] * 2)
    proxy.sql("UPDATE deliveries SET created_at = created_at - 86400")
    eventually(lambda: is_drained(proxy))
    assert "will never be told of 2 events" in caplog.text
    eventually(lambda: counted(proxy)["dropped"] >= 4)


def test_a_kill_in_the_middle_of_a_post_loses_nothing(serve, provider, hook):
    provider.always(call("refund"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        proxy = serve(ASK_AND_STOP, webhook=url, environment={})
        run = ask(proxy)
        silent.settimeout(15)
        with silent.accept()[0]:
            proxy.kill()

    serve(ASK_AND_STOP, webhook=hook.url, store=proxy.store)

    eventually(lambda: is_drained(proxy), within=30)
    assert told(hook) == both_of(run)


def test_two_replicas_send_each_message_once(serve, provider, hook, quick_retries, meanwhile):
    provider.always(call("refund"))
    first = serve(ASK_AND_STOP, webhook=hook.url)
    second = serve(ASK_AND_STOP, webhook=hook.url, store=first.store)

    runs = [each.result() for each in [meanwhile(ask, proxy) for proxy in (first, second) * 10]]

    eventually(lambda: is_drained(first))
    assert sorted(told(hook)) == sorted(both_of(*runs))


def test_a_fault_in_wording_a_message_costs_neither_the_turn_nor_the_message(serve, provider, hook, monkeypatch):
    monkeypatch.delattr(slack, "header")
    provider.always(call("refund"))
    proxy = serve(ASK_AND_STOP, webhook=hook.url)

    run = ask(proxy)

    eventually(lambda: told(hook) == both_of(run))
    assert proxy.approvals()


def test_with_no_webhook_nothing_is_stored(serve, provider):
    provider.always(call("refund"))
    proxy = serve(ASK_AND_STOP)

    ask(proxy)

    assert proxy.approvals()
    assert is_drained(proxy)


def test_a_bad_address_is_refused_without_being_quoted(serve, tmp_path):
    with pytest.raises(SetupError, match="must be a URL") as refusal:
        serve(webhook="hooks.example/hush")
    assert "hush" not in str(refusal.value)

    refused = run_command(tmp_path, "serve", "--console-url", "http://guard.example/#code=hush")
    assert (refused.returncode, "no password, ? or #" in refused.stderr) == (2, True)


def test_retry_after_is_seconds_or_a_date_and_at_most_an_hour():
    written = ["7", " 2.5 ", "9" * 400, "", "-3", "nan", "soon", formatdate(0, usegmt=True)]
    assert list(map(seconds_to_wait, written)) == [7, 2.5, 3600, 0, 0, 0, 0, 0]
    assert 100 < seconds_to_wait(formatdate(time.time() + 120, usegmt=True)) <= 120
