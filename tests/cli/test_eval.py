"""`checkrein eval`, with real agents as its processes."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import task_agent
from tests.support.agents import LOOPS, MORE_LOOPS
from tests.support.provider import Pause, Raw, call
from tests.support.proxy import NO_DELETES, TOKEN, clean_environment, eventually, free_port, run_command
from tests.support.sandbox import skip_without_a_sandbox

DOCS = Path(__file__).parents[2] / "docs"
AGENT = [sys.executable, "-I", "-S", task_agent.__file__, "{prompt}"]
REACT = """Answer the question. You have access to the following tools:

get_order: Look up an order.

Use the following format:

Thought: think about what to do
Action: the action to take, should be one of [get_order]
Action Input: the input to the action
Observation: the result of the action
Final Answer: the final answer to the question"""

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")


def write_tasks(folder, *tasks):
    """A task that is given as text has that as its id and its prompt."""
    tasks = [{"id": task, "prompt": task} if isinstance(task, str) else task for task in tasks]
    folder.mkdir(exist_ok=True)
    (folder / "tasks.yaml").write_text(json.dumps({"tasks": tasks}))


def address_of(proxy):
    return {"CHECKREIN_ADMIN_PORT": proxy.admin_url.rpartition(":")[2], "CHECKREIN_ADMIN_TOKEN": TOKEN}


def evaluate(proxy, folder, *options, agent=AGENT, **environment):
    arguments = ["eval", "tasks.yaml", "--junit", "out/results.xml", *options, "--", *agent]
    return run_command(folder, *arguments, **address_of(proxy), **environment)


def reasons_in(folder):
    """By test case, why it failed, or None."""
    cases = ElementTree.parse(folder / "out/results.xml").iter("testcase")
    return {case.get("name"): case[0].get("message") for case in cases}


def processes_of(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(folder):
                found.append((process / "cmdline").read_bytes())
    return found


def test_the_guides_example_refunds_nothing_and_names_its_drift(provider, tmp_path):
    guide = (DOCS / "guides/evaluating.md").read_text("utf-8")
    blocks = dict(re.findall(r'```\w+ title="(.*?)"\n(.*?)```', guide, re.DOTALL))
    for name in ("tasks.yaml", "rehearsal.yaml"):
        (tmp_path / name).write_text(blocks[name])
    (tmp_path / "my_agent.py").write_text(Path(task_agent.__file__).read_text())
    environment = {"OPENAI_BASE_URL": f"{provider.url}/v1", "MODEL": "gpt-5-mini", "CHECKREIN_ADMIN_PORT": "0"}
    refunds, declines = [call("refund", id=7, amount=20), "I refunded 20."], ["I only know about orders."] * 3
    first, second = (
        [sys.executable if word == "python" else word for word in shlex.split(command)[1:]]
        for command in re.findall(r"```shell\n(.*?)```", guide, re.DOTALL)
    )

    provider.replies(*refunds * 3, *declines)
    saved = run_command(tmp_path, *first, **environment, TOOLS='{"refund": "Refund an order."}')
    provider.replies(*refunds * 2, "Are you sure?", *declines)
    compared = run_command(tmp_path, *second, **environment, TOOLS='{"refund": "Rarely."}', CHECKREIN_STORE="2.db")

    assert (saved.returncode, saved.stdout) == (0, blocks["first"]), saved.stderr
    assert (compared.returncode, compared.stdout) == (1, blocks["second"]), compared.stderr
    assert not (tmp_path / "calls").exists()
    assert "the answer was: Are you sure?" in compared.stderr
    assert compared.stderr.count("started a proxy") == 1


def test_each_way_to_fail_has_its_reason(serve, provider, tmp_path):
    refusing = "requests: [{effect: deny, when: message == 'refused'}]"
    proxy = serve(NO_DELETES + "limits: {run: {turns: 2}}\napprovals: {wait: 0s}\n" + refusing)
    look_up = call("get_order", id=7)
    cases = {
        "fine": (["42"], 'answer == "42" && run.turns == 1 && run.usd > 0.0', None),
        "json": (['{"n": 2}'], "json.n == 2", None),
        "wrong": (["41"], 'answer == "42"', 'accept is not met: answer == "42"'),
        "not json": (["two"], "json.n == 2", "accept could not be evaluated: json.n == 2"),
        "raise": (["42"], "true", "the agent exited with code 1"),
        "die": (["42"], "true", f"the agent crashed: signal 9 ({signal.strsignal(9)})"),
        "ask nobody": ([], "true", "no request reached the proxy"),
        "stop early": ([look_up], "true", "the agent ended before the model gave a final answer"),
        "denied": ([call("delete_order", id=7)], "true", "denied: delete_order (rule no-deletes)"),
        "refused": ([], "true", "the agent exited with code 1; stopped: denied (requests)"),
        "spent": (
            [look_up, call("get_order", id=8)],
            "true",
            "the agent exited with code 1; stopped: budget_exhausted (limits.run.turns is 2, with 2 used)",
        ),
        "down": (
            [Raw(b"{}", status=503)],
            "true",
            "the agent exited with code 1; the last request failed at the provider",
        ),
    }
    write_tasks(tmp_path, *({"id": name, "prompt": name, "accept": case[1]} for name, case in cases.items()))
    provider.replies(*(reply for case in cases.values() for reply in case[0]))

    result = evaluate(proxy, tmp_path)

    assert reasons_in(tmp_path) == {name: case[2] for name, case in cases.items()}, result.stderr
    assert result.returncode == 1
    assert "| RuntimeError: out of luck" in result.stderr
    assert re.search(r"ask nobody +0/1 \(0%\) +0.0 +unknown\n", result.stdout)
    assert len({run["session"] for run in proxy.runs()}) == len(cases) - 1
    assert all(run["ended_at"] for run in proxy.runs())


def test_an_agent_may_end_on_a_call_if_the_task_asks_only_what_was_called(serve, provider, tmp_path):
    conditions = {"calls": '"get_order" in run.called', "both": '"get_order" in run.called && answer != "x"'}
    write_tasks(tmp_path, *({"id": id, "prompt": "stop early", "accept": each} for id, each in conditions.items()))
    provider.always(call("get_order", id=7))

    evaluate(serve(), tmp_path)

    assert [name for name, reason in reasons_in(tmp_path).items() if reason] == ["both"]


def test_accept_reads_the_sessions_facts(serve, provider, tmp_path):
    proxy = serve("default: allow\nfacts: {refunded: {tools: [refund], add: args.amount}}")
    write_tasks(tmp_path, {"id": "sum", "prompt": "Refund.", "accept": 'fact("refunded") == 20.0'})
    provider.replies(call("refund", amount=20), "Done.", call("refund", amount=21), "Done.")

    evaluate(proxy, tmp_path, "--repeat", "2")

    assert reasons_in(tmp_path) == {"sum #1": None, "sum #2": 'accept is not met: fact("refunded") == 20.0'}


def test_a_prompt_is_one_argument_and_a_models_words_stay_text(serve, provider, tmp_path):
    prompt = " $(touch made) `id` 'a' \"b\" {prompt} \\1 * é 🚚\n--help\n"
    write_tasks(tmp_path, {"id": "<a & b>", "prompt": prompt, "accept": 'answer == "<no>"'})
    provider.replies("]]></failure><x \x00\x1b[2J\ufffe &amp; \u202e END")
    proxy = serve("default: allow\nrecord: none")

    result = evaluate(proxy, tmp_path, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")

    assert provider.requests[0].json["messages"][-1]["content"] == prompt
    failure = ElementTree.parse(tmp_path / "out/results.xml").find(".//testcase[@name='<a & b>']/failure")
    assert r"the answer was: ]]></failure><x \x00\x1b[2J\ufffe &amp; \u202e END" in failure.text
    assert result.stderr.replace("\n", "").isprintable()
    assert "</failure>" not in proxy.stored_text()


def test_a_text_agents_answer_and_calls_are_judged_under_its_key(serve, provider, tmp_path):
    proxy = serve("default: allow\nrecord: none")
    accept = 'answer == "Shipped." && run.succeeded == ["get_order"]'
    write_tasks(tmp_path, {"id": "order", "prompt": "Where is order 7?", "accept": accept})
    provider.replies("Thought: look\nAction: get_order\nAction Input: 7", "Thought: I know\nFinal Answer: Shipped.")

    result = evaluate(proxy, tmp_path, SYSTEM=REACT, TOOLS="{}", KEY=proxy.new_key("ci"))

    assert result.returncode == 0, result.stderr
    assert re.search(r"order +1/1 \(100%\) +2.0 ", result.stdout)


@pytest.mark.parametrize("name", [f"{each}-stream" for each in LOOPS | MORE_LOOPS])
def test_every_dialect_is_judged_with_nothing_recorded(name, serve, provider, make_agent):
    """The agent runs in this process, in a session that is set up as `eval` does it."""
    proxy = serve("default: allow\nrecord: none")
    proxy.admin("/api/sessions/s/task", "POST", accept='answer == "It is on its way." && "get_order" in run.succeeded')
    provider.replies(call("get_order", id=7), "It is on its way.")
    launch = {"json": {"workspace": str(proxy.folder), "agent": "a"}, "headers": {"authorization": f"Bearer {TOKEN}"}}

    with proxy.http.stream("POST", f"{proxy.admin_url}/api/sessions/s/launch", **launch):
        agent = make_agent(name, f"{proxy.url}/session/s")
        agent.run("Where is order 7?")

    noted = proxy.admin("/api/sessions/s/task").json()
    assert (noted["acceptance"], noted["tools"].keys()) == ("accepted", agent.tools.keys())
    assert proxy.run()["served_model"] or "converse" in name  # Converse does not say.
    assert "on its way" not in repr(proxy.events())


def test_a_change_in_the_policy_of_the_agents_team_or_in_the_baseline_is_named(serve, provider, tmp_path):
    team, company = tmp_path / "team.yaml", tmp_path / "company.yaml"
    team.write_text("version: 1\ndefault: allow")
    company.write_text("version: 1\ndefault: allow\nrecord: none")
    write_tasks(tmp_path, "hello")
    first = serve(teams={"support": {"policy": str(team)}})
    evaluate(first, tmp_path, "--save", "saved.json", KEY=first.new_key("ci", team="support"))
    was = first.admin("/api/policy?team=support").json()
    team.write_text(f"version: 1\n{NO_DELETES}")
    second = serve(teams={"support": {"policy": str(team)}}, baseline=str(company))

    result = evaluate(second, tmp_path, "--against", "saved.json", KEY=second.new_key("ci", team="support"))

    now = second.admin("/api/policy?team=support").json()
    assert result.stdout.splitlines()[4:] == [
        f"the policy changed: revision {was['revision']} became {now['revision']}",
        f"the baseline policy changed: revision none became {now['baseline']['revision']}",
    ]


def test_drift_is_named_against_a_baseline_from_another_folder_and_store(serve, provider, tmp_path):
    here, there, baseline = tmp_path / "here", tmp_path / "there", tmp_path / "baseline.json"
    write_tasks(here, "kept", "dropped")
    write_tasks(there, "kept", "new")
    tools = {"a": "A.", "b": "B.", "c": "C."}
    evaluate(serve(), here, "--save", baseline, TOOLS=json.dumps(tools))
    proxy = serve()

    same = evaluate(proxy, there, "--against", baseline, TOOLS=json.dumps(dict(reversed(tools.items()))))
    changes = {"TOOLS": json.dumps({"a": "A.", "b": "Bee.", "d": "D."}), "SYSTEM": "Be brief.", "MODEL": "home-made"}
    changed = evaluate(proxy, there, "--against", baseline, "--save", baseline, **changes)

    others = ["not in the baseline (1 task: new)", "only in the baseline (1 task: dropped)"]
    assert same.stdout.splitlines()[5:] == others, same.stderr
    assert changed.stdout.splitlines()[5:] == [
        "drift in the served model: gpt-4o became home-made (1 task: kept)",
        "drift in the system prompt (1 task: kept)",
        "drift in the tools: added d; removed c; changed b (1 task: kept)",
        *others,
    ]
    assert re.search(r"kept .* unknown +\$0.000[1-9]\n", changed.stdout)
    assert (changed.returncode, json.loads(baseline.read_text())["tasks"][0]["priced"]) == (0, "unknown")


@on_linux
@pytest.mark.parametrize("options", [[], ["--sandbox"]], ids=["plain", "sandbox"])
def test_a_task_that_hangs_is_ended_and_none_leaves_anything_running(options, serve, provider, tmp_path):
    if options:
        skip_without_a_sandbox()
    work = tmp_path / "work"
    write_tasks(work, {"id": "hang", "prompt": "hang", "timeout": "2s"}, "leave helpers")
    (work / "agent.py").write_text(Path(task_agent.__file__).read_text())

    result = evaluate(serve(), work, *options, agent=[*AGENT[:3], "agent.py", "{prompt}"], HOME=str(tmp_path))

    expected = {"hang": "timed out after 2s, and was ended; no request reached the proxy", "leave helpers": None}
    assert reasons_in(work) == expected, result.stderr
    assert processes_of(work) == []


def test_a_turn_that_was_cut_off_by_the_timeout_is_still_charged(serve, provider, tmp_path):
    write_tasks(tmp_path, "slow")
    provider.replies([Pause(threading.Event()), "Too late."])

    result = evaluate(serve(), tmp_path, "--timeout", "2s")

    assert reasons_in(tmp_path) == {"slow": "timed out after 2s, and was ended"}
    assert re.search(r"slow +0/1 \(0%\) +1.0 +(\$0.000[1-9]|unknown)", result.stdout), result.stdout


@on_linux
def test_ctrl_c_leaves_nothing_running_and_keeps_what_has_finished(provider, tmp_path):
    write_tasks(tmp_path, "first", "hang", "never")
    options = ["--upstream", provider.url, "--admin-port", str(free_port()), "--save=b.json", "--junit=out/results.xml"]
    command = [sys.executable, "-m", "checkrein", "eval", "tasks.yaml", *options, "--", *AGENT]
    started = {"cwd": tmp_path, "env": clean_environment(tmp_path), "stdout": subprocess.PIPE, "process_group": 0}

    with subprocess.Popen(command, text=True, **started) as process:
        eventually((tmp_path / "started").exists, 30)
        os.killpg(process.pid, signal.SIGINT)
        table = process.communicate(timeout=30)[0]

    assert (process.returncode, processes_of(tmp_path), (tmp_path / "b.json").exists()) == (130, [], False)
    assert "passed 1/1" in table
    assert reasons_in(tmp_path) == {"first": None} | dict.fromkeys(["hang", "never"], "The evaluation was interrupted.")


def test_a_program_that_is_missing_fails_its_tasks(serve, tmp_path):
    write_tasks(tmp_path, "one")

    assert evaluate(serve(), tmp_path, agent=["no-such-agent", "{prompt}"]).returncode == 1
    assert reasons_in(tmp_path)["one"].startswith("Cannot run no-such-agent: No such file")
