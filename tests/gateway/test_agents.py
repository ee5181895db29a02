"""Real SDK agents, changed only in their base URL, against a provider that refuses any broken history."""

import itertools
import json

import pytest

from tests.support.provider import call, text, thinking
from tests.support.proxy import ASK_ABOUT_REFUNDS, NO_DELETES, eventually


@pytest.fixture(autouse=True)
def provider_found_no_fault(provider):
    yield
    assert provider.rejections == []


def test_allowed_calls_run_and_make_one_successful_run(guard, provider):
    agent, proxy = guard(NO_DELETES)
    provider.replies(
        [thinking("Look first."), "One moment.", call("get_order", id=7), call("get_order", id=8)], "Both shipped."
    )

    answer = agent.run("Where are my orders?")

    assert agent.executed == [("get_order", {"id": 7}), ("get_order", {"id": 8})]
    assert answer.endswith("Both shipped.")
    run = proxy.run()
    assert (run["state"], run["stop_reason"], run["turns"], run["tool_calls"]) == ("succeeded", "final_answer", 2, 2)
    assert (run["input_tokens"], run["output_tokens"], run["estimated"]) == (200, 40, False)
    assert (run["usd"] > 0) == (agent.dialect != "ollama")  # A local model has no price.


def test_events_tell_the_run_in_order(guard, provider):
    agent, proxy = guard()
    provider.replies(call("get_order", id=7), "Shipped.")

    agent.run("Where is my order?")

    events = proxy.events()
    assert [event["seq"] for event in events] == list(range(1, 11))
    assert [event["type"] for event in events] == [
        *("run.started", "turn.started", "turn.completed", "call.proposed", "call.decided", "call.released"),
        *("call.result_seen", "turn.started", "turn.completed", "run.completed"),
    ]


def test_a_denied_call_takes_its_siblings_with_it_and_the_conversation_goes_on(guard, provider):
    agent, proxy = guard(NO_DELETES)
    provider.replies(
        [thinking("Look first."), call("get_order", id=7)],
        [thinking("Now delete."), call("get_order", id=8), call("delete_order", id=7)],
        [thinking("Try again."), text("Deleting."), call("delete_order", id=7)],
        [thinking("Refund then."), call("refund", amount=5)],
        "Refunded.",
    )

    first, second, third = agent.run("Cancel my order."), agent.run("Please."), agent.run("Refund it then.")

    assert agent.executed == [("get_order", {"id": 7}), ("refund", {"amount": 5})]
    for denial in (first, second):
        assert "no-deletes" in denial
        assert "Ask a person." in denial
    assert third.endswith("Refunded.")
    assert proxy.outcomes() == [("failed", "denied"), ("failed", "denied"), ("succeeded", "final_answer")]
    assert len({run["session"] for run in proxy.runs()}) == 1


def test_on_deny_error_releases_nothing_and_is_not_retried(guard, provider):
    agent, proxy = guard(NO_DELETES + "on_deny: error")
    provider.always(call("delete_order", id=7))

    try:
        told = agent.run("Cancel my order.")
    except Exception as error:
        told = str(error)

    # The openai package's stream helper drops the message of a failed response.
    assert "no-deletes" in told or (agent.dialect == "responses" and "response.completed" in told)
    assert agent.executed == []
    assert len(provider.requests) == 1
    assert proxy.outcomes() == [("failed", "denied")]


def test_report_mode_changes_nothing(guard, provider):
    agent, proxy = guard(NO_DELETES + "mode: report\nlimits: {run: {turns: 2}}\noutputs: {max_chars: 100}")
    agent.tools["delete_order"] = lambda id: "x" * 500
    provider.replies(*[call("delete_order", id=7)] * 6, "Deleted.")

    assert agent.run("Cancel my order.").endswith("Deleted.")

    assert len(agent.executed) == 6
    assert "checkrein" not in provider.requests[-1].body.decode()
    assert {(event["verdict"], event["enforced"]) for event in proxy.events("call.decided")} == {("deny", False)}
    assert [event["limit"] for event in proxy.events("limit.reported")] == ["limits.run.turns", "repeats.stop"]
    assert proxy.outcomes() == [("succeeded", "final_answer")]


def test_a_big_output_is_capped_the_same_way_on_every_turn(guard, provider):
    agent, proxy = guard("default: allow\noutputs: {max_chars: 1000}")
    agent.tools["read_file"] = lambda path: f"HEAD {path} " + "word " * 5000 + "TAIL"
    provider.replies(*([thinking("Read."), call("read_file", path=name)] for name in "ab"), "Read.", "Yes.")

    agent.run("Read both.")
    agent.run("Sure?")

    results = {result for request in provider.requests for result in request.results}
    assert len(results) == 2
    for result in results:
        assert 900 < len(result) <= 1000
        assert all(part in result for part in ("HEAD", "TAIL", "checkrein cut", "Ask for less"))
    assert len(proxy.events("output.capped", proxy.runs()[0])) == 2


def test_a_loop_is_warned_then_stopped_and_the_next_message_works(guard, provider):
    agent, proxy = guard()
    provider.replies(*[[thinking("Again."), call("check_status")]] * 5, "Giving up.")

    with pytest.raises(Exception, match="loop"):
        agent.run("Wait for it.")

    assert len(agent.executed) == len(provider.requests) == 5
    assert ["Warning" in request.results[-1] for request in provider.requests[1:]] == [False, False, True, True]
    assert agent.run("Never mind.").endswith("Giving up.")
    assert proxy.outcomes() == [("failed", "repeated"), ("succeeded", "final_answer")]


