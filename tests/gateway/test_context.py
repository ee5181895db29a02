"""What is done to results and tool lists before the provider gets them."""

import itertools
import json
import re

import pytest

from tests.support.bodies import DIALECTS, Conversation, opening
from tests.support.provider import Raw, call, thinking
from tests.support.proxy import NO_DELETES

KEY = "ghp_" + "a1B2" * 9
ALLOW = "default: allow\n"


def test_secrets_are_masked_before_the_provider_and_stay_masked(guard, provider):
    agent, proxy = guard(ALLOW + "record: full\noutputs: {redact: true, secrets: ['ACME-\\d+']}")
    agent.tools["read_file"] = lambda path: f"é\n{KEY}\nand ACME-42 here"
    provider.replies([thinking("Read."), call("read_file", path=KEY)], [thinking("More."), call("get_order", id=1)])

    agent.run("Go.")

    assert provider.requests[1].results[0].count("secret masked") == 2
    assert not any(KEY in result or "ACME" in result for each in provider.requests for result in each.results)
    assert (provider.rejections, proxy.events("output.redacted")[0]["secrets"]) == ([], 2)
    assert agent.executed[0] == ("read_file", {"path": KEY})


def test_the_store_log_and_approvals_are_masked_without_being_asked(serve, provider, meanwhile):
    proxy = serve("default: ask\nrecord: full", environment={})
    provider.replies(call("bash", command=f"curl -u {KEY} a.test"), f"It is {KEY}.")
    done = meanwhile(Conversation(proxy, f"Use {KEY}.").work, lambda: KEY)

    approval = proxy.decide("approve")
    done.result(30)

    assert KEY in provider.requests[1].results
    assert KEY not in json.dumps([approval, proxy.events()]) + proxy.log
    assert json.dumps(proxy.events()).count("secret masked") >= 4


def test_a_token_count_and_a_history_from_elsewhere_are_masked_too(serve, provider):
    proxy = serve(ALLOW + "outputs: {redact: true}")
    provider.replies(Raw(b"{}"))
    proxy.post("/v1/messages/count_tokens", {"messages": [{"role": "user", "content": KEY}]})
    conversation = Conversation(proxy)
    asked = {"id": "call_0", "type": "function", "function": {"name": "get_order", "arguments": "{}"}}
    conversation.messages.append({"role": "assistant", "tool_calls": [asked]})
    conversation.answer(KEY).messages.append({"role": "assistant", "content": "Read."})
    conversation.say("Go on.").send()

    assert [(KEY.encode() in each.body, b"masked" in each.body) for each in provider.requests] == [(False, True)] * 2


def test_a_result_before_an_interruption_and_a_document_are_masked(serve, provider):
    proxy = serve(ALLOW + "outputs: {redact: true}")
    provider.replies(call("get_order"))
    conversation = Conversation(proxy)
    conversation.send()
    conversation.answer(KEY).messages.append({"role": "assistant", "content": "(interrupted)"})
    conversation.say("Go on.").send()
    result = {
        "type": "tool_result",
        "tool_use_id": "a",
        "content": [{"type": "document", "source": {"type": "text", "data": KEY}}],
    }
    proxy.post(*opening("messages", prompt=[result]))

    assert [(KEY.encode() in each.body, b"masked" in each.body) for each in provider.requests[1:]] == [
        (False, True)
    ] * 2


@pytest.mark.parametrize(
    ("result", "said"), [("", "returned nothing"), ('{"error": "no"}', "This call failed"), ("fine", None)]
)
def test_an_empty_or_failed_result_says_so(serve, provider, result, said):
    provider.replies(call("get_order"))

    Conversation(serve(ALLOW + "outputs: {say_empty: true, say_failed: true}")).work(lambda: result)

    assert said in provider.requests[1].results[0] if said else provider.requests[1].results == [result]


def test_a_fence_cannot_be_closed_by_what_is_in_it(serve, provider):
    provider.replies(call("browse", page=1), call("browse", page=2), call("get_order"), call("get_order", id=2))
    proxy = serve(ALLOW + "outputs: {fence: browse, fence_errors: true, max_chars: 600}")
    # The second page knows the first one's fence.
    pages = iter([lambda: "x" * 2000, lambda: provider.requests[1].results[0][-40:], lambda: "ok", lambda: "Error: a"])

    Conversation(proxy).work(lambda: next(pages)())

    first, second, plain, error = provider.requests[-1].results
    for fenced in (first, second, error):
        closing = re.search(r"<(untrusted-\w+)>", fenced)[1]
        assert (fenced.count(f"</{closing}>"), fenced.endswith(f"</{closing}>")) == (1, True)
    assert (len(first) <= 600, plain) == (True, "ok")


