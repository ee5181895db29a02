"""The console in a real Chromium."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.bodies import Conversation
from tests.support.browser import MARKUP, assert_readable
from tests.support.provider import call, text
from tests.support.proxy import ASK_ABOUT_REFUNDS, clean_environment, eventually

POLICY = ASK_ABOUT_REFUNDS + "  - {id: no-pushing, effect: deny, commands: git push, reason: Open a pull request.}\n"


@pytest.fixture
def console(serve, page):
    """A proxy, with the browser signed in by the link that it printed."""
    proxy = serve(POLICY + "record: full\nlimits: {run: {turns: 10}}", environment={})
    page.goto(next(word for word in proxy.log.split() if "#code=" in word))
    expect(page.get_by_text("Nothing in this period")).to_be_visible()
    return proxy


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