def test_polling_whose_answer_changes_is_no_loop(guard, provider):
    agent, proxy = guard()
    progress = itertools.count(10, 10)
    agent.tools["check_status"] = lambda: json.dumps({"done": f"{next(progress)}%"})
    provider.replies(*[call("check_status")] * 8, "Finished.")

    assert agent.run("Wait for it.").endswith("Finished.")
    assert proxy.events("repeat.warned") == []


def test_an_exhausted_budget_stops_the_agent_with_no_retries(guard, provider):
    agent, proxy = guard("default: allow\nlimits: {run: {turns: 3}}")
    provider.always(lambda request: call("get_order", id=len(provider.requests)))

    with pytest.raises(Exception, match="budget of turns"):
        agent.run("Find my order.")

    assert len(provider.requests) == proxy.run()["turns"] == 3
    assert proxy.outcomes() == [("failed", "budget_exhausted")]


def test_a_plain_answer_completes_with_no_call_event(guard):
    agent, proxy = guard()

    assert agent.run("Hello.") == "Done."
    assert [event["type"] for event in proxy.events()] == [
        "run.started",
        "turn.started",
        "turn.completed",
        "run.completed",
    ]


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_held_call_waits_for_a_person_and_the_provider_never_sees_the_waiting_line(
    decision, guard, provider, meanwhile
):
    agent, proxy = guard(ASK_ABOUT_REFUNDS + "approvals: {notice: true}")
    provider.replies([thinking("Refund."), call("get_order", id=7), call("refund", amount=500)], "Refunded.")

    answer = meanwhile(agent.run, "Refund me.")
    (approval,) = eventually(proxy.approvals)
    assert (approval["tool"], approval["args"], approval["run"]) == ("refund", {"amount": 500}, proxy.run()["id"])
    assert (proxy.run()["state"], agent.executed) == ("waiting_for_approval", [])
    proxy.decide(decision, by="on-call", note="Checked the order.")

    if decision == "approve":
        assert answer.result(20).endswith("Refunded.")
        assert sorted(name for name, _ in agent.executed) == ["get_order", "refund"]
    else:
        assert "A person rejected it. Checked the order." in answer.result(20)
        assert (agent.executed, proxy.outcomes()) == ([], [("failed", "denied")])
    (decided,) = proxy.events("approval.decided")
    assert (decided["by"], decided["note"]) == ("on-call", "Checked the order.")
    agent.run("Thanks.")
    assert not any(word in request.body for request in provider.requests for word in (b"Waiting for", b"apr_"))


def test_an_approval_that_comes_after_the_wait_is_honoured_when_the_call_returns(guard, provider):
    agent, proxy = guard(ASK_ABOUT_REFUNDS + "approvals: {wait: 0s}")
    provider.replies(*[[thinking("Refund."), call("refund", amount=500)]] * 4)

    told = [agent.run("Refund me."), agent.run("And now?")]
    assert (["Not approved yet" in each for each in told], len(proxy.approvals())) == ([True, True], 1)
    proxy.decide("approve")

    assert "Not approved yet" in agent.run("It is approved.")
    assert agent.executed == [("refund", {"amount": 500})]
    assert proxy.outcomes() == [("failed", "denied")] * 3


def test_a_tool_that_keeps_timing_out_ends_the_run(guard, provider):
    agent, proxy = guard("default: allow\nrepeats: {failures: 3}")
    agent.tools["get_order"] = lambda id: "Command timed out after 30 seconds"
    provider.always(lambda request: call("get_order", id=len(provider.requests)))

    with pytest.raises(Exception, match="failing or timing out"):
        agent.run("Find my order.")

    assert [event["status"] for event in proxy.events("call.result_seen")] == ["timeout"] * 3
    assert (proxy.run()["stop_reason"], proxy.events("run.stopped")[0]["limit"]) == ("repeated", "repeats.failures")


def test_a_handler_that_raises_is_classed_as_an_error(guard, provider):
    agent, proxy = guard()
    agent.tools["get_order"] = lambda id: {}[id]
    provider.replies(call("get_order", id=7), call("check_status"))

    agent.run("Find my order.")

    assert [event["status"] for event in proxy.events("call.result_seen")] == ["error", "ok"]


def has_tools_off(request):
    if request.dialect == "ollama":
        return "tools" not in request.json
    keys = ("tool_choice", "toolConfig", "additionalModelRequestFields", "generation_config")
    return "none" in json.dumps([request.json.get(key) for key in keys]).lower()


def test_the_final_turn_gives_an_answer_and_the_run_still_fails(guard, provider):
    agent, proxy = guard("default: allow\nfinal_turn: answer\nlimits: {run: {turns: 2}}")
    provider.replies(call("get_order", id=7), "This is what I found.")

    assert agent.run("Find my order.").endswith("This is what I found.")

    assert list(map(has_tools_off, provider.requests)) == [False, True]
    assert proxy.outcomes() == [("failed", "budget_exhausted")]


def test_an_answer_is_accepted_only_after_its_condition_is_met(guard, provider):
    agent, proxy = guard("""default: allow\nanswer: {accept: '"check_status" in run.succeeded'}""")
    provider.replies("All is well.", ["Checking.", call("check_status")], "All is well.")

    with pytest.raises(Exception, match="answer was rejected"):
        agent.run("Is all well?")

    assert agent.run("Check first.").endswith("All is well.")
    assert proxy.outcomes() == [("failed", "answer_rejected"), ("succeeded", "final_answer")]
