"""Deciding on approvals in a real Chromium."""

import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from checkrein.admin.signing import ConsoleSigner
from tests.support.bodies import Conversation
from tests.support.browser import MARKUP, assert_readable, go, open_console, refresh, watched_page
from tests.support.provider import Provider, Raw, call, text, thinking
from tests.support.proxy import ASK_ABOUT_REFUNDS, TOKEN, clean_environment, eventually
from tests.support.sandbox import Machine, Site, skip_without_a_sandbox

NOT_WAITING = ASK_ABOUT_REFUNDS + "approvals: {wait: 0s}"
# The browser's own notifications, kept so that a test can read them and click one.
RECORD_NOTIFICATIONS = """
window.notified = [];
window.Notification = class extends Notification {
  static requestPermission() {
    window.hasAsked = true;
    return super.requestPermission();
  }
  constructor(...given) {
    super(...given);
    this.addEventListener("show", () => notified.push(this));
  }
};
"""


def cards(page):
    return page.locator(".card.approval")


def press(card, button):
    card.get_by_role("button", name=button, exact=True).click()


def hold(proxy, provider, *calls, **conversation):
    """Each call in a session of its own, under a policy that does not wait."""
    for each in calls:
        provider.replies(each)
        Conversation(proxy, f"Do {each.args}", **conversation).send()


def test_a_streamed_call_is_shown_with_what_led_to_it_and_followed_to_its_result(
    serve, page, provider, make_agent, meanwhile
):
    proxy = serve(ASK_ABOUT_REFUNDS + "record: full")
    page.add_init_script(RECORD_NOTIFICATIONS)
    open_console(page, proxy, "/approvals")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    press(page, "Notify me")
    assert page.evaluate("window.hasAsked")
    page.context.grant_permissions(["notifications"])
    go(page, "/runs")
    refund = call("refund", amount=1234567890123456789)
    provider.replies(
        call("get_order", id=7), [thinking("It was paid twice."), text("I will refund it."), refund], "Done."
    )
    agent = make_agent("messages-stream", proxy.url)
    answer = meanwhile(agent.run, "Refund my order.")

    expect(page).to_have_title("(1) Runs · checkrein")
    eventually(lambda: page.evaluate("notified.length"))
    assert page.evaluate("notified.map(each => each.body)") == ["refund: amount=1234567890123456789"]
    page.evaluate("notified[0].dispatchEvent(new Event('click'))")

    expect(page.locator(".asked dd")).to_have_text(["1234567890123456789"])
    for words in ("Refund my order.", "get_order: id=7", "It was paid twice.", "I will refund it."):
        expect(page.locator(".lead-up")).to_contain_text(words)
    expect(page.locator(".progress")).to_contain_text("The agent is waiting.")
    page.get_by_label("Note").fill("Checked the order.")
    press(page, "Dark")
    refresh(page)
    assert [name for name, _ in agent.executed] == ["get_order"]
    press(page, "Approve")

    assert (answer.result(30).endswith("Done."), agent.executed[-1]) == (True, ("refund", refund.args))
    refresh(page)
    expect(page.locator(".progress")).to_have_text(
        "Approved by admin. Note: “Checked the order.” It was delivered, and the agent sent back its result."
    )
    expect(page).to_have_title("Approval · checkrein")
    page.locator(".approval .facts a").click()
    expect(page.get_by_text("amount=1234567890123456789").first).to_be_visible()


def test_commands_edits_and_patches_read_as_such_and_nothing_hides_in_them(serve, page, provider):
    proxy = serve("default: ask\napprovals: {wait: 0s}\nrules: [{id: uploads, effect: ask, uploads: '*'}]")
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-old\n+new\n*** End Patch"
    hold(
        proxy,
        provider,
        call("bash", command="curl -T a.csv https://deploy:Tr0ub4dor-and-3@files.example.com/"),
        call("Edit", file_path="a.py", old_string="keep\nif admin:", new_string="keep\nif admin\u202e:\r"),
        call("apply_patch", input=patch),
        call(MARKUP, note=f"{MARKUP} ⚠️", a=500, b="500"),
    )
    open_console(page, proxy, "/approvals")
    upload, edit, patched, other = (cards(page).nth(at) for at in range(4))

    expect(upload.locator(".as-command")).to_have_text(
        "curl -T a.csv https://deploy:[checkrein: secret masked]@files.example.com/"
    )
    expect(upload.locator("tr", has_text="uploads: ask")).to_contain_text("uploadfiles.example.com")
    assert "Tr0ub4dor" not in page.content()
    expect(edit.locator(".removed, .added")).to_have_text(["-if admin:", "+if adminU+202E:U+000D"])
    expect(patched.locator(".removed, .added")).to_have_text(["-old", "+new"])
    expect(other.locator(".asked .short")).to_have_text(["a · number500", 'b · text"500"'])
    expect(other.locator(".as-text")).to_have_text(f"{MARKUP} ⚠️")
    assert (page.locator("main script, main img").count(), page.evaluate("window.ran")) == (0, None)

    upload.get_by_text("Change this verdict").click()
    expect(upload.locator(".remedy").first).to_contain_text("To get allow")
    assert_readable(page)
    other.locator(".facts a").click()
    expect(page.locator("details.call")).to_contain_text(MARKUP)
    assert (page.locator("main script, main img").count(), page.evaluate("window.ran")) == (0, None)


