"""What counts as the same call again, and what may repeat."""

import pytest

from tests.support.bodies import Conversation
from tests.support.provider import call
from tests.support.proxy import eventually


@pytest.mark.parametrize("repeats", ["{}", "{match: call}"])
@pytest.mark.parametrize(
    ("tool", "args", "comment"),
    [
        ("Bash", {"command": "npm test"}, "description"),
        ("exec_command", {"cmd": "npm test"}, "justification"),
        ("read_file", {"path": "a.txt"}, "explanation"),
    ],
)
def test_a_new_description_does_not_hide_a_loop(tool, args, comment, repeats, serve, provider):
    provider.replies(*(call(tool, **args, **{comment: f"Try {number}"}) for number in range(12)), "Done.")
    proxy = serve(f"default: allow\nrepeats: {repeats}")

    Conversation(proxy).work()

    assert proxy.outcomes() == [("failed", "repeated")]
    assert proxy.run()["tool_calls"] <= 5


def test_a_description_that_is_the_content_makes_another_call(serve, provider):
    provider.replies(*(call("file_bug", team="web", description=f"Bug {number}") for number in range(12)), "Done.")
    proxy = serve()

    Conversation(proxy).work()

    assert proxy.outcomes() == [("succeeded", "final_answer")]


def test_once_is_not_escaped_by_a_new_description(serve, provider):
    provider.replies(*(call("Bash", command="make deploy", description=each) for each in "ab"))
    proxy = serve("default: allow\nrules: [{tools: Bash, once: true}]")

    Conversation(proxy).work()

    assert (proxy.run()["tool_calls"], proxy.run()["stop_reason"]) == (1, "denied")


@pytest.mark.parametrize("repeats", ["", "match: call, ", "calls: 3, "])
@pytest.mark.parametrize(("command", "outcome"), [("sleep 1; echo in_progress", "final_answer"), ("make", "repeated")])
def test_a_policy_can_let_a_command_poll(command, outcome, repeats, serve, provider):
    provider.replies(*[call("Bash", command=command)] * 8, "Done.")
    proxy = serve(f"default: allow\nrepeats: {{{repeats}ignore_commands: [sleep, gh run view]}}")

    Conversation(proxy).work(lambda: "in_progress")

    assert proxy.run()["stop_reason"] == outcome


@pytest.mark.parametrize("prefix", ["/run/nightly", "/session/nightly"])
def test_a_budget_holds_after_the_clock_is_set_back(prefix, serve, provider, clock):
    provider.always(call("get_order"))
    proxy = serve("default: allow\nlimits: {idle: 1s, run: {turns: 3}}")
    Conversation(proxy, prefix=prefix).send()
    clock.advance(2)
    eventually(lambda: proxy.run()["ended_at"])
    proxy.reload("default: allow\nlimits: {run: {turns: 3}}")

    clock.advance(-60)
    conversation = Conversation(proxy, "Again", prefix=prefix)
    statuses = [conversation.send(keep_reply=False).status_code for _ in range(4)]

    assert (statuses, len(proxy.runs())) == ([200, 200, 200, 400], 2)
