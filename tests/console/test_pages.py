"""The console in a real Chromium."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.bodies import CHAT, Conversation
from tests.support.browser import MARKUP, assert_readable
from tests.support.provider import call, text, thinking
from tests.support.proxy import ASK_ABOUT_REFUNDS, clean_environment, eventually

POLICY = ASK_ABOUT_REFUNDS + "  - {id: no-pushing, effect: deny, commands: git push, reason: Open a pull request.}\n"


@pytest.fixture
def console(serve, page):
    """A proxy, with the browser signed in by the link that it printed."""
    proxy = serve(POLICY + "record: full\nlimits: {run: {turns: 10}}", environment={})
    page.goto(next(word for word in proxy.log.split() if "#code=" in word))
    expect(page.get_by_text("Nothing in this period")).to_be_visible()
    return proxy


def test_a_run_arrives_live_and_says_why_it_was_stopped(console, page, provider):
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_text("No runs yet")).to_be_visible()
    provider.replies([thinking("Ship it now."), call("bash", command="git push")])

    Conversation(console, prefix="/run/release").send()
    console.admin("/api/runs/release/cancel", "POST")
    Conversation(console).send()

    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_label("Rule").fill("no-pushing")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="release").click()
    for words in ("Stopped: cancelled by admin", "no-pushing: Open a pull request.", "Ship it now.", "1 of 10"):
        expect(page.get_by_text(words).first).to_be_visible()
    expect(page.get_by_text(console.runs()[0]["trace_id"])).to_be_visible()
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".chart svg")).to_have_count(5)
    assert_readable(page)


def test_an_approved_call_reaches_a_real_agent(console, page, provider, make_agent, meanwhile):
    page.get_by_role("link", name="Approvals").click()
    provider.replies(call("refund", amount=500), "Refunded.")
    agent = make_agent("messages-stream", console.url)
    answer = meanwhile(agent.run, "Refund it.")

    page.get_by_label("Note").fill("Checked the order.")
    assert agent.executed == []
    page.get_by_role("button", name="Approve").click()

    assert (answer.result(30), agent.executed) == ("Refunded.", [("refund", {"amount": 500})])
    assert console.approvals("approved")[0]["note"] == "Checked the order."


def test_an_approval_and_its_run_show_every_digit(console, page, provider, meanwhile):
    provider.replies(call("refund", order_id=1234567890123456789))
    response = meanwhile(Conversation(console).send)

    page.get_by_role("link", name="Approvals").click()
    expect(page.get_by_text("1234567890123456789")).to_be_visible()
    page.get_by_role("button", name="Allow similar too").click()

    page.goto(f"{console.admin_url}/#/runs/{console.run(response.result(20))['id']}")
    expect(page.get_by_text("1234567890123456789").first).to_be_visible()
    assert console.approvals("approved")[0]["scope"] == "similar"


def test_a_cost_that_is_not_exact_says_so(console, page):
    for model in ("gpt-9.3-astra", "home-brew"):
        console.post(CHAT, {"model": model, "messages": [{"role": "user", "content": "Hi"}]})

    expect(page.get_by_text("+ unknown")).to_be_visible()
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_role("cell", name="unknown", exact=True)).to_be_visible()
    expect(page.get_by_role("cell", name="(estimated)")).to_be_visible()


def test_markup_and_hidden_characters_stay_text_on_every_page(console, page, provider, meanwhile):
    provider.replies([text(MARKUP), call(MARKUP), call("refund", note=MARKUP + "\u202e\x1b")])
    meanwhile(Conversation(console, MARKUP).send)
    run = eventually(console.approvals)[0]["run"]

    for path in ("", f"runs/{run}", "approvals"):
        page.goto(f"{console.admin_url}/#/{path}")
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert_readable(page)
        assert (page.locator("main script, main img").count(), page.evaluate("window.ran")) == (0, None)
    expect(page.locator(".card.approval mark")).to_have_text(["U+202E", "U+001B"])


def test_the_policy_page_tries_a_call_and_shows_a_failed_load_on_a_phone(console, page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.get_by_role("link", name="Policy").click()
    page.get_by_label("A shell command").fill("make && git -C app push")
    page.get_by_role("button", name="Judge").click()
    expect(page.locator(".verdict")).to_contain_text("deny by no-pushing")

    console.write_policy("default: alow")

    expect(page.get_by_text('Did you mean "allow"?')).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_demo_fills_the_console_and_leaves_an_approval_waiting(page, tmp_path):
    command = [sys.executable, "-u", "-m", "checkrein", "demo", "--stay"]
    with subprocess.Popen(command, env=clean_environment(tmp_path), stdout=subprocess.PIPE, text=True) as demo:
        try:
            page.goto(next(line for line in demo.stdout if "#code=" in line).strip())
            expect(page.get_by_text("Top tools")).to_be_visible()
            page.get_by_role("link", name="Approvals").click()
            page.get_by_role("button", name="Approve").click()
            assert any("runs refund" in line for line in demo.stdout)
            demo.send_signal(2)
            assert demo.wait(30) == 0
        finally:
            demo.kill()
