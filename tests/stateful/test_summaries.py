"""Summaries over a WebSocket, for background turns, and in histories that the provider keeps."""

import pytest

from tests.summaries.script import ALLOW, CONTEXT, Script, long_result, lookups


@pytest.mark.parametrize("name", ["socket", "polling"])
def test_a_whole_history_is_summarised_by_a_plain_request(serve, provider, make_agent, name):
    agent = make_agent(name, serve(ALLOW + CONTEXT).url)
    agent.tools["get_order"] = long_result
    agent._remember = lambda response: agent.history.extend(response.output)
    script = Script(provider, *lookups(7))

    assert (agent.run("Go."), script.changes, provider.rejections) == ("Done.", 1, [])
    (asked,) = script.asked
    assert ("background" in asked.json, "upgrade" in asked.headers, asked.json["store"]) == (False, False, False)
    assert [each in script.sent[-1].body for each in (b"summary 1.", b"order-0-")] == [True, False]


@pytest.mark.parametrize("name", ["socket", "conversation", "interactions-polling"])
def test_a_history_that_the_provider_keeps_goes_on_and_the_run_says_why(serve, provider, make_agent, name):
    proxy = serve(ALLOW + CONTEXT)
    agent = make_agent(name, proxy.url)
    agent.tools["get_order"] = long_result
    provider.usage = (5000, 20)
    script = Script(provider, *lookups(7))

    assert (agent.run("Go."), script.asked, provider.rejections) == ("Done.", [], [])
    assert [each["reason"] for each in proxy.events("summary.skipped")] == ["the provider keeps the history"]
