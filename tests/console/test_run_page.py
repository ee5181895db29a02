"""A run's page."""

import json
import re
import threading

from playwright.sync_api import expect

from tests.console.scenes import DEAREST_TURN, POLICY, SECRET, ask, coding_run, long_run, step
from tests.summaries.script import ALLOW, CONTEXT, SUMMARY, Script, long_result, lookups
from tests.support.bodies import Conversation
from tests.support.browser import assert_readable, go, open_console, refresh
from tests.support.provider import Pause, Provider, Raw, call, text
from tests.support.proxy import ASK_ABOUT_REFUNDS, eventually
from tests.text_calls.models import ChatModel
from tests.text_calls.samples import AGENTS

RULES = ASK_ABOUT_REFUNDS + "  - {id: no-deletes, effect: deny, tools: [delete_*]}\n"


def open_latest(page, proxy):
    go(page, f"/runs/{proxy.runs()[-1]['id']}")


def gauge(page, name):
    return page.locator(".gauge", has_text=name)


def test_a_coding_run_shows_its_diff_its_blocks_and_its_calls(serve, page, provider, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    (workspace := tmp_path / "shop").mkdir()
    proxy = serve(POLICY)
    run = coding_run(proxy, provider, workspace)
    open_console(page, proxy, f"/runs/{run}")

    expect(page.locator(".summary")).to_contain_text("with 1 denial, 1 block by the sandbox and 2 files changed.")
    expect(page.locator(".diff-line.removed")).to_have_text(["-TIMEOUT = 5"])
    expect(page.locator(".diff-line.added")).to_have_text(['+API_KEY = "[checkrein: secret masked]"', "+TIMEOUT = 30"])
    expect(page.locator(".card", has_text="Blocked by the sandbox")).to_contain_text("/etc/app.conf")
    page.get_by_text("bash: pytest -x tests/").click()
    expect(page.get_by_text("TimeoutError after 5 s")).to_be_visible()
    assert SECRET not in page.content()
    assert_readable(page)

    page.get_by_role("link", name="Where checkrein stepped in").click()
    expect(page.locator(".turn h3")).to_have_text(["Turn 3", "Turn 4"])

    open_console(page, proxy, "/", token=proxy.new_key("on-call", approver=True))
    page.reload()
    open_latest(page, proxy)
    expect(page.get_by_text("Only the admin can see what is in files.")).to_be_visible()


def test_a_long_run_leads_to_its_dearest_turn_and_folds_sub_agents_and_long_text(serve, page, provider):
    proxy = serve("default: allow\nrecord: full")
    open_console(page, proxy, f"/runs/{long_run(proxy, provider)}")
    dearest = page.locator(f"#turn-{DEAREST_TURN}")

    expect(page.get_by_text(f"The dearest is turn {DEAREST_TURN}, at $0.2260.")).to_be_in_viewport()
    expect(page.locator(".sub-agent")).to_have_count(2)
    expect(page.locator(".turn")).to_have_count(192)
    expect(page.get_by_text("The end.")).to_have_count(0)
    page.get_by_role("button", name="Show all 1,328 characters").click()
    expect(page.get_by_text("The end.")).to_be_visible()

    page.locator(".chart a").nth(DEAREST_TURN - 1).click()
    expect(dearest).to_be_in_viewport()
    expect(page.locator(".sub-agent[open] > summary")).to_contain_text("Sub-agent 2")
    page.go_back()
    expect(page.locator(".chart")).to_be_in_viewport()


def test_each_stop_is_told_with_its_real_cause(serve, page, provider):
    proxy = serve(RULES + "record: full\nrequests:\n  - {id: no-opus, effect: deny, models: [opus]}")
    open_console(page, proxy)

    for reply, told in (
        ([call("delete_order"), call("refund")], "Denied by rule no-deletes: `delete_order`."),
        (call("get_order"), "get_order was repeated 5 times"),
        (Raw(json.dumps({"error": {"message": "Wrong key."}}).encode(), 401), "HTTP 401: Wrong key."),
        (Raw(json.dumps({"error": {"message": "Slow down."}}).encode(), 429), "HTTP 429: Slow down."),
    ):
        provider.always(reply)
        Conversation(proxy, told).work()
        open_latest(page, proxy)
        expect(page.locator(".summary")).to_contain_text(told)

    ask(proxy, "opus")
    open_latest(page, proxy)
    expect(page.locator(".summary")).to_contain_text('refused by rule "no-opus"')
    expect(page.get_by_text("record: full")).to_have_count(0)


def test_limits_are_those_of_the_time_and_have_their_units(serve, page, provider):
    provider.always(call("get_order"))
    proxy = serve("default: allow\nlimits: {run: {turns: 3}}")
    Conversation(proxy).work()
    proxy.reload("default: allow\nlimits: {run: {turns: 300, time: 0.05s}}")

    open_console(page, proxy, f"/runs/{proxy.run()['id']}")
    expect(gauge(page, "Turns")).to_have_text("Turns3 of 3")
    expect(page.get_by_text("record: full")).to_be_visible()

    provider.always([Pause(0.06), call("get_order")])
    Conversation(proxy, "Slowly").work()
    open_latest(page, proxy)
    expect(page.locator(".summary")).to_contain_text(re.compile(r"limits.run.time is 50 ms, with [\d.]+ m?s used"))


def test_a_missing_price_estimated_tokens_and_each_model_are_said(serve, page, provider):
    proxy = serve()
    ask(proxy, "home-brew", prefix="/run/mixed")
    open_console(page, proxy, "/runs/mixed")
    expect(gauge(page, "Cost")).to_have_text("Costunknown")
    expect(page.get_by_text("$0.00")).to_have_count(0)

    provider.usage = None
    ask(proxy, "gpt-4o", prefix="/run/mixed")
    refresh(page)

    expect(page.locator(".models tbody tr")).to_have_text(
        [re.compile(r"gpt-4o.*\(estimated\)"), re.compile("home-brew.*unknown")]
    )
    expect(gauge(page, "Tokens")).to_contain_text("(estimated)")
    expect(gauge(page, "Cost")).to_contain_text("+ unknown")


def test_text_stays_put_and_selected_while_the_run_goes_on_and_its_clock_runs(serve, page, provider, meanwhile):
    proxy = serve(POLICY)
    agent = Conversation(proxy)
    for number in range(15):
        step(agent, provider, [text(f"Step {number}."), call("get_order", id=number)])
    open_console(page, proxy, f"/runs/{proxy.run()['id']}?turn=8")
    page.get_by_text("get_order: id=7").click()
    sentence = page.get_by_text("Step 8.")
    sentence.evaluate("text => getSelection().selectAllChildren(text)")
    expect(page.locator(".unfolded pre")).to_have_text(["7", "ok"])
    place = sentence.bounding_box()["y"]

    step(agent, provider, call("refund", order_id=7, amount=5))  # Its fact is a new card, above the timeline.
    provider.replies([Pause(may_reply := threading.Event()), text("Done.")])
    reply = meanwhile(agent.send)
    eventually(lambda: proxy.run()["open_turns"])
    refresh(page)

    expect(page.locator("#turn-17")).to_contain_text("waiting for the model")
    expect(page.locator(".card", has_text="Facts").locator("tbody tr")).to_have_text("refunded75 (sum)")
    assert (page.evaluate("getSelection().toString()"), page.locator(".call[open]").count()) == ("Step 8.", 1)
    assert abs(sentence.bounding_box()["y"] - place) <= 1
    expect(gauge(page, "Time")).not_to_have_text(gauge(page, "Time").text_content())
    may_reply.set()
    reply.result(10)


def test_a_result_that_comes_while_its_call_is_unfolded_is_shown(serve, page, provider):
    proxy = serve(POLICY)
    agent = Conversation(proxy)
    step(agent, provider, call("get_order"), result="It has shipped.")
    open_console(page, proxy, f"/runs/{proxy.run()['id']}")
    page.locator(".call > summary").click()

    agent.send()
    refresh(page)

    expect(page.locator(".unfolded")).to_contain_text("It has shipped.")


def test_ordinary_writing_is_left_alone_and_hidden_characters_in_a_call_are_marked(serve, page, provider):
    said = "⚠️ Careful 👩\u200d💻\r\nمی\u200cرویم\u200f بروم\u00a0!"
    provider.replies(
        [text(said + "\U000e0041"), call("bash", command="echo ⚠️ a\u200bb\u202e", id=1234567890123456789, n="5")]
    )
    proxy = serve(POLICY)
    open_console(page, proxy, f"/runs/{proxy.run(Conversation(proxy, said).send())['id']}")

    page.locator(".call > summary").click()

    assert page.locator(".reply .text").text_content() == said + "U+E0041"
    expect(page.locator(".unfolded mark")).to_have_text(["U+200B", "U+202E"])
    expect(page.locator(".unfolded pre").nth(1)).to_have_text("1234567890123456789")
    expect(page.locator(".unfolded pre").nth(2)).to_have_text('"5"')
    for path, title in ((page.url.partition("#")[2], ".about"), ("/runs", ".title"), ("/sessions", ".title")):
        go(page, path)
        expect(page.locator(title)).to_contain_text("می\u200cرویم")
        expect(page.locator(f"{title} mark")).to_have_count(0)


def test_an_unguarded_run_says_so_in_the_list_and_on_its_page(serve, page, provider):
    proxy = serve()
    agent = AGENTS["self ask"]  # It names no tool.
    provider.replies(agent.reply)
    ChatModel(proxy.url, streams=False).ask(agent.system, agent.history, list(agent.stops))
    ask(proxy)
    open_console(page, proxy, "/sessions")
    expect(page.locator("tbody .badge", has_text="Unguarded")).to_be_visible()
    go(page, "/")
    expect(page.get_by_text("1 run acted in a way that checkrein cannot read.")).to_be_visible()

    page.get_by_role("link", name="See the runs").click()
    expect(page.get_by_label("Unguarded")).to_have_value("true")
    expect(page.locator("tbody .badges")).to_have_text([re.compile("Unguarded")])
    page.locator("tbody .title").click()
    expect(page.locator(".callout.deny")).to_contain_text("where a tool's result would begin. Describe its format")


def test_a_summary_is_charged_beside_the_turns_and_can_be_read(serve, page, provider):
    proxy = serve(ALLOW + CONTEXT + "\nrecord: full")
    Script(provider, *lookups(6))
    agent = Conversation(proxy)
    for number in range(6):
        agent.send()
        agent.answer(long_result(number))
    open_console(page, proxy, f"/runs/{proxy.run()['id']}")

    page.get_by_text(re.compile(r"summarise \d turns")).click()

    expect(page.locator(".unfolded")).to_contain_text(SUMMARY.format(1))
    expect(page.locator(".models")).to_contain_text("gpt-4o, for summaries")


def test_checks_are_counted_and_charged_beside_the_turns(serve, page, provider):
    check = "{id: on-topic, of: message, question: 'Off topic?', model: judge/gpt-4o-mini, effect: deny}"
    with Provider() as judge:
        judge.always("No.")
        proxy = serve(f"default: allow\nchecks: [{check}]", [provider.url, f"judge={judge.url}"])
        run = proxy.run(ask(proxy))

    open_console(page, proxy, f"/runs/{run['id']}")

    expect(page.locator(".card", has=page.get_by_role("heading", name="Checks"))).to_contain_text("on-topic1 passed")
    expect(page.locator(".models")).to_contain_text("gpt-4o-mini, for checks")
