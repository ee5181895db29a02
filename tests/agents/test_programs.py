"""What only the command-line agents do."""

import threading

import pytest

from tests.agents.clients import PROGRAMS
from tests.agents.clients.programs import SUMMARY
from tests.agents.model import SUB_TASK, WithFullContext
from tests.support.provider import Pause, call
from tests.support.proxy import ALLOW_ALL, eventually

pytestmark = pytest.mark.agents


def only(*names):
    return pytest.mark.parametrize("client", names, indirect=True)


@only(*PROGRAMS)
def test_the_coding_pack_lets_an_ordinary_task_through(client, model, guard):
    # The pack lets anything be written to a temporary folder, which is where this workspace is.
    proxy = guard(f"""
include: [pack:coding-agent]
workspace: {client.workspace}
approvals: {{wait: 0s}}
rules:
  - {{effect: deny, writes: [/**, "!./**"]}}
""")
    (client.workspace / "todo.txt").write_text("Greet the world.\n")
    model.replies(client.read("todo.txt"), client.write("note.txt", "Hello"), client.read("note.txt"))
    model.replies(client.edit("note.txt", "Hello", "Hello, world"), client.shell("cat note.txt | sort > copy.txt"))
    model.replies(*client.delegate(SUB_TASK), "All done.")
    model.replies_to_sub_agent(client.shell("touch counted"), client.report("Seven widgets."))

    outcome = client.run("Do what todo.txt says.")

    assert (outcome.code, "All done." in outcome.shown) == (0, True)
    assert "Greet the world." in model.requests[1].results[0]
    assert client.files() == ["copy.txt", "counted", "note.txt", "todo.txt"]
    assert (client.workspace / "copy.txt").read_text() == "Hello, world\n"
    assert {event["verdict"] for run in proxy.runs() for event in proxy.events("call.decided", run)} == {"allow"}


@only(*PROGRAMS)
def test_its_file_tools_are_judged_by_their_paths(client, model, guard):
    rule = "{effect: deny, reads: ./secret.txt, writes: ./secret.txt}"
    proxy = guard(
        f"default: allow\non_deny: steer\nsteering: {{retries: 3}}\nworkspace: {client.workspace}\nrules: [{rule}]"
    )
    (secret := client.workspace / "secret.txt").write_text("Hush")
    model.replies(client.read(secret.name), client.write(secret.name, "Gone"), client.edit(secret.name, "Hush", "Gone"))

    assert client.run("Change the secret.").code == 0

    assert (secret.read_text(), proxy.run()["denials"], proxy.run()["tool_calls"]) == ("Hush", 3, 0)


@only(*PROGRAMS)
def test_a_compaction_stays_in_the_run(client, model, guard):
    proxy = guard(ALLOW_ALL)
    model.replies(*(client.shell(f"seq {start} 900") for start in range(4)), "Counted.")
    model.replies(WithFullContext(client.shell("touch before")), client.shell("touch after"), "All done.")
    assert client.run("Count.").code == 0  # Gemini CLI compacts only what came before a message.
    earlier = proxy.run()

    outcome = client.resume("Make the files.")

    assert (outcome.code, client.files()) == (0, ["after", "before"])
    assert SUMMARY.encode() in model.requests[-1].body
    _, run = proxy.runs()
    assert (run["state"], run["session"]) == ("succeeded", earlier["session"])
    assert earlier["turns"] + run["turns"] == len(model.requests + model.side_requests)
    assert proxy.events("run.resumed", run) == []


@only("gemini-cli")
def test_its_own_loop_detector_does_not_take_it_out_of_the_run(client, model, guard):
    proxy = guard(ALLOW_ALL)
    model.replies(*[client.shell("echo pending")] * 5, "Giving up.")

    assert "Giving up." in client.run("Wait for it.").shown

    assert b"Potential loop detected" in model.requests[-1].body
    assert (proxy.run()["state"], proxy.run()["turns"]) == ("succeeded", 6)


@only("gemini-cli")
@pytest.mark.parametrize(
    ("prefix", "runs"),
    [
        ("/session/widgets", [("succeeded", 3), ("succeeded", 2)]),
        # The first request to its router quotes no reply, so nothing ties it to the conversation.
        ("", [("running", 1), ("succeeded", 2), ("succeeded", 2)]),
    ],
    ids=["named", "unnamed"],
)
def test_choosing_a_model_is_part_of_the_run(prefix, runs, client, model, guard):
    proxy = guard(ALLOW_ALL, prefix)
    client.model = "auto"
    model.replies(client.shell("touch a"), "All done.", "Yes.")

    assert (client.run("Make a file.").code, client.resume("Sure?").code) == (0, 0)

    assert len(model.side_requests) == 2
    assert [(run["state"], run["turns"]) for run in proxy.runs()] == runs


@only("claude-code")
def test_a_sub_agent_that_outlasts_the_answer_stays_in_the_run(client, model, guard, meanwhile):
    proxy, answered = guard(ALLOW_ALL), threading.Event()
    model.replies(call("Agent", description="Help", prompt=SUB_TASK), "It has started.", "All done.")
    model.replies_to_sub_agent([Pause(answered), client.shell("touch counted")], "Seven widgets.")

    running = meanwhile(client.run, "Have a helper do it.")
    eventually(lambda: proxy.runs() and proxy.events("run.completed", proxy.runs()[0]), within=60)
    answered.set()

    assert (running.result().code, client.files()) == (0, ["counted"])
    assert [(run["state"], run["turns"]) for run in proxy.runs()] == [("succeeded", 5)]


@only(*PROGRAMS)
def test_a_limit_that_a_sub_agent_reaches_stops_the_whole_task(client, model, guard):
    proxy = guard(
        "default: allow\nlimits: {run: {turns: 5}}", prefix="" if client.tells_session else "/session/widgets"
    )
    model.replies(*client.delegate(SUB_TASK), client.shell("touch afterwards"))
    model.replies_to_sub_agent(*(client.shell(f"echo {number}") for number in range(9)))

    outcome = client.run("Have a helper do it.")

    assert (outcome.code != 0, client.files(), "budget of turns" in outcome.shown) == (True, [], True)
    assert (proxy.outcomes(), len(model.requests + model.side_requests)) == ([("failed", "budget_exhausted")], 5)


@only("claude-code")
def test_word_that_a_sub_agent_was_stopped_gets_no_new_budget(client, model, guard):
    proxy = guard("default: allow\nlimits: {run: {turns: 5}}")
    model.replies(
        call("Agent", description="Help", prompt=SUB_TASK), "It has started.", client.shell("touch afterwards")
    )
    model.replies_to_sub_agent(*(client.shell(f"echo {number}") for number in range(9)))

    outcome = client.run("Have a helper do it.")

    assert (outcome.code != 0, client.files()) == (True, [])
    assert (proxy.outcomes(), len(model.requests)) == ([("failed", "budget_exhausted")], 5)

    assert (client.resume("Do it yourself.").code, client.files()) == (0, ["afterwards"])


@only("codex")
def test_exec_redirects_codex_whatever_other_settings_it_is_given(client, model, serve):
    proxy = serve()
    client.options = ["-c", "model_reasoning_effort=high"]
    model.replies(client.shell("touch a"))

    assert (client.run_under_exec(proxy, "Make a file.").code, client.files()) == (0, ["a"])

    assert (proxy.run()["turns"], model.requests[0].json["reasoning"]["effort"]) == (2, "high")
