"""The cases that every client passes, for Codex at a provider that takes WebSockets."""

import pytest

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
from tests.support.provider.sockets import SocketProvider

pytestmark = pytest.mark.agents


@pytest.fixture
def provider():
    with SocketProvider() as provider:
        yield provider


@pytest.fixture
def client(make_client):
    return make_client("codex")
