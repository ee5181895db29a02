"""What holds on every page: nothing moves or is lost in a refresh, and trouble is told plainly."""

from playwright.sync_api import expect

from tests.support.bodies import Conversation
from tests.support.browser import go, open_console, refresh
from tests.support.provider import call
from tests.support.proxy import TOKEN, eventually


def start_runs(proxy, numbers):
    for number in numbers:
        Conversation(proxy, f"Task {number}", prefix=f"/run/job-{number}").send()


def test_the_token_signs_in_by_keyboard_and_signing_out_ends_it(serve, page):
    page.goto(serve().admin_url + "/#/runs")
    for token, shown in (("wrong", page.get_by_role("alert")), (TOKEN, page.get_by_text("No runs yet"))):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(shown).to_be_visible()

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_position_selection_focus_and_typed_text_survive_a_refresh_a_new_theme_and_going_back(serve, page):
    proxy = serve()
    start_runs(proxy, range(30))
    open_console(page, proxy, "/runs")
    page.get_by_label("Rule").fill("half-typ")
    row = page.get_by_role("link", name="job-5", exact=True)
    row.focus()
    row.evaluate("link => getSelection().selectAllChildren(link)")
    place = row.bounding_box()["y"]

    start_runs(proxy, range(30, 34))
    refresh(page)
    expect(page.locator("tbody tr")).to_have_count(34)
    page.get_by_role("button", name="Dark").dispatch_event("click")

    expect(row).to_be_focused()
    expect(page.get_by_label("Rule")).to_have_value("half-typ")
    assert page.evaluate("getSelection().toString()") == "job-5"
    assert abs(row.bounding_box()["y"] - place) <= 1

    row.click()
    expect(page.get_by_role("heading", name="job-5")).to_be_visible()
    page.go_back()
    expect(row).to_be_in_viewport()
    assert abs(row.bounding_box()["y"] - place) <= 1


def test_a_bad_address_and_a_gateways_error_page_are_told_plainly(serve, page):
    open_console(page, serve())
    for path, told in (
        ("/runs/%", "There is no such page"),
        ("/nowhere", "There is no such page"),
        ("/runs/gone", "gone"),
        ("/?period=1y", "period"),
    ):
        go(page, path)
        expect(page.locator("main")).to_contain_text(told)

    go(page, "/runs")
    page.route("**/api/**", lambda route: route.fulfill(status=502, content_type="text/html", body="<h1>Bad</h1>"))
    refresh(page)
    expect(page.get_by_role("alert")).to_contain_text("answered in its place, with status 502")
    expect(page.get_by_text("No runs yet")).to_be_visible()

    page.unroute("**/api/**")
    refresh(page)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_button_is_pending_then_has_its_error_beside_it_and_can_be_pressed_again(serve, page, provider):
    proxy = serve()
    provider.replies(call("get_order"))
    page.clock.install()
    page.on("dialog", lambda dialog: dialog.accept())
    open_console(page, proxy, f"/runs/{proxy.run(Conversation(proxy).send())['id']}")
    button = page.get_by_role("button", name="Cancel run")

    page.route("**/cancel", lambda route: None)
    button.click()
    expect(button).to_have_attribute("aria-busy", "true")
    page.clock.fast_forward(10_000)
    expect(page.locator(".heading .problem")).to_have_text("The proxy did not answer within 10 seconds.")

    page.route("**/story*", lambda route: None)
    with page.expect_request("**/story*"):
        refresh(page)
    page.clock.fast_forward(10_000)
    expect(page.locator(".trouble")).to_contain_text("did not answer within 10 seconds. This page will catch up")
    page.route("**/story*", lambda route: route.continue_())

    page.route("**/cancel", lambda route: route.abort())
    button.click()
    expect(page.locator(".heading .problem")).to_have_text("The proxy cannot be reached.")

    page.route("**/cancel", lambda route: route.continue_())
    button.click()
    eventually(lambda: page.evaluate("1") and proxy.outcomes() == [("cancelled", "cancelled")])
    expect(button).to_have_count(0)


def test_an_approver_sees_their_name_and_no_button_that_would_refuse(serve, page, provider):
    proxy = serve()
    provider.replies(call("get_order"))
    run = proxy.run(Conversation(proxy).send())

    open_console(page, proxy, f"/runs/{run['id']}", token=proxy.new_key("on-call", approver=True))

    expect(page.locator("header")).to_contain_text("on-call (approver)")
    expect(page.get_by_text("get_order").first).to_be_visible()
    expect(page.get_by_role("button", name="Cancel run")).to_have_count(0)
