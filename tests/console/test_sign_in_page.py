"""Signing in by a link, and behind a single-sign-on proxy."""

from playwright.sync_api import expect

from checkrein.admin.signing import ConsoleSigner
from tests.support.browser import assert_readable
from tests.support.proxy import TOKEN


def test_a_used_link_keeps_its_user_in_and_tells_anyone_else_why_it_fails(serve, page):
    link = ConsoleSigner(TOKEN).make_link(serve().admin_url)
    for _ in range(2):
        page.goto("about:blank")
        page.goto(link)
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()

    page.context.clear_cookies()
    page.goto("about:blank")
    page.goto(link)

    expect(page.get_by_role("alert")).to_contain_text("This link has been used")


def test_single_sign_on_leads_to_the_page_that_was_asked_for(serve, page):
    proxy = serve(sso_header="X-Forwarded-Email", sso_proxy=["127.0.0.1"])
    page.set_extra_http_headers({"x-forwarded-email": "dana@example.com"})
    page.goto(proxy.admin_url + "/#/runs")
    expect(page.get_by_text("no approver has that name")).to_be_visible()

    proxy.new_key("dana@example.com", approver=True)
    page.reload()
    button = page.get_by_role("button", name="Continue as dana@example.com")
    expect(button).to_be_visible()
    assert_readable(page)
    button.click()

    expect(page.get_by_text("No runs yet")).to_be_visible()
    expect(page.get_by_role("banner")).to_contain_text("dana@example.com")
