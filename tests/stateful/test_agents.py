"""The cases that every SDK agent passes, for agents on a socket, in the background and in a conversation."""

import pytest

from tests.gateway import test_agents as cases
from tests.gateway.test_agents import *  # noqa: F403
from tests.support.provider import call, thinking
from tests.support.proxy import ASK_ABOUT_REFUNDS, NO_DELETES

STEERABLE = ["socket", "conversation", "conversation-stream"]
OTHERS = ["resuming", "conversation-stream", "interactions-polling", "interactions-resuming"]


@pytest.mark.parametrize("guard", OTHERS, indirect=True)
@pytest.mark.parametrize(
    "case",
    [
        cases.test_allowed_calls_run_and_make_one_successful_run,
        cases.test_a_denied_call_takes_its_siblings_with_it_and_the_conversation_goes_on,
    ],
)
def test_the_main_cases_hold_for_the_other_agents(case, guard, provider):
    case(guard, provider)


@pytest.mark.parametrize("guard", OTHERS, indirect=True)
def test_the_other_agents_wait_for_a_person(guard, provider, meanwhile):
    case = cases.test_a_held_call_waits_for_a_person_and_the_provider_never_sees_the_waiting_line
    case("approve", guard, provider, meanwhile)


@pytest.mark.parametrize("guard", STEERABLE, indirect=True)
def test_steering_sends_only_the_feedback_and_the_next_turn_follows_the_last_attempt(guard, provider):
    agent, proxy = guard(NO_DELETES + "on_deny: steer")
    deleting = [thinking("Delete."), "Deleting.", call("delete_order", id=7), call("get_order", id=7)]
    provider.replies(call("check_status"), deleting, deleting, call("refund", amount=5), "Refunded.", "Yes.")

    assert agent.run("Cancel my order.").endswith("Refunded.")
    assert agent.run("Sure?") == "Yes."

    assert agent.executed == [("check_status", {}), ("refund", {"amount": 5})]
    assert [len(request.json["input"]) for request in provider.requests] == [1, 1, 2, 2, 1, 1]
    assert ["no-deletes" in each for each in provider.requests[-1].all_results] == [False, *[True, False] * 2, False]
    assert (proxy.runs()[0]["steered"], proxy.runs()[0]["turns"]) == (2, 5)


@pytest.mark.parametrize("guard", ["conversation"], indirect=True)
def test_a_conversation_goes_on_after_a_limit_has_stopped_the_steering(guard, provider):
    agent, _ = guard(NO_DELETES + "on_deny: steer\nlimits: {run: {tokens: 125}}")
    agent.tools = {}
    provider.replies(call("delete_order", id=7), "Hello again.")

    with pytest.raises(Exception, match="budget"):
        agent.run("Cancel my order.")
    agent.history = []

    assert agent.run("Hello?") == "Hello again."


@pytest.mark.parametrize("guard", ["polling", "resuming"], indirect=True)
def test_a_background_reply_is_denied_and_not_steered(guard, provider):
    agent, proxy = guard(NO_DELETES + "on_deny: steer")
    provider.replies(call("delete_order", id=7))

    assert "no-deletes" in agent.run("Cancel my order.")
    assert (agent.executed, proxy.outcomes()) == ([], [("failed", "denied")])


@pytest.mark.parametrize("guard", STEERABLE, indirect=True)
@pytest.mark.parametrize("answer", ["yes", "no"])
def test_a_question_in_the_chat_is_answered_by_the_next_message(answer, guard, provider):
    agent, _ = guard(ASK_ABOUT_REFUNDS + "approvals: {in_chat: true}")
    provider.replies([thinking("Refund."), call("refund", amount=500)], "Over.")

    assert "Approval needed" in agent.run("Refund me.")
    assert agent.run(answer).endswith("Over.")

    assert agent.executed == ([("refund", {"amount": 500})] if answer == "yes" else [])
