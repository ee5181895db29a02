"""The Policy page in a real Chromium."""

from playwright.sync_api import expect

from tests.support.bodies import Conversation
from tests.support.browser import assert_readable, go, open_console, refresh
from tests.support.provider import call
from tests.support.proxy import eventually

LISTED = """
default: allow
rules:
  - {id: many, effect: deny, tools: [a, b, c, d, e, f, g, the_last]}
requests:
  - {id: no-old-models, effect: deny, models: gpt-3*}
checks:
  - {id: planted, of: result, url: "http://classifier.invalid/check?key=hidden", label: untrusted}
"""


def judge(page, tool, typed):
    page.get_by_label("Tool").fill(tool)
    page.get_by_label("A shell command").fill(typed)
    page.get_by_role("button", name="Judge").click()
    return page.locator(".trial + [role=status]")


def test_the_box_refuses_a_mistyped_call_and_its_edit_changes_the_verdict(serve, page):
    proxy = serve("include: pack:coding-agent")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    open_console(page, proxy, "/policy")
    for tool, typed, told in (
        ("bash", '{command: "git push"}', "Not valid JSON"),
        ("Read", "~/.ssh/id_rsa", "takes no command"),
        ("git push", "", "is not the name of a tool"),
    ):
        expect(judge(page, tool, typed)).to_contain_text(told)
        expect(page.locator(".verdict")).to_have_count(0)

    expect(judge(page, "bash", "npm publish")).to_contain_text("ask by publishing")
    expect(page.locator(".judged")).to_have_text('bash {"command": "npm publish"}')
    page.get_by_text("Change this verdict").click()
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert_readable(page)
    page.get_by_label("A shell command").fill("half-typ")
    page.get_by_role("link", name="7d").click()

    proxy.reload("include: pack:coding-agent\n" + page.evaluate("navigator.clipboard.readText()"))
    refresh(page)
    expect(page.locator(".verdict")).to_contain_text("allow by default")
    expect(page.get_by_role("link", name=proxy.revision)).to_be_visible()
    expect(page.get_by_label("A shell command")).to_have_value("half-typ")


def test_the_box_takes_earlier_calls_labels_and_a_key_and_names_the_baseline(serve, page, tmp_path):
    company = tmp_path / "company.yaml"
    company.write_text("version: 1\ndefault: allow\nrules: [{id: no-wires, effect: deny, tools: send_wire}]")
    proxy = serve(baseline=str(company), teams={"support": {"policy": "pack:support-agent"}})
    proxy.new_key("helpdesk", team="support")
    open_console(page, proxy, "/policy")
    expect(judge(page, "refund", '{"amount": 20}')).to_contain_text("allow by default")

    page.get_by_label("For the key").select_option("helpdesk")
    expect(page.locator(".verdict")).to_contain_text("deny by look-before-undoing in pack:support-agent")
    expect(page.locator(".caveats")).to_contain_text('an earlier call to get_*. Give it under "Earlier calls".')
    assert page.url.endswith("#/policy?key=helpdesk")

    page.get_by_text("In a session where").click()
    page.get_by_label("Earlier calls").fill('get_order {"id": 7}')
    page.get_by_label("Labels").fill("untrusted")
    expect(judge(page, "refund", '{"amount": 20}')).to_contain_text("allow by changes")
    expect(judge(page, "send_email", "")).to_contain_text("ask by sending-after-the-web")

    expect(judge(page, "send_wire", "")).to_contain_text(f"deny by no-wires in the baseline {company}")
    page.get_by_text("Change this verdict").click()
    expect(page.locator(".remedies")).to_contain_text("no override reaches a baseline")
    expect(page.locator(".card", has=page.get_by_role("heading", name="Baseline"))).to_contain_text("send_wire")
    expect(page.get_by_text("After a denial")).to_have_count(1)  # The baseline's default does not hold.


def test_every_kind_of_rule_is_listed_and_a_broken_file_is_shown_until_it_is_mended(serve, page, tmp_path):
    (own := tmp_path / "own.yaml").write_text("version: 1\ndefault: allow")
    proxy = serve(LISTED)
    proxy.new_key("ci", policy=str(own))
    own.write_text("version: 1\ndefault: alow")  # Before the proxy has ever needed it.
    open_console(page, proxy, "/policy")
    for listed in ("no-old-models", "gpt-3*", "planted"):
        expect(page.locator("main")).to_contain_text(listed)
    assert "hidden" not in page.locator("main").inner_text()
    page.get_by_text("and 2 more").click()
    expect(page.get_by_text("the_last")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("It is for key ci. Their requests are refused until it does.")

    own.write_text("version: 1\ndefault: allow")
    proxy.write_policy("default: alow")
    eventually(lambda: proxy.admin("/api/policy").json()["error"])
    refresh(page)
    expect(page.get_by_role("alert")).to_have_count(1)
    expect(page.get_by_text(f"Revision {proxy.revision} stays in force.")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text('Did you mean "allow"?')
    assert_readable(page)

    proxy.reload("default: allow")
    refresh(page)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_runs_denied_call_offers_the_override_that_would_allow_it(serve, page, provider):
    proxy = serve("include: pack:starter")
    provider.replies(call("bash", command="reboot"), "I could not.")
    open_console(page, proxy, f"/runs/{proxy.run(Conversation(proxy).send())['id']}")

    page.locator("details.call summary").click()
    page.get_by_text("Change this verdict").click()

    expect(page.locator(".remedy pre").first).to_have_text("overrides: - rule: no-shutdown except: commands: [reboot]")
    go(page, "/policy?period=7d")
    page.locator("tr", has_text="no-shutdown").get_by_role("link", name="1").click()
    expect(page.locator("tbody tr")).to_contain_text(["reboot"])
    assert page.url.endswith("#/runs?rule=no-shutdown&period=7d")
