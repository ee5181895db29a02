"""Ollama's /api/generate and InvokeModel's plain prompts, whose replies are not read."""

import json

import pytest

from checkrein.core.errors import ProxyError
from checkrein.core.text_formats import TextCalls
from checkrein.wire.dialect import NotATurnError
from checkrein.wire.routes import find_route
from tests.support.provider import Raw

GENERATE, LLAMA, TITAN = "/api/generate", "/model/meta.llama3/invoke", "/model/amazon.titan-text/invoke"
REACT = """Answer the question. You have access to the following tools:

refund: Refunds an order.

Use the following format:

Thought: what to do next
Action: the action to take, should be one of [refund]
Action Input: the input to the action
Observation: the result of the action
Final Answer: the answer

Question: Refund order 7."""
JSON_CALLS = """### System:
To call a function, reply with JSON ONLY in this format {"name": "function_name", "arguments": {"name": "value"}}.
The following functions are available to you:
{'type': 'function', 'function': {'name': 'refund', 'description': 'Refunds an order.', 'parameters': {}}}

### User:
Refund order 7."""


def is_relayed(path, body, **text_calls):
    with pytest.raises(ProxyError) as raised:
        find_route("POST", path, {}).dialect.request(json.dumps(body).encode(), path, TextCalls(**text_calls))
    return isinstance(raised.value, NotATurnError)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (GENERATE, {"prompt": REACT, "options": {"stop": ["\nObservation"]}}),
        (GENERATE, {"system": REACT, "prompt": "Go on."}),
        (GENERATE, {"prompt": JSON_CALLS, "format": "json"}),
        (GENERATE, {"prompt": '[AVAILABLE_TOOLS] [{"name": "refund"}][/AVAILABLE_TOOLS][INST] Hi', "raw": True}),
        (LLAMA, {"prompt": REACT}),
        (TITAN, {"inputText": REACT, "textGenerationConfig": {"stopSequences": ["Observation:"]}}),
    ],
)
def test_a_prompt_that_asks_for_calls_is_refused_unless_text_calls_are_off(path, body):
    assert not is_relayed(path, body)
    assert is_relayed(path, body, mode="off")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (GENERATE, {"model": "m"}),
        (GENERATE, {"system": "Be brief.", "prompt": "Which tools does a carpenter need? " * 20, "options": 1}),
        (LLAMA, {"prompt": "Hi", "stop": [None, "\n"]}),
        ("/model/amazon.titan-embed-text-v2:0/invoke", {"inputText": REACT}),
    ],
)
def test_any_other_is_relayed(path, body):
    assert is_relayed(path, body)


def test_the_refusal_names_the_route_to_use_and_the_provider_is_not_asked(serve, provider):
    provider.always(Raw(b'{"response": "Hi", "done": true}'))
    proxy = serve()

    refused, relayed = (proxy.post(GENERATE, {"model": "m", "prompt": each}) for each in (REACT, "Hi"))

    assert (refused.status_code, "Use /api/chat" in refused.json()["error"]) == (400, True)
    assert (relayed.json()["response"], len(provider.requests)) == ("Hi", 1)
