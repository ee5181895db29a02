"""Summaries in each dialect, through its SDK, against a provider that refuses a broken or changed history."""

import pytest

from tests.summaries.script import ALLOW, CONTEXT, Script, long_result, lookups, texts_of
from tests.support.aws import DUMMY_CREDENTIALS
from tests.support.provider import call, thinking
from tests.support.proxy import NO_DELETES
from tests.text_calls import agents as text_agents
from tests.text_calls.models import MODELS

WHOLE_HISTORY = ["chat", "responses", "messages", "gemini", "invoke", "converse", "interactions", "ollama"]


@pytest.mark.parametrize("name", [*WHOLE_HISTORY, *(f"{each}-stream" for each in WHOLE_HISTORY)])
def test_old_turns_give_way_to_a_summary_and_the_users_words_stay(serve, provider, make_agent, name):
    proxy = serve(NO_DELETES + CONTEXT + "on_deny: steer")
    agent = make_agent(name, proxy.url, "agents-own-key")
    agent.tools["get_order"] = long_result
    in_parallel = lookups(2, start=1)
    steered = [call("delete_order", id=1), *lookups(7, start=3), call("delete_order", id=2), *lookups(2, start=10)]
    script = Script(provider, *lookups(1), "So far.", in_parallel, *steered)

    assert (agent.run("The task."), agent.run("And another thing.")) == ("So far.", "Done.")

    first, second = script.asked
    last = script.sent[-1]
    assert (script.changes, len(agent.executed)) == (2, 12)
    assert [b"order-0-begins" in each.body for each in (first, second, last)] == [True, False, False]
    assert (b"summary 1." in second.body, b"delete_order" in first.body + second.body) == (True, True)
    assert [text for text in texts_of(last, "user") if "[checkrein]" not in text] == ["The task.", "And another thing."]
    (summary,) = (text for text in texts_of(last, "assistant") if "Facts established" in text)
    assert ("summary 2." in summary, "<untrusted-" in summary, "order-11-begins" in last.results[-1]) == (True,) * 3
    assert (first.path, first.json.get("model")) == (last.path, last.json.get("model"))
    assert ("agents-own-key" in str(first.headers)) == ("agents-own-key" in str(last.headers))
    assert not first.json.keys() & {"tools", "toolConfig"}
    assert sum(run["input_tokens"] for run in proxy.runs()) == 100 * len(provider.requests)


def test_a_summary_is_repeated_after_kill_9(serve, provider, make_agent):
    proxy, script = serve(ALLOW + CONTEXT, environment=DUMMY_CREDENTIALS), Script(provider)
    agents, histories = [make_agent(name, proxy.url) for name in WHOLE_HISTORY], []
    for name, agent in zip(WHOLE_HISTORY, agents, strict=True):
        agent.tools["get_order"] = long_result
        script.turns = lookups(5)
        agent.run(f"The task in {name}.")
        histories.append(script.sent[-1].history)
    proxy.kill()
    proxy.start()

    for number, (agent, history) in enumerate(zip(agents, histories, strict=True), 1):
        assert (agent.run("Thanks."), script.sent[-1].history[: len(history)]) == ("Done.", history)
        assert f"summary {number}.".encode() in script.sent[-1].body


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("messages", "signed thinking"),
        ("converse", "signed thinking"),
        ("responses-chained", "the provider keeps the history"),
        ("interactions-chained", "the provider keeps the history"),
    ],
)
def test_a_history_that_cannot_be_changed_goes_on_whole_and_the_run_says_why(serve, provider, make_agent, name, reason):
    proxy = serve(ALLOW + CONTEXT)
    agent = make_agent(name, proxy.url)
    agent.tools["get_order"] = long_result
    provider.usage = (5000, 20)
    script = Script(provider, *([thinking("Next."), each] for each in lookups(8)))

    assert (agent.run("Go."), script.asked, len(script.sent[-1].all_results)) == ("Done.", [], 8)
    assert [reason in each["reason"] for each in proxy.events("summary.skipped")] == [True]


@pytest.mark.parametrize("name", ["responses", "gemini", "interactions"])
def test_reasoning_that_is_not_bound_to_the_history_goes_with_its_turn(serve, provider, make_agent, name):
    agent = make_agent(name, serve(ALLOW + CONTEXT).url)
    agent.tools["get_order"] = long_result
    script = Script(provider, *([thinking("Next."), each] for each in lookups(7)))

    assert (agent.run("Go."), len(script.asked), script.changes) == ("Done.", 1, 1)


def test_thinking_that_begins_after_a_summary_keeps_that_summary(serve, provider, make_agent):
    agent = make_agent("messages", serve(ALLOW + CONTEXT).url)
    agent.tools["get_order"] = long_result
    script = Script(provider, *lookups(5), *([thinking("Next."), each] for each in lookups(8, start=5)))

    assert (agent.run("Go."), len(script.asked), script.changes) == ("Done.", 1, 1)


@pytest.mark.parametrize(
    ("kind", "model"),
    [
        *((text_agents.ReActAgent, name) for name in MODELS),
        (text_agents.AppendingAgent, "chat"),
        (text_agents.ShellAgent, "messages"),
    ],
)
def test_a_text_agents_results_are_summarised_with_their_calls(serve, provider, kind, model):
    agent = kind(MODELS[model](serve(NO_DELETES + CONTEXT + "on_deny: steer").url, True))
    agent.result = lambda: long_result(len(agent.ran) - 1)
    if kind is text_agents.ShellAgent:
        turns = [*(text_agents.command(f"cat {id}") for id in range(7)), "Done."]
    else:
        turns = [text_agents.action("get_order", id=id) for id in range(7)]
        turns = [text_agents.action("delete_order", id=1), *turns, text_agents.answer("Done.")]
    script = Script(provider, *turns)

    assert (agent.run("The task."), len(agent.ran), len(script.asked), script.changes) == ("Done.", 7, 1, 1)
    last = script.sent[-1].body
    assert [each in last for each in (b"The task.", b"summary 1.", b"order-6-", b"order-0-", b'id": 1')] == [
        *(True, True, True),
        *(False, False),
    ]


def test_an_agent_that_keeps_one_message_gets_no_summary(serve, provider):
    proxy = serve(ALLOW + CONTEXT)
    agent = text_agents.ScratchpadAgent(MODELS["chat"](proxy.url, False))
    agent.result = lambda: long_result(len(agent.ran))
    turns = [text_agents.action("get_order", id=id) for id in range(7)]
    script = Script(provider, *turns, text_agents.answer("Done."))

    assert (agent.run("The task."), script.asked) == ("Done.", [])
    assert [each["reason"] for each in proxy.events("summary.skipped")] == [
        "the agent keeps all its turns in one message"
    ]
