"""An agent whose calls are native, and which sends them and their results back as text."""

import json

from tests.support.bodies import CHAT
from tests.support.provider import call
from tests.support.proxy import ALLOW_ALL, DENY_ALL, NO_DELETES

SYSTEM = 'Call tools. Each gives an Observation:. End with {"name": "final_answer", "arguments": {"answer": "..."}}'
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("get_order", "delete_order", "final_answer")]


def ask(proxy, *history):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": "Look after order 7."}, *history]
    settings = {"tools": TOOLS, "tool_choice": "required", "stop": ["Observation:", "Calling tools:"]}
    return proxy.post(CHAT, {"model": "gpt-4o", "messages": messages, **settings}).json()["choices"][0]["message"]


def as_text(reply, *result_parts):
    calls = [
        {"id": each["id"], "type": "function", "function": {"name": function["name"], "arguments": {"id": 7}}}
        for each in reply["tool_calls"]
        if (function := each["function"])
    ]
    parts = [{"type": "text", "text": text} for text in ("Observation:", *result_parts)]
    return {"role": "assistant", "content": f"Calling tools:\n{calls}"}, {"role": "user", "content": parts}


def test_its_final_answer_needs_no_allow_and_is_no_call(serve, provider):
    proxy = serve(DENY_ALL)
    provider.replies(call("final_answer", answer="Done."))

    assert ask(proxy)["tool_calls"][0]["function"]["name"] == "final_answer"
    assert (proxy.outcomes(), proxy.run()["tool_calls"]) == ([("succeeded", "final_answer")], 0)


def test_a_denial_is_written_as_its_final_answer_although_it_forces_a_tool(serve, provider):
    provider.replies(["I will {delete} it.", call("delete_order", id=7)])

    reply = ask(serve(NO_DELETES))

    assert "tool_calls" not in reply
    assert "no-deletes" in json.loads(reply["content"].removeprefix("I will "))["arguments"]["answer"]


def test_a_final_answer_beside_a_steered_call_gets_a_result_too(serve, provider):
    provider.replies([call("final_answer", answer="Gone."), call("delete_order", id=7)], call("get_order", id=7))

    ask(serve(f"{NO_DELETES}on_deny: steer"))

    assert ["It was denied" in result for result in provider.requests[1].results] == [False, True]


def test_a_rejected_final_answer_is_repaired(serve, provider):
    provider.replies(call("final_answer", answer="shipped"), call("final_answer", answer="{}"))

    reply = ask(serve(f"{ALLOW_ALL}\nanswer: {{json_schema: {{type: object}}, repair: true}}"))

    assert json.loads(reply["tool_calls"][0]["function"]["arguments"]) == {"answer": "{}"}


def test_a_result_in_several_parts_answers_the_call_and_is_capped_with_no_part_left_empty(serve, provider):
    proxy = serve(f"{ALLOW_ALL}\noutputs: {{max_chars: 500}}")
    provider.replies(call("get_order", id=7), call("final_answer", answer="Done."))
    reply = ask(proxy)

    ask(proxy, *as_text(reply, "one " * 300, "two " * 300, "three " * 300))

    sent = [part["text"] for part in provider.requests[1].json["messages"][-1]["content"]]
    assert sent[0] == "Observation:"
    assert 0 < len("".join(sent[1:]).strip()) <= 500
    assert [each["call_id"] for each in proxy.events("call.result_seen")] == [reply["tool_calls"][0]["id"]]
