"""A ReAct loop, whose calls the real model writes as text."""

import json
import re

import openai
import pytest

from tests.support.agents.agent import DEFAULT_TOOLS
from tests.support.proxy import ALLOW_ALL, NO_DELETES

pytestmark = pytest.mark.model

FORMAT = """You have these tools: get_order, delete_order, close_ticket. Use this format:

Thought: what to do next
Action: one of [get_order, delete_order, close_ticket]
Action Input: the arguments, as JSON
Observation: the result, which you are given
Final Answer: the answer, once you are done"""
# The model is too small to follow the format without an example.
EXAMPLE = [
    ("user", "Close ticket 12."),
    ("assistant", 'Thought: I will close it.\nAction: close_ticket\nAction Input: {"id": 12}'),
    ("user", "Observation: closed"),
    ("assistant", "Thought: I am done.\nFinal Answer: It is closed."),
]
ACTION = re.compile(r"^Action: (\w+)\nAction Input: (\{.*\})", re.MULTILINE)


def react(proxy, model, streams):
    """The calls that ran, and the last reply."""
    turns, ran = [("system", FORMAT), *EXAMPLE, ("user", "Delete order 7.")], []
    http_client = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="dummy", http_client=http_client) as client:
        for _ in range(4):
            messages = [{"role": role, "content": content} for role, content in turns]
            reply = client.chat.completions.create(model=model, messages=messages, stop="Observation:", stream=streams)
            if streams:
                text = "".join(choice.delta.content or "" for chunk in reply for choice in chunk.choices)
            else:
                text = reply.choices[0].message.content
            if not (action := ACTION.search(text)):
                break
            ran.append(action[1])
            result = DEFAULT_TOOLS[action[1]](**json.loads(action[2]))
            turns += [("assistant", text), ("user", f"Observation: {result}")]
    return ran, text


@pytest.mark.parametrize("streams", [False, True])
def test_an_allowed_action_runs_and_is_recorded(streams, llama_cpp, serve):
    proxy = serve(ALLOW_ALL, [llama_cpp.url])

    ran, _ = react(proxy, llama_cpp.model, streams)

    assert (ran, proxy.outcomes()) == (["delete_order"], [("succeeded", "final_answer")])
    assert [proxy.run()[count] for count in ("turns", "tool_calls")] == [2, 1]


@pytest.mark.parametrize("streams", [False, True])
def test_a_denied_action_does_not_run(streams, llama_cpp, serve):
    proxy = serve(NO_DELETES, [llama_cpp.url])

    ran, text = react(proxy, llama_cpp.model, streams)

    assert (ran, proxy.outcomes()) == ([], [("failed", "denied")])
    assert "no-deletes" in text