def test_the_model_is_told_once_that_its_budget_is_nearly_spent(serve, provider):
    provider.replies(*(call("get_order", id=id) for id in range(8)))

    Conversation(serve(ALLOW + "limits: {run: {turns: 10}, warn_at: 60%}")).work()

    assert ["60% of its budget of turns" in each for each in provider.requests[-1].results] == [
        at == 4 for at in range(8)
    ]


def test_denied_tools_are_hidden_and_a_thread_keeps_its_tool_list(guard, provider):
    agent, proxy = guard(
        NO_DELETES + "tool_lists: {hide_denied: true, describe_caps: true}\noutputs: {tools: {read_*: 900}}"
    )
    agent.run("Hello.")
    proxy.reload(ALLOW)
    agent.run("Again.")

    first, later = (json.dumps(each.json.get("toolConfig") or each.json.get("tools")) for each in provider.requests)
    assert ("delete_order" in first, "get_order" in first, first.count("cut to 900")) == (False, True, 1)
    assert later in (first, "null")


def test_only_what_is_always_denied_is_hidden(serve, provider):
    rules = "rules: [{effect: allow, commands: ls}, {effect: ask, tools: a, when: args.x}, {tools: b, simulate: ok}]"
    tools = [{"name": name, "input_schema": {}} for name in ("Bash", "a", "b", "other", "last")]
    tools[-1]["cache_control"] = {"type": "ephemeral"}

    serve(f"default: deny\ntool_lists: {{hide_denied: true}}\n{rules}").post(*opening("messages", tools=tools))

    assert [(each["name"], "cache_control" in each) for each in provider.requests[0].json["tools"]] == [
        ("Bash", False),
        ("a", False),
        ("b", True),
    ]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_more_than_twenty_tools_are_noted_and_left_alone(serve, provider, dialect):
    proxy = serve()
    for count in (20, 21):
        tools = [{"type": "function", "name": f"t{at}", "function": {"name": f"t{at}"}} for at in range(count)]
        path, body = opening(dialect, tools=[{"functionDeclarations": tools}] if dialect == "gemini" else tools)
        run = proxy.run(proxy.post(path, body))

        assert [each["count"] for each in proxy.events("tools.crowded", run)] == [21] * (count > 20)
        assert provider.requests[-1].json == body


def test_used_results_are_cleared_in_rare_steps(serve, provider):
    proxy = serve(ALLOW + "context: {clear_above: 4000, keep_turns: 2}")
    provider.weak_ids = True  # With strong ids this provider refuses any change to the prefix.
    provider.replies(*(call("get_order", id=id) for id in range(25)))
    numbers = iter(range(25))

    Conversation(proxy, "The task.").work(lambda: f"{next(numbers)} " + "row\n" * 500)

    histories = [each.json["messages"] for each in provider.requests]
    changes = sum(later[: len(earlier)] != earlier for earlier, later in itertools.pairwise(histories))
    assert (provider.rejections, changes) == ([], len(proxy.events("context.cleared")))
    assert 1 < changes < 7
    results = provider.requests[-1].results
    assert (histories[-1][0]["content"], len(results)) == ("The task.", 25)
    assert results[0].startswith("[checkrein] Cleared to save space: get_order returned 501 lines")
    assert [each[:2] for each in results[-2:]] == ["23", "24"]


def test_nothing_is_cleared_where_thinking_is_bound_to_the_prefix(serve, provider, make_agent):
    proxy = serve(ALLOW + "context: {clear_above: 1000, keep_turns: 1}")
    agent = make_agent("messages", proxy.url)
    agent.tools["get_order"] = lambda id: f"{id} " * 2000
    provider.replies(*([thinking("Next."), call("get_order", id=id)] for id in range(6)))

    assert (agent.run("Go."), provider.rejections, proxy.events("context.cleared")) == ("Done.", [], [])
