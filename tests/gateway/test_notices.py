"""A policy's own words, in place of the notices that name its rules."""

import pytest

from checkrein.core.errors import SetupError
from tests.support.bodies import ALL_DIALECTS, Conversation, opening
from tests.support.provider import call, thinking
from tests.support.proxy import ASK_ABOUT_REFUNDS, NO_DELETES
from tests.text_calls.agents import ReActAgent, action, answer
from tests.text_calls.models import ChatModel

SORRY = "Sorry, I can't do that."
DENIED = f'notices: {{denied: "{SORRY}"}}\n'


def test_the_user_reads_the_policys_words_and_the_conversation_goes_on(guard, provider):
    provider.replies([thinking("A deletion."), "One moment.", call("delete_order", id=7)], "Anything else?")
    agent, proxy = guard(NO_DELETES + DENIED)

    told = agent.run("Cancel my order.")

    assert told.endswith(SORRY)
    assert "checkrein" not in told
    assert "no-deletes" not in told
    assert (agent.run("Oh well."), agent.executed, provider.rejections) == ("Anything else?", [], [])
    assert len({run["session"] for run in proxy.runs()}) == 1
    assert proxy.events("call.decided", proxy.runs()[0])[0]["rules"] == ["no-deletes"]


def test_an_earlier_wording_is_still_known_in_a_history(serve, provider):
    proxy = serve(NO_DELETES + DENIED)
    provider.replies([thinking("A deletion."), call("delete_order", id=7)], "Anything else?")
    body = {"model": "gpt-4o", "store": False, "input": [{"role": "user", "content": "Cancel it."}]}
    reasoning, notice = proxy.post("/v1/responses", body).json()["output"]
    proxy.reload(NO_DELETES + "notices: {denied: No can do.}")

    body["input"] += [
        reasoning,
        {"role": "assistant", "content": notice["content"]},
        {"role": "user", "content": "Oh."},
    ]

    assert proxy.post("/v1/responses", body).is_success
    assert [each.get("role") for each in provider.requests[-1].json["input"]] == ["user", "assistant", "user"]


def test_a_text_agent_ends_with_them(serve, provider):
    proxy = serve(NO_DELETES + DENIED)
    provider.replies(action("delete_order", id=7), answer("Unused."))
    agent = ReActAgent(ChatModel(proxy.url, streams=True))

    assert (agent.run("Cancel it."), agent.ran) == (SORRY, [])


def test_each_kind_of_error_has_them_in_each_dialect(serve, provider):
    proxy = serve("""
default: allow
on_deny: error
approvals: {wait: 0}
limits: {run: {per_tool: {poll: 0}}}
rules: [{id: secret-a, effect: deny, tools: wipe}, {id: secret-b, effect: ask, tools: refund}]
requests: [{id: secret-c, effect: deny, when: 'message.contains("rival")'}]
notices: {denied: No can do., unapproved: Later., refused: Not that., stopped: Enough.}
""")
    cases = {"wipe": "No can do.", "refund": "Later.", "poll": "Enough.", "rival": "Not that."}
    provider.aws_account = None
    for dialect in ALL_DIALECTS:
        for tool, expected in cases.items():
            provider.always(call(tool))

            response = proxy.post(*opening(dialect, prompt=f"{tool} in {dialect}"))

            error = response.json().get("error") or response.json()
            assert (error if dialect == "ollama" else error["message"]) == expected, dialect
            assert "secret-" not in response.text


def test_no_other_line_names_a_rule(serve, provider, clock):
    proxy = serve(f"{ASK_ABOUT_REFUNDS}{DENIED}approvals: {{in_chat: true}}")
    provider.always(call("refund", amount=500))
    conversation = Conversation(proxy)

    question = conversation.send().text
    assert "500" in question
    assert "refunds" not in question
    assert "Money leaves" not in question
    assert "tool_calls" in conversation.say("yes").send().text

    proxy.reload(f"{ASK_ABOUT_REFUNDS}{DENIED}approvals: {{notice: true, wait: 10ms}}")
    waited = proxy.post_and_watch(
        *opening("chat", stream=True, prompt="Refund me."), "Waiting", lambda: clock.advance(1)
    )
    assert SORRY in waited
    assert "refunds" not in waited


@pytest.mark.parametrize("written", ['""', "null", "[a]", '"a\\0"', "x" * 1001], ids=range(5))
def test_a_notice_that_is_no_text_is_refused_with_its_line(serve, written):
    with pytest.raises(SetupError, match=r"policy\.yaml:3: "):
        serve(f"default: allow\nnotices: {{denied: {written}}}")
