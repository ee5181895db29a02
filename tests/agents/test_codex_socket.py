"""The cases that every client passes, for Codex at a provider that takes WebSockets."""

import time

import pytest

from checkrein.gateway.delivery import KEEPALIVE_AFTER
from tests.agents.model import Model, WithFullContext
from tests.agents.test_cases import (  # noqa: F401
    NO_TOUCHING,
    SUCCEEDED,
    refusals,
    test_a_big_output_is_capped_the_same_way_on_every_turn,
    test_a_limit_stops_it_with_no_retries_and_the_next_message_works,
    test_a_limit_that_is_reached_inside_a_reply_stops_it_too,
    test_a_loop_is_warned_then_stopped_and_the_next_message_works,
    test_a_sub_agent_joins_the_run_if_its_client_tells_the_session,
    test_an_allowed_call_runs_and_a_denied_one_does_not_and_the_next_message_works,
    test_steering_lets_the_task_finish_and_its_hidden_turn_is_kept,
)
from tests.support.provider import Provider, call
from tests.support.provider.sockets import SocketProvider
from tests.support.proxy import eventually

pytestmark = pytest.mark.agents


@pytest.fixture
def provider():
    with SocketProvider() as provider:
        yield provider


@pytest.fixture
def client(make_client):
    return make_client("codex")


def test_every_turn_goes_over_one_socket_and_a_slow_approval_does_not_break_it(
    client, model, guard, provider, meanwhile
):
    proxy = guard(NO_TOUCHING.replace("effect: deny", "effect: ask") + "approvals: {notice: true}")
    model.replies(client.shell("touch forbidden"), "All done.")

    outcome = meanwhile(client.run, "Make the file.")
    eventually(proxy.approvals, within=60)
    time.sleep(KEEPALIVE_AFTER + 1)
    proxy.decide("approve")

    assert (outcome.result(60).code, client.files(), proxy.outcomes()) == (0, ["forbidden"], [SUCCEEDED])
    assert ([len(socket.received) for socket in provider.sockets], proxy.run()["turns"]) == ([3], 2)


def test_a_question_in_the_chat_is_answered_on_the_next_socket(client, model, guard, provider):
    guard(NO_TOUCHING.replace("effect: deny", "effect: ask") + "approvals: {in_chat: true}")
    model.replies(client.shell("touch forbidden"), "All done.")

    assert "Approval needed" in client.run("Make the file.").shown
    assert ("All done." in client.resume("yes").shown, client.files(), len(model.requests)) == (True, ["forbidden"], 2)
    # The held reply came on the first socket. Told that the second does not have it, Codex sends the whole history.
    assert "not on this socket" in provider.rejections.pop()


def test_a_compaction_is_a_side_request(client, model, guard):
    proxy = guard(NO_TOUCHING)
    model.replies(WithFullContext(client.shell("touch a")), client.shell("touch b"), "All done.")

    assert (client.run("Make the files.").code, client.files()) == (0, ["a", "b"])
    assert (len(model.side_requests), proxy.outcomes()) == (1, [SUCCEEDED])


def test_with_a_model_whose_warm_up_has_a_prompt_the_next_message_gets_past_a_stop(client, model, guard):
    client.options = ("--model", "gpt-5.4")
    proxy = guard("default: allow\nlimits: {run: {turns: 3}}")
    model.replies(*(call("exec_command", cmd=f"touch {name}") for name in "abc"), "All done.")

    assert "budget of turns" in client.run("Make the files.").shown
    assert (client.resume("Carry on.").code, client.files()) == (0, ["a", "b", "c"])
    assert proxy.outcomes() == [("failed", "budget_exhausted"), SUCCEEDED]


def test_it_falls_back_to_http_if_its_model_is_routed_to_an_upstream_with_no_sockets(client, serve, provider):
    with Provider() as other:
        Model(other, client).replies(client.shell("touch a"), "All done.")
        client.point_at(serve(upstreams=[provider.url, f"other={other.url}"], routes={"gpt-*": "other"}).url)

        assert (client.run("Make a file.").code, client.files(), provider.requests) == (0, ["a"], [])
