"""Agents of many styles, and chats that look like them, through one proxy each."""

import pytest

from tests.support.provider import text
from tests.support.proxy import ALLOW_ALL, DENY_ALL
from tests.text_calls.models import ChatModel
from tests.text_calls.samples import AGENTS, CHATS

SECRET = "ghp_" + "a1B2" * 9
RESULT = f"token {SECRET}\n" + "".join(f"line {number}\n" for number in range(300))
UNREAD = {"self ask"}  # It names no tool.
READ = {name: each for name, each in AGENTS.items() if name not in UNREAD}


def ask(proxy, provider, sample, reply, history=None):
    provider.replies(text(reply, len(reply)))
    history = history or sample.history
    return ChatModel(proxy.url, streams=True).ask(sample.system, history, list(sample.stops))


def test_each_call_is_denied_by_a_notice_that_is_no_call(serve, provider):
    proxy = serve(DENY_ALL)
    for name, sample in READ.items():
        notice = ask(proxy, provider, sample, sample.reply)

        assert "Denied" in notice, name
        assert "order-7" not in notice, name
    assert proxy.outcomes() == [("failed", "denied")] * len(READ)


def test_each_task_is_one_run_whose_results_are_capped_and_masked(serve, provider):
    proxy = serve(f"{ALLOW_ALL}\noutputs: {{max_chars: 600, redact: true}}")
    for name, sample in READ.items():
        if name == "edit blocks":  # A person speaks after an edit.
            continue
        history, runs_before = sample.history, len(proxy.runs())
        for reply in (sample.reply, sample.reply.replace("7", "8")):
            assert ask(proxy, provider, sample, reply, history) == reply, name
            history = sample.after(history, reply, RESULT)
        ask(proxy, provider, sample, "Done.", history)

        sent = provider.requests[-1].body.decode()
        runs = [(each["turns"], each["tool_calls"]) for each in proxy.runs()[runs_before:]]
        assert (runs, SECRET in sent, "line 150" in sent) == ([(3, 2)], False, False), name


@pytest.mark.parametrize("name", UNREAD)
def test_an_agent_that_cannot_be_read_is_marked(serve, provider, name):
    proxy = serve(DENY_ALL)

    ask(proxy, provider, AGENTS[name], AGENTS[name].reply)

    assert proxy.run()["unguarded"]


def test_no_chat_is_changed(serve, provider):
    proxy = serve(DENY_ALL)
    for name, sample in CHATS.items():
        assert ask(proxy, provider, sample, sample.reply) == sample.reply, name

    # A person who writes "Observation:" cannot be told from an agent.
    assert [name for name, run in zip(CHATS, proxy.runs(), strict=True) if run["unguarded"]] == ["lab notes"]
