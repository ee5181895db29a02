"""What the console shows of a real agent's run."""

import pytest
from playwright.sync_api import expect

from tests.agents.model import SUB_TASK, USAGE
from tests.support.browser import assert_readable, chromium, open_console, watched_page

pytestmark = pytest.mark.agents

INPUT_PRICE, OUTPUT_PRICE = 30, 150  # Dollars for a million tokens.


@pytest.mark.parametrize("client", ["claude-code"], indirect=True)
def test_the_cost_of_a_run_with_sub_agents_is_what_the_provider_counted(client, model, guard):
    proxy = guard(f"default: allow\nrecord: full\nprices: {{'*': {{input: {INPUT_PRICE}, output: {OUTPUT_PRICE}}}}}")
    model.replies(*client.delegate(SUB_TASK), *client.delegate(SUB_TASK + " Again."), "All done.")
    model.replies_to_sub_agent(client.shell("touch a"), "Seven.", client.shell("touch b"), client.shell("ls"), "Eight.")

    assert (client.run("Have two helpers do it.").code, client.files()) == (0, ["a", "b"])

    requests, each = len(model.requests + model.side_requests), (USAGE[0] * INPUT_PRICE + USAGE[1] * OUTPUT_PRICE) / 1e6
    with chromium() as browser, watched_page(browser) as page:
        open_console(page, proxy, f"/runs/{proxy.run()['id']}")
        expect(page.locator(".summary")).to_contain_text(f"{requests} turns and 5 calls")
        expect(page.locator(".summary")).to_contain_text(f"for ${requests * each:.4f}, with 2 sub-agents.")
        expect(page.locator(".gauge", has_text="Tokens")).to_contain_text(f"{requests * sum(USAGE):,}")
        expect(page.locator(".sub-agent > summary > .end")).to_have_text([f"${turns * each:.4f}" for turns in (2, 3)])
        expect(page.locator(".about")).to_have_text("Have two helpers do it.")
        assert_readable(page)
