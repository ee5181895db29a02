"""What happens to a request before the model is called."""

import pytest

from tests.support.bodies import CHAT, DIALECTS, Conversation, opening
from tests.support.provider import call

RULES = """
default: allow
requests:
  - {id: no-opus, effect: deny, models: "*opus*", reason: Too dear.}
  - {id: no-cards, effect: deny, when: 'message.matches("[0-9]{16}")'}
  - {id: no-hosted, effect: deny, hosted_tools: "*"}
  - {id: trial, effect: deny, models: "*", mode: report}
  - {id: cool, temperature: {min: 0.1, max: 0.5}}
limits: {turn: {output_tokens: 2000}}
"""


@pytest.mark.parametrize(
    ("dialect", "more", "rule"),
    [
        ("messages", {"model": "claude-opus-4"}, "no-opus"),
        ("chat", {"model": "anthropic/claude-opus-4"}, "no-opus"),
        *((dialect, {"prompt": "Pay with 4111111111111111"}, "no-cards") for dialect in DIALECTS),
        ("chat", {"prompt": "A NUL \0 hides 4111111111111111"}, "no-cards"),
        ("chat", {"web_search_options": {}}, "no-hosted"),
        ("responses", {"tools": [{"type": "web_search"}]}, "no-hosted"),
        ("responses", {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, "no-hosted"),
        ("messages", {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]}, "no-hosted"),
        ("messages", {"mcp_servers": [{"type": "url"}]}, "no-hosted"),
        ("gemini", {"tools": [{"googleSearch": {}}]}, "no-hosted"),
    ],
)
def test_a_request_is_refused_before_the_provider_sees_it(dialect, more, rule, serve, provider):
    proxy = serve(RULES)

    response = proxy.post(*opening(dialect, **more))

    assert (response.status_code, provider.requests) == (403 if dialect == "messages" else 400, [])
    assert rule in response.json()["error"]["message"]
    assert (proxy.outcomes(), proxy.events("run.stopped")[0]["rules"]) == ([("failed", "denied")], [rule])


@pytest.mark.parametrize(
    ("dialect", "tool"),
    [
        ("chat", {"type": "function", "function": {"name": "web_search"}}),
        ("responses", {"type": "local_shell"}),
        ("messages", {"type": "bash_20250124", "name": "bash"}),
        ("gemini", {"function_declarations": [{"name": "a"}], "google_search": None}),
    ],
)
def test_a_tool_that_the_agent_runs_is_not_hosted(dialect, tool, serve):
    proxy = serve(RULES)

    assert proxy.post(*opening(dialect, tools=[tool])).status_code == 200
    assert [(event["rules"], event["enforced"]) for event in proxy.events("request.refused")] == [(["trial"], False)]


def test_only_the_newest_message_is_tested(serve):
    conversation = Conversation(serve(RULES), "Pay with 4111111111111111")

    assert [conversation.send().status_code, conversation.say("Never mind.").send().status_code] == [400, 200]


@pytest.mark.parametrize(
    ("dialect", "asked", "sent"),
    [
        ("chat", {"temperature": 1.5, "max_tokens": 9000}, {"temperature": 0.5, "max_tokens": 2000}),
        ("chat", {"temperature": 0}, {"temperature": 0.1, "max_completion_tokens": 2000}),
        ("chat", {"model": "llama3"}, {"max_tokens": 2000}),
        ("responses", {"temperature": 0.3}, {"max_output_tokens": 2000}),
        ("messages", {"temperature": 1}, {"temperature": 0.5}),
        (
            "messages",
            {"temperature": 1, "max_tokens": 9000, "thinking": {"type": "enabled", "budget_tokens": 8000}},
            {"max_tokens": 2000, "thinking": {"type": "enabled", "budget_tokens": 1024}},
        ),
        (
            "gemini",
            {"generationConfig": {"temperature": 2, "max_output_tokens": 9000}},
            {"generationConfig": {"temperature": 0.5, "maxOutputTokens": 2000}},
        ),
    ],
)
def test_temperature_and_output_are_bounded(dialect, asked, sent, serve, provider):
    path, body = opening(dialect, **asked)

    serve(RULES).post(path, body)

    assert provider.requests[0].json == body | sent


def test_a_refusal_in_mid_run_does_not_renew_the_budget(serve, provider):
    provider.always(call("get_order", id=7))
    conversation = Conversation(proxy := serve(RULES.replace("limits: {", "limits: {run: {turns: 2}, ")))
    conversation.send()
    conversation.answer()

    refused = proxy.post(CHAT, {"model": "opus", "messages": conversation.messages})

    assert ("no-opus" in refused.text, "budget of turns" in conversation.work().text) == (True, True)
    assert proxy.run()["turns"] == 2


@pytest.mark.parametrize("name", ["responses", "responses-chained", "messages-runner"])
def test_a_message_that_passed_is_not_missed_when_the_history_is_on_the_server(name, serve, provider, make_agent):
    provider.replies(call("get_order", id=7))
    proxy = serve("default: allow\nrequests: {effect: deny, unless: message.startsWith('TICKET')}")

    assert make_agent(name, proxy.url).run("TICKET-1 Where is it?") == "Done."
