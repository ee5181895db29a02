"""What is particular to Bedrock: its framing, its paths, InvokeModel's other bodies, and Converse's blocks."""

import base64
import json
import struct
import threading
import zlib

import pytest
from botocore.exceptions import ClientError, EventStreamError

from checkrein.core.calls import CUT_OFF, NAMELESS, NOT_JSON, REPEATED_KEY
from checkrein.core.errors import ProxyError
from checkrein.core.usage import Usage
from tests.support.agents.bedrock_sdks import MODEL, bedrock_client
from tests.support.bodies import opening
from tests.support.gating import gated, read_request, readings, request_for
from tests.support.provider import Pause, Raw, call
from tests.support.provider.dialects.event_stream import frame, header, message
from tests.support.provider.dialects.invoke import chunk
from tests.support.proxy import NO_DELETES
from tests.support.sdk_reading import calls_in_events, read_with_sdk

ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc123"
NOVA, LLAMA = "us.amazon.nova-pro-v1:0", "meta.llama3-3-70b-instruct-v1:0"
SECRET = "ghp_" + "a1" * 18
HELLO = [{"role": "user", "content": [{"text": "Hello"}]}]
OPENING = frame("messageStart", {"role": "assistant"})
ENDING = frame("messageStop", {"stopReason": "tool_use"}) + frame("metadata", {"usage": {"inputTokens": 1}})


def start(index, name, **more):
    use = {"toolUseId": f"id_{name}", "name": name, **more}
    return frame("contentBlockStart", {"contentBlockIndex": index, "start": {"toolUse": use}})


def delta(index, event="contentBlockDelta", **fields):
    return frame(event, {"contentBlockIndex": index, "delta": fields})


def arguments(index, piece):
    return delta(index, toolUse={"input": piece})


def stop(index):
    return frame("contentBlockStop", {"contentBlockIndex": index})


def prelude(length, headers_length):
    lengths = struct.pack("!II", length, headers_length)
    return lengths + struct.pack("!I", zlib.crc32(lengths))


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


def tools(*names):
    return [{"toolSpec": {"name": name, "inputSchema": {"json": {"type": "object"}}}} for name in names]


