"""The overview, the lists of runs and sessions, and spend."""

import csv
import time
from datetime import datetime
from unittest import mock
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.console.scenes import ask, launched, step
from tests.support.bodies import Conversation
from tests.support.browser import MARKUP, assert_readable, go, open_console, watched_page
from tests.support.provider import call
from tests.support.proxy import ASK_ABOUT_REFUNDS, eventually

SECRETS = """
default: allow
on_deny: steer
rules:
  - {id: secrets, effect: deny, tools: [read_file, write_file], when: 'args.path == ".env"'}
requests:
  - {id: no-opus, effect: deny, models: [opus]}
"""


def rows(page):
    return page.locator("tbody tr")


def figure(page, label):
    return page.locator(".figure", has=page.get_by_text(label, exact=True)).locator("strong")


def filter_by(page, **fields):
    for label, value in fields.items():
        page.get_by_label(label.capitalize(), exact=label != "text").fill(value)
    page.keyboard.press("Enter")


def test_filters_describe_one_call_which_the_row_shows(serve, page, provider):
    proxy = serve(SECRETS)
    for number in range(61):
        tool = "write_file" if number == 17 else "read_file"
        provider.replies(call(tool, path=".env"), call("write_file", path=f"notes-{number}.txt"))
        Conversation(proxy).work()
    ask(proxy, "opus")
    open_console(page, proxy, "/runs")
    expect(rows(page)).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    expect(rows(page)).to_have_count(12)

    filter_by(page, rule="secrets", tool="write_file")
    expect(rows(page)).to_have_count(1)
    expect(page.locator(".match")).to_contain_text("denywrite_file path: .env")
    expect(page.locator("td[data-label=Denials]")).to_have_text("1")
    page.reload()
    expect(page.get_by_label("Tool")).to_have_value("write_file")
    page.locator(".match").click()
    expect(page.locator(".turn[aria-current=true]")).to_contain_text("write_file: .env")

    go(page, "/runs")
    filter_by(page, text="NOTES-42")
    expect(page.locator(".match")).to_contain_text(["notes-42.txt"])
    page.get_by_label("Verdict").select_option("deny")
    expect(page.get_by_text("No run matches")).to_be_visible()

    go(page, "/runs?rule=no-opus&model=opus")
    expect(page.locator(".match")).to_have_text(["denya request for opusno-opus"])
    filter_by(page, until="2020-01-01T00:00")
    expect(page.get_by_text("No run matches")).to_be_visible()


def test_a_run_that_was_reopened_and_a_call_that_was_rejected_count_once(serve, page, provider, meanwhile):
    proxy = serve(ASK_ABOUT_REFUNDS + "limits: {idle: 0.05s}")
    slow = Conversation(proxy)
    step(slow, provider, call("get_order"))
    eventually(lambda: proxy.outcomes() == [("failed", "abandoned")])
    open_console(page, proxy)
    slow.send()
    provider.replies(call("refund"))
    reply = meanwhile(Conversation(proxy, "Refund it.").send)
    proxy.decide("reject")
    reply.result(10)

    expect(page.locator(".figures")).to_contain_text("1 of the 2 that ended")
    expect(page.locator(".figures")).to_contain_text("Calls denied1of 2 judged")


def test_periods_are_the_readers_own_and_links_keep_them(serve, browser, provider):
    zone, now, proxy = "Asia/Kathmandu", time.time(), serve("default: allow\nlimits: {idle: 48h}")
    ages = {"inside": 24 * 3600 - 300, "outside": 24 * 3600 + 300}
    for name, age in ages.items():
        provider.replies(call("get_order"))
        with mock.patch("checkrein.guard.guard.time", time=lambda age=age: now - age):
            Conversation(proxy, prefix=f"/run/{name}").work()
            if name == "outside":
                ask(proxy)  # It ends, where a named run stays open.

    with watched_page(browser, timezone_id=zone, locale="en-GB") as page:
        open_console(page, proxy, "/?period=24h")
        expect(figure(page, "Runs")).to_have_text("1")
        page.get_by_role("link", name="get_order").click()
        expect(rows(page).locator(".title")).to_have_text(["inside"])

        go(page, "/")
        page.get_by_role("link", name="See them").click()
        expect(rows(page).locator(".title")).to_have_text(["outside"])

        go(page, "/spend?by=day")
        day = datetime.fromtimestamp(now - ages["inside"], ZoneInfo(zone)).date()
        page.get_by_role("link", name=str(day), exact=True).click()
        expect(rows(page).locator(".title").first).to_have_text("inside")


