"""The Keys and Audit pages in a real Chromium."""

from playwright.sync_api import expect

from tests.support.bodies import Conversation
from tests.support.browser import MARKUP, assert_readable, go, open_console
from tests.support.proxy import eventually


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def status_with(proxy, secret):
    return Conversation(proxy, headers={"authorization": f"Bearer {secret}"}).send().status_code


def test_a_key_is_made_changed_rotated_and_revoked_and_its_secret_is_shown_once(serve, page):
    proxy = serve(teams={"support": {"usd": 500}})
    page.on("dialog", lambda dialog: dialog.accept())
    open_console(page, proxy, "/keys")
    expect(page.get_by_text("No keys yet")).to_be_visible()
    press(page, "New key")
    page.get_by_label("Name").fill("helpdesk")
    page.get_by_label("Team").select_option("support")
    page.get_by_label("Most turns").fill("lots")
    press(page, "Create")
    expect(page.get_by_role("alert")).to_contain_text("turns")
    page.get_by_label("Most turns").fill("1,000")
    press(page, "Create")
    first = page.locator(".secret pre").inner_text()
    assert status_with(proxy, first) == 200
    expect(page.locator("tr", has_text="Active")).to_contain_text("1 of 1,000 turns this month")
    assert_readable(page)

    page.get_by_role("link", name="helpdesk").click()
    page.get_by_label("Most turns").fill("")
    page.get_by_label("Most dollars").fill("25")
    proxy.admin("/api/keys/helpdesk", "PATCH", tokens=9000)
    expect(page.get_by_label("Most tokens")).to_have_value("9000")
    press(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert proxy.admin("/api/keys").json()["items"][0]["budget"] == {"usd": 25, "tokens": 9000}

    page.get_by_label("The old secret goes on").fill("0s")
    press(page, "Rotate")
    second = page.locator(".secret pre").inner_text()
    assert (status_with(proxy, first), status_with(proxy, second)) == (401, 200)
    assert_readable(page)
    press(page, "Revoke")
    expect(page.locator(".heading .badge")).to_have_text("Revoked")
    assert status_with(proxy, second) == 401

    page.go_back()
    expect(page.get_by_role("heading", name="Keys")).to_be_visible()
    assert first not in page.content()
    go(page, "/audit?target=helpdesk")
    expect(page.locator("tbody td:nth-child(3)")).to_have_text(
        [
            "Revoked a key",
            "Gave a key a new secret. The old one ended at once",
            "Changed a key: dollars from none to 25, turns from 1,000 to none",
            "Changed a key: tokens from none to 9,000",
            "Created an agent's key with 1,000 turns a month",
        ]
    )


def test_the_trail_is_filtered_in_its_address_and_leads_to_a_revisions_files(serve, page):
    proxy = serve(f"default: allow # {MARKUP}")
    proxy.admin("/api/pause", "POST", by=MARKUP)
    proxy.reload("default: deny")
    eventually(lambda: len(proxy.admin("/api/audit?action=policy").json()["items"]) == 2)
    open_console(page, proxy, "/audit")
    expect(page.locator("tr", has_text="Paused all agents")).to_contain_text(f"admin as “{MARKUP}”")
    assert_readable(page)

    page.get_by_label("About").select_option("policy")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.reload()
    page.locator("tbody tr").nth(1).get_by_role("link", name="policy.yaml").click()
    expect(page.locator(".source")).to_contain_text(f"default: allow # {MARKUP}")
    assert_readable(page)

    go(page, "/audit?since=yesterday")
    expect(page.get_by_role("alert")).to_contain_text('"yesterday" is not a time')
    go(page, "/audit?by=nobody")
    expect(page.get_by_text("No entry matches")).to_be_visible()
