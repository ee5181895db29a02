"""What Bedrock, Interactions and Ollama must do like the other dialects, where the agent cases do not show it."""

import json

import pytest

from checkrein.gateway import delivery
from tests.support.bodies import MORE_DIALECTS, opening, readable
from tests.support.gating import read_request
from tests.support.provider import Raw, call
from tests.support.proxy import ASK_ABOUT_REFUNDS, NO_DELETES
from tests.support.sdk_reading import read_with_sdk

pytestmark = pytest.mark.parametrize("dialect", MORE_DIALECTS)

SCHEMA = {"type": "object", "required": ["id"]}
REACT = """Answer with these tools: get_order, delete_order. Use the following format:
Thought: what to do
Action: the action to take, should be one of [get_order, delete_order]
Action Input: the input to the action
Observation: the result of the action
Final Answer: the final answer"""


def declaring(dialect, *names):
    match dialect:
        case "invoke":
            return {"tools": [{"name": name, "input_schema": SCHEMA} for name in names]}
        case "converse":
            specs = [{"toolSpec": {"name": name, "inputSchema": {"json": SCHEMA}}} for name in names]
            return {"toolConfig": {"tools": specs}}
        case "interactions":
            return {"tools": [{"type": "function", "name": name, "parameters": SCHEMA} for name in names]}
    return {"tools": [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in names]}


@pytest.mark.parametrize("words", [[], ["Let me refund that."]], ids=["call first", "text first"])
@pytest.mark.parametrize("notice", [False, True])
def test_a_waiting_stream_is_kept_alive_in_a_way_that_its_sdk_reads(
    dialect, words, notice, serve, provider, monkeypatch
):
    monkeypatch.setattr(delivery, "KEEPALIVE_AFTER", 0.01)
    provider.replies([*words, call("refund", amount=5)])
    proxy = serve(ASK_ABOUT_REFUNDS + f"approvals: {{notice: {notice}}}")
    path, body = opening(dialect, stream=True)

    with proxy.http.stream("POST", proxy.url + path, json=body) as response:
        chunks = response.iter_raw()
        received = b"".join(next(chunks) for _ in range(20))
        assert "amount" not in readable(received).replace(r"({\"amount\": 5})", "")
        proxy.decide("approve")
        received += b"".join(chunks)

    reading = read_with_sdk(dialect, received, streamed=True)
    assert (reading.calls, "Waiting for a person" in reading.text) == ([("refund", {"amount": 5})], notice)


@pytest.mark.parametrize("stream", [False, True])
def test_a_second_attempt_that_fails_ends_in_the_dialects_own_error(dialect, stream, serve, provider):
    failure = {"error": {"message": "It failed."}} if dialect == "interactions" else {"message": "It failed."}
    provider.replies(["Deleting.", call("delete_order")], Raw(json.dumps(failure).encode(), status=500))

    response = serve(NO_DELETES + "on_deny: steer").post(*opening(dialect, stream, **declaring(dialect, "a")))

    assert ("delete_order" in readable(response.content), response.is_success) == (False, stream)
    if stream:
        with pytest.raises(Exception, match="It failed"):
            read_with_sdk(dialect, response.content, streamed=True)


def test_tool_lists_and_settings_are_edited(dialect, serve, provider):
    policy = """
default: allow
rules: [{effect: deny, tools: delete_*}]
requests: [{temperature: {max: 0.5}}]
tool_lists: {hide_denied: true, describe_caps: true}
outputs: {tools: {get_order: 700}}
limits: {turn: {output_tokens: 50}}
"""
    holder = {"converse": "inferenceConfig", "interactions": "generation_config", "ollama": "options"}.get(dialect)
    settings = {holder: {"temperature": 1}} if holder else {"temperature": 1}

    serve(policy).post(*opening(dialect, **settings, **declaring(dialect, "delete_order", "get_order")))

    sent = provider.requests[0]
    assert (b"delete_order" in sent.body, b"cut to 700" in sent.body, provider.rejections) == (False, True, [])
    limit = {"invoke": "max_tokens", "converse": "maxTokens", "ollama": "num_predict"}.get(dialect, "max_output_tokens")
    assert (sent.json[holder] if holder else sent.json).items() >= {"temperature": 0.5, limit: 50}.items()


def test_schemas_hosted_tools_and_forced_answers_are_read(dialect):
    search = {"type": "web_search_20250305", "name": "web_search"}
    offered, hosted, forced = {
        "invoke": ({"tools": [search]}, ["web_search"], {"tool_choice": {"type": "any"}}),
        "converse": (
            {"toolConfig": {"tools": [{"systemTool": {"name": "nova_grounding"}}]}}
            | {"additionalModelRequestFields": {"tools": [search, {"type": "bash_20250124"}]}},
            ["nova_grounding", "web_search"],
            {"toolConfig": {"toolChoice": {"tool": {"name": "a"}}}},
        ),
        "interactions": (
            {"tools": [{"type": "mcp_server"}, {"type": "computer_use"}], "agent": "deep-research"},
            ["mcp_server", "mcp", "agent"],
            {"response_format": {"type": "text", "mime_type": "application/json"}},
        ),
        "ollama": ({}, [], {"format": "json"}),
    }[dialect]
    plain = read_request(dialect, **declaring(dialect, "a"))

    assert (plain.tool_schemas(), plain.hosted_tools(), plain.prompt.needs_structure) == ({"a": SCHEMA}, [], False)
    assert read_request(dialect, **offered).hosted_tools() == hosted
    assert read_request(dialect, **forced).prompt.needs_structure


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_written_as_text_is_withheld_and_steered(dialect, stream, serve, provider):
    denied = 'Thought: It has to go.\nAction: delete_order\nAction Input: {"id": 7}'
    allowed = denied.replace("delete_", "get_")
    provider.replies(denied, denied, allowed)

    stopped, steered = (
        read_with_sdk(dialect, serve(policy).post(*opening(dialect, stream, REACT)).content, stream).text
        for policy in (NO_DELETES, NO_DELETES + "on_deny: steer")
    )

    assert ("Action: delete_order" in stopped + steered, "[checkrein] Denied" in stopped) == (False, True)
    assert (steered.endswith(allowed), provider.rejections) == (True, [])