def test_spend_has_budgets_and_exports_cells_that_stay_text(serve, page):
    proxy = serve(teams={"support": {"usd": 2, "per": "month"}})
    key = proxy.new_key("bot", team="support")
    for model, user in (("gpt-4o", "=1+1"), ("home-brew", "ann")):
        headers = {
            "authorization": f"Bearer {key if user != 'ann' else proxy.new_key('other')}",
            "x-checkrein-user": user,
        }
        ask(proxy, model, headers=headers).raise_for_status()
    open_console(page, proxy, "/spend")

    expect(rows(page).locator("td[data-label=Cost]")).to_have_text(["$0.0004", "unknown"])
    expect(page.locator(".budgets")).to_contain_text("$0.0004 of $2.00")
    page.get_by_role("link", name="User", exact=True).click()
    expect(rows(page).first).to_contain_text("=1+1")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    exported = list(csv.reader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in exported] == ["user", "'=1+1", "ann"]

    page.get_by_role("link", name="ann").click()
    expect(rows(page)).to_contain_text(["home-brew"])


def test_a_workspaces_a_teams_and_a_users_spend_is_that_of_the_runs_which_their_filter_finds(serve, page, tmp_path):
    proxy = serve(teams={"support": {}, "sales": {}})
    with launched(proxy, "coding", tmp_path):
        ask(proxy, prefix="/session/coding")
    keys = {team: proxy.new_key(f"{team}-bot", team=team) for team in ("support", "sales")}
    for team, user in (("support", "ann"), ("support", "bo"), ("support", "ann"), ("sales", "bo")):
        ask(proxy, headers={"authorization": f"Bearer {keys[team]}", "x-checkrein-user": user})
    open_console(page, proxy)

    for by, name, runs in (("workspace", str(tmp_path), 1), ("team", "support", 3), ("user", "bo", 2)):
        usd = sum(run["usd"] for run in proxy.runs() if run[by] == name)
        go(page, f"/spend?by={by}")
        expect(rows(page).filter(has_text=name).locator("td[data-label=Cost]")).to_have_text(f"${usd:.4f}")
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_label(by.capitalize(), exact=True)).to_have_value(name)
        expect(rows(page)).to_have_count(runs)

    filter_by(page, team="sales")
    expect(rows(page)).to_have_count(1)
    assert_readable(page)


def test_a_session_has_its_runs_and_their_sum(serve, page):
    proxy = serve("default: allow\nrecord: full")
    chat = Conversation(proxy, "Plan a trip", headers={"x-checkrein-session": "trips/2"})
    chat.send()
    run = proxy.run(chat.say("Book it").send())
    open_console(page, proxy, f"/runs/{run['id']}")

    page.get_by_role("link", name="trips/2").click()

    expect(rows(page).locator(".title")).to_have_text(["Book it", "Plan a trip"])
    expect(figure(page, "Cost")).to_have_text("$0.0009")
    page.get_by_role("link", name="Sessions").first.click()
    expect(rows(page)).to_contain_text(["trips/2"])


def test_every_page_is_readable_empty_and_filled_and_outside_text_stays_text(serve, page, provider):
    proxy = serve("default: deny\nrecord: full")
    open_console(page, proxy)
    for path, told in (
        ("/", "Nothing in"),
        ("/runs", "No runs yet"),
        ("/sessions", "No sessions"),
        ("/spend", "Nothing was"),
    ):
        go(page, path)
        expect(page.locator(".empty")).to_contain_text(told)
        assert_readable(page)

    provider.replies(call(MARKUP, note=MARKUP))
    run = proxy.run(
        ask(proxy, MARKUP, MARKUP, headers={"x-checkrein-session": "long" * 40, "x-checkrein-user": MARKUP})
    )
    ask(proxy, prefix="/run/" + "long" * 30)
    for path in ("/", "/sessions", f"/sessions/{run['session']}", "/spend", f"/runs/{run['id']}", "/runs"):
        go(page, path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert (page.locator("main script, main img").count(), page.evaluate("window.ran")) == (0, None)
        assert_readable(page)
    assert max(row.bounding_box()["height"] for row in rows(page).all()) < 70
    outcomes = rows(page).locator(".badges").all_text_contents()
    go(page, "/sessions")
    assert rows(page).locator(".badges").all_text_contents() == outcomes == ["Running", "Denied"]
