"""Agents that act on text in a way that cannot be read."""

import json
import re

import openai
import pytest

from checkrein.wire.chat import CHAT
from checkrein.wire.gate import Gate
from checkrein.wire.routes import find_route
from tests.support.proxy import ALLOW_ALL
from tests.support.shared import read_lines
from tests.text_calls.agents import TextAgent


class UnknownAgent(TextAgent):
    system = (
        "To use a tool, write exactly this and nothing else:\n\n@@ TOOL_NAME ~ ARGUMENT @@\n\nYou get an Observation."
    )
    stops = ("\nObservation:",)

    def act_on(self, reply):
        if not (found := re.search(r"@@ (\w+) ~ (.*) @@", reply)):
            return reply
        self.remember(found[0], self.use(*found.groups()))
        return None

    def remember(self, call, result):
        self.history += [("assistant", call), ("user", f"Observation: {result}")]


class UnknownScratchpadAgent(UnknownAgent):
    def remember(self, call, result):
        self.history = [("user", f"{self.history[0][1]}\n{call}\nObservation: {result}")]


@pytest.mark.parametrize("kind", [UnknownAgent, UnknownScratchpadAgent])
def test_its_turns_are_one_run_that_says_so_and_keeps_its_limits(text_agent, provider, kind):
    agent, proxy = text_agent(f"{ALLOW_ALL}\nlimits: {{run: {{turns: 3}}}}", kind)
    provider.replies(*(f"Let me look.\n@@ get_order ~ {id} @@" for id in range(5)))

    with pytest.raises(openai.BadRequestError, match="turns"):
        agent.run("Look at my orders.")

    assert len(agent.ran) == 3
    assert proxy.run()["unguarded"]
    assert len(proxy.events("run.unguarded")) == 1


def test_off_marks_nothing(text_agent, provider):
    agent, proxy = text_agent(f"{ALLOW_ALL}\ntext_calls: off", UnknownAgent)
    provider.replies("@@ get_order ~ 7 @@")

    agent.run("Look at order 7.")

    assert [run["unguarded"] for run in proxy.runs()] == [False, False]


def test_no_recorded_exchange_is_taken_for_a_text_agents():
    for conversation in read_lines("recordings"):
        for exchange in conversation["exchanges"]:
            path = exchange["path"].partition("?")[0]
            dialect = find_route("POST", path, {}).dialect
            request = dialect.request(json.dumps(exchange["request"]).encode(), path)
            assert request.text_protocol is None, conversation["id"]
            if exchange["status"] == 200:
                gate = Gate(dialect, request)
                gate.feed(exchange["body"].encode())
                gate.finish()
                assert not request.unread_action(gate.reply()), conversation["id"]


def test_no_turn_of_a_real_run_with_native_calls_is_taken_for_a_text_agents():
    tools = [{"type": "function", "function": {"name": "bash"}}]
    for run in read_lines("trajectories"):
        messages = run["messages"]
        for position, reply in enumerate(messages):
            if reply["role"] == "assistant" and (position < 3 or not reply.get("tool_calls")):
                request = CHAT.request(json.dumps({"messages": messages[:position], "tools": tools}).encode(), "")
                gate = Gate(CHAT, request)
                gate.feed(json.dumps({"choices": [{"message": reply}]}).encode())
                gate.finish()
                assert request.text_protocol is None
                assert not request.unread_action(gate.reply())