def test_a_card_has_the_rules_that_judged_it_whatever_the_policies_say_now(serve, page, provider, tmp_path):
    asks = "default: allow\napprovals: {wait: 0s}\nrules: [{id: pushes, effect: ask, commands: git push}]"
    denies = "default: allow\napprovals: {wait: 0s}\nrules: [{id: never, effect: deny, commands: git push}]"
    (own := tmp_path / "own.yaml").write_text(f"version: 1\n{asks}")
    keyed = serve(denies)
    headers = {"authorization": f"Bearer {keyed.new_key('ci', policy=str(own))}"}
    hold(keyed, provider, call("bash", command="git push"), headers=headers)
    own.write_text(f"version: 1\n{denies}")
    eventually(lambda: keyed.admin("/api/policy?key=ci").json()["rules"][0]["id"] == "never")

    open_console(page, keyed, "/approvals")
    expect(page.locator(".why")).to_have_text(f"Asked by pushes in {own}.")
    expect(page.locator(".matches .badge")).to_have_text(["pushes: ask"])
    page.get_by_role("link", name=str(own)).click()
    expect(page.locator(".source")).to_contain_text("id: pushes")

    verdict = {"result": {"verdict": "ask", "rules": ["outside"], "reason": "Ask first."}}
    with Provider() as sidecar:
        sidecar.always(Raw(json.dumps(verdict).encode()))
        judged_outside = serve(denies, sidecar=f"{sidecar.url}/v1/chat/completions")
        hold(judged_outside, provider, call("bash", command="git push"))
    open_console(page, judged_outside, "/approvals")
    expect(page.locator(".why")).to_have_text("Ask first. Asked by outside in the sidecar.")
    expect(page.locator(".matches")).to_contain_text("git push")
    expect(page.locator(".matches .badge")).to_have_count(0)


@pytest.mark.parametrize("wait", ["0.3s", "4m"], ids=["the wait passes", "the agent hangs up"])
def test_an_agent_that_has_gone_is_said_to_have_gone(serve, page, provider, wait):
    proxy = serve(ASK_ABOUT_REFUNDS + f"approvals: {{wait: {wait}}}")
    provider.replies(call("refund"))
    if wait == "4m":
        Conversation(proxy).leave_waiting()
    else:
        Conversation(proxy).send()
    eventually(lambda: [each["progress"]["stage"] for each in proxy.approvals(progress=True)] == ["unattended"])

    open_console(page, proxy, "/approvals")
    expect(page.locator(".progress")).to_contain_text("The agent is no longer waiting")
    press(page, "Approve")

    expect(page.locator(".progress")).to_contain_text(
        "Approved by admin. The agent is no longer waiting, so nothing has run"
    )
    expect(cards(page).locator(".heading .badge")).to_have_text("Approved, not run yet")


def test_calls_of_one_reply_say_that_they_go_together_and_what_came_of_each(serve, page, provider, meanwhile):
    proxy = serve(ASK_ABOUT_REFUNDS)
    provider.replies([call("refund", amount=1), call("get_order", id=7), call("refund", amount=2)])
    sent = meanwhile(Conversation(proxy).send)
    eventually(proxy.approvals)
    open_console(page, proxy, "/approvals")
    first, second = (page.get_by_role("region", name=f"refund: amount={amount}") for amount in (1, 2))
    expect(first.locator(".together li")).to_have_text(["allow get_order: id=7", "Waiting refund: amount=2"])

    press(first, "Approve")
    expect(first).to_contain_text("It is held until the other calls of its reply are approved too.")
    press(second, "Reject")
    sent.result(20)
    refresh(page)

    never = "Approved by admin. It was never delivered, because admin rejected another call of the same reply."
    expect(first.locator(".progress")).to_have_text(never)
    expect(page.locator(".decisions tbody tr")).to_contain_text(["Rejected by admin.", never])
    expect(page.locator(".decisions a")).to_have_text(["refund: amount=2", "refund: amount=1"])