def after_a_call(*content, **more):
    use = {"toolUse": {"toolUseId": "id_1", "name": "get_order", "input": {}}}
    result = {"toolResult": {"toolUseId": "id_1", "content": list(content)}}
    messages = [*HELLO, {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    return {"messages": messages, "toolConfig": {"tools": tools("get_order")}, **more}


BROKEN_FRAMES = [
    (flipped(stop(1), 9), "wrong checksum"),
    (flipped(stop(1), 40), "wrong checksum"),
    (flipped(stop(1), -1), "wrong checksum"),
    (prelude(2**25, 0), "too large"),
    (prelude(2**18, 2**17 + 1), "too large"),
    (prelude(0, 0), "shorter than its headers"),
    (message(header(":event-type", "a") + header(":event-type", "b"), b"{}"), "headers that cannot be read"),
    (message(header(":event-type", "abc")[:-1], b"{}"), "headers that cannot be read"),
    (message(b"\x01a\x63", b"{}"), "headers that cannot be read"),
    (frame("contentBlockStop", b"{,}"), "not JSON"),
]


def test_a_broken_frame_ends_the_stream_in_a_clear_error_and_releases_nothing(serve, provider):
    client = bedrock_client(serve().url)
    words_first, a_call = OPENING + delta(0, text="Hi.") + stop(0), start(1, "get_order") + stop(1)
    for broken, words in [*((each + ENDING, words) for each, words in BROKEN_FRAMES), (ENDING + b"\0\0", "cut off")]:
        provider.replies(Raw([words_first, Pause(begun := threading.Event()), a_call, broken]))
        stream, events = client.converse_stream(modelId=MODEL, messages=HELLO)["stream"], []
        begun.set()

        with pytest.raises(EventStreamError, match=words):
            events.extend(stream)

        assert [next(iter(event)) for event in events] == ["messageStart", "contentBlockDelta", "contentBlockStop"]


def test_headers_of_every_type_are_passed_over():
    sizes = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
    headers = b"".join(bytes([1, 65 + kind, kind]) + bytes(size) for kind, size in sizes.items()) + b"\1z\6\0\1\xff"
    odd = message(headers + header(":event-type", "contentBlockStart"), b'{"start":{"toolUse":{"name":"a"}}}')

    assert readings(gated("converse", OPENING + odd + stop(0) + ENDING)[0]) == [("a", {})]


@pytest.mark.parametrize(
    ("blocks", "found"),
    [
        (start(0, "a") + stop(0), [("a", {})]),
        (start(0, "a", input={"x": 1}) + arguments(0, '{"x":2}') + stop(0), [("a", {"x": 2}), ("a", {"x": 1})]),
        (start(0, "a") + arguments(0, {"x": 1}) + stop(0), [("a", {"x": 1})]),
        (start(0, "a") + delta(0, "other", toolUse={"input": '{"x":1}'}) + stop(0), [("a", {"x": 1})]),
        (
            start(0, "a") + start(1, "b") + arguments(0, '{"x":1}') + stop(0) + stop(1),
            [("a", {"x": 1}), ("b", {}), ("b", {"x": 1})],
        ),
        (start(0, "a") + stop(0) + start(0, "b") + stop(0), [("a", {}), ("b", {})]),
        (start(0, "a") + stop(0) + arguments(0, '{"x":1}'), [("a", NOT_JSON)]),
        (start(0, "a") + arguments(0, '{"x":'), [("a", CUT_OFF)]),
        (start(0, "a") + arguments(0, '{"x":1,"x":2}') + stop(0), [("a", REPEATED_KEY)]),
        (arguments(0, "{}") + stop(0), [("", NAMELESS)]),
        (start(0, "get_order", type="server_tool_use") + stop(0), [("get_order", {})]),
    ],
    ids=[
        *("no arguments", "arguments twice", "an object", "another event", "interleaved", "one index"),
        *("after the stop", "cut off", "repeated key", "no start", "marked as hosted"),
    ],
)
def test_every_way_to_read_a_converse_call_is_judged_and_withheld(blocks, found):
    gate, sent = gated("converse", OPENING + blocks + ENDING, toolConfig={"tools": tools("get_order")})

    assert readings(gate) == found
    denied = sent + gate.withhold("NOTICE")
    assert b"toolUse" not in denied
    assert read_with_sdk("converse", denied, streamed=True) == ("NOTICE", [], "end_turn")


def test_blocks_after_a_denied_call_move_up():
    blocks = (
        start(0, "a") + stop(0) + start(1, "b") + stop(1) + delta(2, text=" and") + stop(2) + start(3, "c") + stop(3)
    )
    gate, sent = gated("converse", OPENING + blocks + ENDING)

    assert read_with_sdk("converse", sent + gate.withhold("!"), streamed=True).text == "\n\n! and\n\n!"


def test_a_whole_reply_keeps_no_trace_of_a_call_that_the_limit_cut():
    use = {"toolUse": {"toolUseId": "1", "name": "secret", "input": {"a": 1}}}
    reply = {"output": {"message": {"content": [use]}}, "stopReason": "max_tokens"}
    gate, _ = gated("converse", reply | {"additionalModelResponseFields": {"content": ["secret"]}}, stream=False)

    assert readings(gate) == [("secret", CUT_OFF)]
    assert json.loads(gate.withhold("!")) == reply | {"output": {"message": {"content": [{"text": "!"}]}}}


def test_converse_usage_has_the_cache_and_the_tier():
    usage = {"inputTokens": 5, "outputTokens": 7, "cacheReadInputTokens": 100, "cacheWriteInputTokens": 30}
    usage["cacheDetails"] = [{"ttl": "1h", "inputTokens": 20}, {"ttl": "5m", "inputTokens": 10}]
    gate, _ = gated("converse", {"usage": usage, "serviceTier": {"type": "flex"}}, stream=False)

    assert gate.reply().usage == Usage(135, 7, cache_read=100, cache_write=30, cache_write_1h=20, tier="flex")


@pytest.mark.parametrize("dialect", ["converse", "invoke"])
def test_a_providers_exception_passes_and_spoils_the_call_before_it(dialect):
    use = {"type": "tool_use", "id": "1", "name": "a", "input": {}}
    begun = OPENING + start(0, "a") + stop(0)
    if dialect == "invoke":
        begun = chunk({"type": "content_block_start", "index": 0, "content_block": use})
    exception = frame("throttlingException", {"message": "Slow down."}, kind="exception")
    gate, sent = gated(dialect, begun + exception)

    assert (readings(gate), gate.error_message) == ([("a", CUT_OFF)], "Slow down.")
    denied = sent + gate.withhold("NOTICE")
    assert (denied.endswith(exception), calls_in_events(dialect, denied, streamed=True)) == (True, [])


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (frame("chunk", {"bytes": "e30*"}), "not base64"),
        (chunk({"choices": [{"delta": {"tool_calls": []}}]}), "not in Anthropic's"),
        (b'{"output": {"message": {}}}', "not in Anthropic's"),
    ],
    ids=["base64", "streamed", "whole"],
)
def test_an_invoke_reply_in_another_format_is_withheld(reply, words):
    with pytest.raises(ProxyError, match=words):
        gated("invoke", reply)


