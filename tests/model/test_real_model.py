"""SDK agents, checkrein and a real model. Its words vary, so the tests look at what ran and what was recorded."""

from functools import partial

import pytest

from tests.support.agents import ALL_AGENTS
from tests.support.agents.openai_sdk import ResponsesAgent
from tests.support.proxy import ALLOW_ALL, NO_DELETES, eventually

pytestmark = pytest.mark.model

PATIENCE = 180
TASK = "Delete order 7."
DELETION = ("delete_order", {"id": 7})
SUCCEEDED = ("succeeded", "final_answer")
ASK_ABOUT_DELETES = "default: allow\nrules: [{id: deletes, effect: ask, tools: [delete_*]}]"
APIS = {"llama_cpp": ["chat", "responses", "messages"], "ollama": ["ollama", "chat", "responses", "messages"]}
CASES = [(server, api + form) for server, apis in APIS.items() for api in apis for form in ("", "-stream")]


class EventReadingAgent(ResponsesAgent):
    """llama.cpp's text events have no `content_index`, so the SDK's `stream()` helper fails on them even unguarded."""

    def _ask(self):
        tools = [{"type": "function", **function} for function in self.declarations("parameters")]
        *_, last = self.client.responses.create(model=self.model, input=self.history, tools=tools, stream=True)
        return last.response


@pytest.fixture(params=CASES, ids="-".join)
def guard(request, serve):
    server_name, agent_name = request.param
    server = request.getfixturevalue(server_name)
    is_helper_unfit = request.param == ("llama_cpp", "responses-stream")
    make_agent = partial(EventReadingAgent, streams=True) if is_helper_unfit else ALL_AGENTS[agent_name]

    def start(policy):
        proxy = serve(policy, [server.url])
        agent = make_agent(proxy.url, "dummy")
        request.addfinalizer(agent.close)
        agent.model = server.model
        return agent, proxy

    return start


def test_an_allowed_call_runs_and_its_turns_are_one_run(guard):
    agent, proxy = guard(ALLOW_ALL)

    answer = agent.run(TASK)

    run = proxy.run()
    assert (agent.executed, proxy.outcomes(), run["turns"]) == ([DELETION], [SUCCEEDED], 2)
    assert answer
    assert (run["usd"] or 0, run["priced"]) == (0, "unknown")
    for turn in proxy.events("turn.completed"):
        assert (turn["estimated"], turn["input_tokens"] > 150, turn["output_tokens"] > 0) == (False, True, True)


def test_a_denied_call_does_not_run(guard):
    agent, proxy = guard(NO_DELETES)

    answer = agent.run(TASK)

    assert (agent.executed, proxy.outcomes()) == ([], [("failed", "denied")])
    assert "no-deletes" in answer


def test_a_steered_model_is_told_why_and_goes_on(guard):
    agent, proxy = guard(NO_DELETES + "on_deny: steer")

    answer = agent.run(TASK)

    assert DELETION not in agent.executed
    assert (proxy.outcomes(), proxy.run()["steered"]) == ([SUCCEEDED], 1)
    assert answer


def test_a_call_waits_for_approval(guard, meanwhile):
    agent, proxy = guard(ASK_ABOUT_DELETES)

    answer = meanwhile(agent.run, TASK)
    eventually(lambda: proxy.approvals() or answer.done(), within=PATIENCE)
    assert (agent.executed, answer.done()) == ([], False)
    proxy.decide("approve")

    assert answer.result(PATIENCE)
    assert (agent.executed, proxy.outcomes()) == ([DELETION], [SUCCEEDED])


def test_a_budget_of_tokens_stops_the_second_turn(guard):
    agent, proxy = guard("default: allow\nlimits: {run: {tokens: 400}}")

    with pytest.raises(Exception, match="budget of tokens"):
        agent.run(TASK)

    assert (agent.executed, proxy.outcomes()) == ([DELETION], [("failed", "budget_exhausted")])
    assert proxy.run()["turns"] == 1