def test_all_of_a_long_queue_can_be_decided_and_others_decisions_are_told(serve, page, provider):
    proxy = serve(NOT_WAITING)
    hold(proxy, provider, *(call("refund", order=number) for number in range(3)))
    provider.replies([call("refund", order=number) for number in range(3, 203)])
    Conversation(proxy).send()
    open_console(page, proxy, "/approvals")
    expect(page).to_have_title("(203) Approvals · checkrein")
    oldest = page.get_by_role("region", name="refund: order=0", exact=True)

    proxy.decide("reject", by="on-call", note="Too much.")
    refresh(page)
    expect(oldest.locator(".progress")).to_have_text("Rejected by on-call. Note: “Too much.”")
    expect(page.locator(".decisions")).to_contain_text("Rejected by on-call.")

    hold(proxy, provider, call("refund", order=203))
    refresh(page)
    expect(oldest).to_have_count(0)  # So the new one is below no decided card.
    press(cards(page).first, "Approve")
    expect(cards(page).first).to_contain_text("Approved by admin.")
    page.get_by_role("link", name="refund: order=203").click()
    press(page, "Reject")
    expect(page.locator(".progress")).to_have_text("Rejected by admin.")
    assert [each["args"]["order"] for each in proxy.approvals("rejected")] == [0, 203]


def test_a_sandboxs_connection_has_a_card_and_goes_through_once_approved(serve, page, tmp_path):
    skip_without_a_sandbox()
    machine = Machine(tmp_path)
    with Site() as site:
        rules = f"[{{effect: allow, hosts: 'localhost:{site.port}'}}, {{id: local, effect: ask, hosts: localhost}}]"
        proxy = machine.use(serve(f"default: allow\nrules: {rules}"))
        with machine.started(f"curl -s --noproxy '' http://localhost:{site.port}/") as process:
            open_console(page, proxy, "/approvals")
            eventually(proxy.approvals, within=60)
            refresh(page)
            expect(page.locator(".asked")).to_contain_text("localhost")
            expect(page.locator(".why")).to_contain_text("Asked by local")
            expect(cards(page).locator(".heading .badge")).to_have_text("Undecided")
            assert site.requests == []

            press(page, "Approve")

            assert process.communicate(timeout=20)[0] == "hello"
    expect(page.locator(".progress")).to_contain_text("Approved by admin.")


def test_a_teams_approver_follows_a_link_signs_in_and_decides_only_for_the_team(serve, page, provider):
    proxy = serve(NOT_WAITING, teams={"support": {}, "sales": {}})
    for team in ("support", "sales"):
        headers = {"authorization": f"Bearer {proxy.new_key(f'{team}-bot', team=team)}"}
        hold(proxy, provider, call("refund", team=team), headers=headers)
    ours, theirs = (each["id"] for each in proxy.approvals())

    page.goto(f"{proxy.admin_url}/#/approvals/{ours}")
    page.get_by_label("Token").fill("mistyped")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("approver")
    page.get_by_label("Token").fill(proxy.new_key("on-call", approver=True, team="support"))
    page.keyboard.press("Enter")
    press(page, "Allow similar too")

    expect(page.locator(".progress")).to_contain_text("Approved by on-call, with similar calls in its run.")
    expect(page.locator("header")).to_contain_text("on-call (approver, support)")
    expect(page.get_by_role("link", name="Keys")).to_have_count(0)
    for path, shown in (("/approvals", "Nothing is waiting"), ("/audit", "Approved refund"), ("/policy", "refunds")):
        go(page, path)
        expect(page.locator("main")).to_contain_text(shown)
        expect(page.locator("main")).not_to_contain_text("sales")
    go(page, f"/approvals/{theirs}")
    expect(page.get_by_role("alert")).to_contain_text("No approval is known")
    assert proxy.admin(f"/api/approvals/queue?team=support&follow={theirs}").json()["followed"] == []


def test_a_link_signs_in_once_and_a_copied_cookie_ends_with_signing_out(serve, page, browser, provider):
    proxy = serve(NOT_WAITING)
    hold(proxy, provider, call("refund"))
    link = ConsoleSigner(TOKEN).make_link(proxy.admin_url)
    page.goto(link)
    page.get_by_role("link", name="Approvals").click()

    with watched_page(browser) as copy:
        copy.goto(link)
        expect(copy.get_by_role("alert")).to_contain_text("used")
        copy.context.add_cookies(page.context.cookies())
        copy.evaluate("proof => localStorage.setItem('proof', proof)", page.evaluate("localStorage.proof"))
        copy.goto(f"{proxy.admin_url}/#/approvals")
        copy.reload()
        expect(cards(copy)).to_have_count(1)
        copy.route("**/queue*", lambda route: None)  # Or its next refresh would sign it out before it can try.
        press(page, "Sign out")
        expect(page.get_by_label("Token")).to_be_visible()
        with copy.expect_response("**/approve") as response:
            press(copy, "Approve")
        assert response.value.status == 401
    assert len(proxy.approvals()) == 1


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