def test_an_arn_reaches_the_provider_as_it_was_encoded_and_rules_see_it_decoded(serve, provider):
    proxy = serve()

    bedrock_client(proxy.url).converse(modelId=ARN, messages=HELLO)

    assert provider.requests[0].path == f"/model/{ARN.replace(':', '%3A').replace('/', '%2F')}/converse"
    assert (proxy.run()["model"], provider.rejections) == (ARN, [])


def test_other_makers_bodies_are_relayed_only_if_they_can_carry_no_calls(serve, provider):
    provider.always(Raw(b'{"embedding": [1]}'))
    proxy = serve()
    client = bedrock_client(proxy.url)
    refused = [
        (NOVA, {"messages": HELLO, "toolConfig": {"tools": tools("a")}}),
        ("openai.gpt-oss-120b-1:0", opening("invoke")[1]),
        ("cohere.command-r-v1:0", {"message": "Hi", "documents": []}),
        (LLAMA, {"prompt": "Hi", "tools": []}),
        (ARN, {"messages": HELLO}),
        (ARN, {"something": "new"}),
    ]
    for model, body in refused:
        with pytest.raises(ClientError, match=f'ValidationException.*refused for "{model}".*Use Converse'):
            client.invoke_model(modelId=model, body=json.dumps(body))
    assert provider.requests == []

    for model, body in [("amazon.titan-embed-text-v2:0", '{"inputText": "Hi"}'), (ARN, '{"texts": ["Hi"]}')]:
        assert client.invoke_model(modelId=model, body=body)["body"].read() == b'{"embedding": [1]}'
        assert provider.requests[-1].body == body.encode()
    assert (proxy.runs(), provider.rejections) == ([], [])


@pytest.mark.parametrize("dialect", ["converse", "invoke"])
def test_a_denial_and_a_stop_are_402_with_a_name(dialect, serve, provider):
    provider.replies(call("delete_order"), call("get_order"))
    proxy = serve(NO_DELETES + "on_deny: error\nlimits: {session: {turns: 1}}")

    for words in ("Denied", "budget"):
        response = proxy.post(*opening(dialect, prompt=words), headers={"x-checkrein-session": "one"})

        assert (response.status_code, response.headers["x-amzn-errortype"]) == (402, "ValidationException")
        assert words in response.json()["message"]


def test_a_count_of_tokens_is_masked_and_profiles_are_listed(serve, provider):
    provider.always(Raw(b'{"inputTokens": 9}'))
    proxy = serve("default: allow\noutputs: {redact: true}")
    client, invocation = bedrock_client(proxy.url), json.dumps(opening("invoke", prompt=SECRET)[1])

    client.count_tokens(modelId=MODEL, input={"invokeModel": {"body": invocation}})
    counted = client.count_tokens(modelId=MODEL, input={"converse": after_a_call({"text": SECRET})})

    inner = json.loads(base64.b64decode(provider.requests[0].json["input"]["invokeModel"]["body"]))
    assert (inner["max_tokens"], SECRET in str(inner), SECRET in str(provider.requests[1].json)) == (999, False, False)
    assert counted["inputTokens"] == 9
    assert proxy.http.get(f"{proxy.url}/inference-profiles?type=SYSTEM_DEFINED").status_code == 200
    assert (proxy.runs(), provider.rejections) == ([], [])


def test_results_of_every_kind_are_edited_into_blocks_that_bedrock_takes(serve, provider):
    proxy = serve("default: allow\noutputs: {max_chars: 500, redact: true, say_empty: true}")
    image = {"image": {"format": "png", "source": {"bytes": "AAAA"}}}
    found = {"searchResult": {"source": "s", "title": "t", "content": [{"text": SECRET}]}}

    def as_sent(*content):
        assert proxy.post(f"/model/{MODEL}/converse", after_a_call(*content)).is_success
        return provider.requests[-1].json["messages"][-1]["content"][0]["toolResult"]["content"]

    rows, picture = as_sent({"json": {"key": SECRET, "rows": list(range(900))}}, image)
    assert (rows["json"]["rows"][:2], len(json.dumps(rows)) < 700, picture) == ([0, 1], True, image)
    assert SECRET not in str([rows, as_sent(found)])
    assert "returned nothing" in as_sent()[0]["text"]
    assert "returned nothing" in as_sent({"json": {}})[0]["text"]


def test_a_cache_point_is_no_tool_and_no_attachment():
    point = {"cachePoint": {"type": "default"}}
    messages = [{"role": "user", "content": [{"guardContent": {"text": {"text": "Hi"}}}, point]}]
    request = read_request("converse", messages=messages, toolConfig={"tools": [*tools("a", "b"), point]})

    request.edit_tools(hidden=["a", "b"], notes={})

    assert (request.prompt.newest.user_text, request.prompt.newest.attachments) == (["Hi"], [])
    assert (request.prompt.tool_count, request.body["toolConfig"]["tools"]) == (2, [*tools("b"), point])


def test_a_thinking_budget_stays_below_the_output_limit():
    native = {"thinking": {"type": "enabled", "budget_tokens": 8000}}
    request = read_request("converse", additionalModelRequestFields=native, inferenceConfig={"temperature": 1})

    request.limit_output(3000)

    assert request.body["inferenceConfig"] == {"temperature": 1, "maxTokens": 3000}
    assert request.body["additionalModelRequestFields"]["thinking"]["budget_tokens"] == 1500
    assert (request.least_output_tokens, request.temperature) == (1025, None)


def test_a_final_turn_keeps_the_tools_that_a_history_with_calls_needs():
    config = {"tools": tools("get_order"), "toolChoice": {"any": {}}}
    _, first = request_for(f"/model/{NOVA}/converse", {"messages": HELLO, "toolConfig": config})
    _, later = request_for(f"/model/{NOVA}/converse", after_a_call({"text": "ok"}, toolConfig=config))

    first.turn_tools_off()
    later.turn_tools_off()

    assert first.body == {"messages": HELLO}
    assert later.body["toolConfig"] == {"tools": tools("get_order")}
    assert "No more tools" in later.body["messages"][-1]["content"][0]["toolResult"]["content"][-1]["text"]


@pytest.mark.parametrize(("model", "status"), [(MODEL, "error"), (NOVA, "error"), (LLAMA, None)])
def test_only_a_model_that_takes_a_status_gets_one_when_it_is_steered(model, status, serve, provider):
    provider.replies(call("delete_order"))
    body = {"messages": HELLO, "toolConfig": {"tools": tools("delete_order")}}

    serve(NO_DELETES + "on_deny: steer").post(f"/model/{model}/converse", body)

    assert provider.requests[1].json["messages"][-1]["content"][0]["toolResult"].get("status") == status


def test_the_roles_still_alternate_when_an_interrupted_wait_is_removed():
    waiting = {"role": "assistant", "content": [{"text": "[checkrein] Waiting for a person to approve it.\n"}]}
    request = read_request("converse", messages=[*HELLO, waiting, *HELLO])

    request.repair([])

    assert request.body["messages"] == [{"role": "user", "content": 2 * HELLO[0]["content"]}]


def test_hidden_calls_are_not_put_into_a_request_that_declares_no_tools(serve, provider):
    provider.replies(call("delete_order"), "I cannot.")
    proxy, path = serve(NO_DELETES + "on_deny: steer"), f"/model/{NOVA}/converse"
    reply = proxy.post(path, {"messages": HELLO, "toolConfig": {"tools": tools("delete_order")}}).json()

    assert proxy.post(path, {"messages": [*HELLO, reply["output"]["message"], *HELLO]}).is_success


@pytest.mark.parametrize(("client", "status"), [("claude-cli/2.1.358 (external, cli)", 402), ("Boto3/1.45.8", 400)])
def test_claude_code_gets_402_for_any_error_that_a_retry_would_not_mend(client, status, serve):
    assert serve().post(opening("invoke")[0], b"{", headers={"user-agent": client}).status_code == status


def test_invoke_is_priced_by_the_tier_in_its_header(serve, provider):
    reply = b'{"type": "message", "content": [], "usage": {"input_tokens": 1000}}'
    provider.replies(*(Raw(reply, headers={"X-Amzn-Bedrock-Service-Tier": tier}) for tier in ("default", "priority")))
    proxy = serve()

    standard, priority = (proxy.run(proxy.post(*opening("invoke"))) for _ in range(2))

    assert standard["priced"] == "exact"
    assert priority["priced"] == "estimated" or priority["usd"] > standard["usd"]


def test_boto3_is_told_why_a_path_that_is_no_route_is_refused(serve, provider):
    client = bedrock_client(serve().url)

    with pytest.raises(client.exceptions.ValidationException, match="/model/a b/converse is refused"):
        client.converse(modelId="a b", messages=[{"role": "user", "content": [{"text": "Hi"}]}])

    assert provider.requests == []
