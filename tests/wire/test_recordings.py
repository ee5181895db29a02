"""Real provider traffic, cut into random chunks and sent through the proxy."""

import base64
import json
import random

import pytest

from tests.support.bodies import DIALECTS, MORE_DIALECTS, events_in
from tests.support.provider import Raw
from tests.support.proxy import ALLOW_ALL, DENY_ALL
from tests.support.sdk_reading import calls_in_events, read_with_sdk
from tests.support.shared import read_lines

STORED = {"background", "conversation"}  # tests/stateful replays these.
CUT_OFF = {"args-invalid-json", "calls-with-finish:length"}


def exchanges(dialect):
    for conversation in read_lines("recordings"):
        for number, exchange in enumerate(conversation["exchanges"]):
            if exchange["dialect"] == dialect and not STORED & set(exchange["tags"]):
                yield f"{conversation['id']} #{number}", exchange


def protocol_exchanges(dialect):
    rows = enumerate(read_lines("protocols"))
    return [(f"{row['source']['path']} #{at}", row) for at, row in rows if row["protocol"] == dialect]


def body_of(exchange):
    return base64.b64decode(exchange["body_base64"]) if exchange.get("body_base64") else exchange["body"].encode()


def replay(proxy, provider, name, exchange):
    body, rng = body_of(exchange), random.Random(name)
    cuts = sorted(rng.sample(range(len(body)), min(len(body), 25)))
    chunks = [body[start:end] for start, end in zip([0, *cuts], [*cuts, len(body)], strict=True) if end > start]
    provider.reset()
    provider.replies(Raw(chunks, status=exchange["status"], content_type=exchange["content_type"]))
    # A run of its own, so that its tokens are this exchange's alone.
    return proxy.post(f"/run/{rng.getrandbits(64)}{exchange['path']}", exchange["request"])


def without_unasked_usage(exchange):
    request, body = exchange["request"], exchange["body"].encode()
    if exchange["dialect"] != "chat" or (request.get("stream_options") or {}).get("include_usage"):
        return body
    frames = body.split(b"\n\n")
    return b"\n\n".join(f for f in frames if not any(e.get("usage") and not e.get("choices") for e in events_in(f)))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_allow_all_passes_every_byte_and_counts_every_token(dialect, serve, provider):
    proxy = serve(ALLOW_ALL)
    for name, exchange in exchanges(dialect):
        response = replay(proxy, provider, name, exchange)
        run, usage = proxy.run(response), exchange["usage"]

        if CUT_OFF & set(exchange["tags"]):
            assert b"unreadable-call" in response.content, name
        else:
            assert (response.status_code, response.content) == (exchange["status"], without_unasked_usage(exchange)), (
                name
            )
            proposed = [(event["tool"], event["args"]) for event in proxy.events("call.proposed", run)]
            if "item:mcp_approval_request" not in exchange["tags"]:
                assert proposed == [(call["name"], call["arguments"] or {}) for call in exchange["tool_calls"]], name
        if usage:
            assert (run["input_tokens"], run["output_tokens"], run["estimated"]) == (
                usage["input"],
                usage["output"],
                False,
            ), name
        else:
            assert run["estimated"] == (exchange["status"] == 200 and "event:error" not in exchange["tags"]), name


@pytest.mark.parametrize("dialect", DIALECTS)
def test_deny_all_yields_no_call_and_still_parses(dialect, serve, provider):
    proxy, parsed = serve(DENY_ALL), 0
    for name, exchange in exchanges(dialect):
        if not exchange["tool_calls"] and "item:mcp_approval_request" not in exchange["tags"]:
            if "tool_use_failed" not in exchange["body"]:
                assert replay(proxy, provider, name, exchange).content == without_unasked_usage(exchange), name
            continue
        response = replay(proxy, provider, name, exchange)

        assert "[checkrein] Denied" in response.text, name
        for event in proxy.events("call.proposed", proxy.run(response)):
            assert not event["call_id"] or event["call_id"] not in response.text, name
        if "json-array-stream" in exchange["tags"]:
            assert "functionCall" not in json.dumps(response.json()), name
        elif exchange["label_check"].startswith("sdk-raises"):
            assert not any(f'"{key}":' in response.text for key in ("tool_calls", "functionCall", "call_id")), name
        elif ended_in_error(response):
            assert forces_structure(exchange["request"]), name
        else:
            reading = read_with_sdk(dialect, response.content, "stream" in exchange["tags"])
            assert reading.calls == [], name
            assert "[checkrein] Denied" in reading.text, name
            assert reading.finish in ("stop", "length", "completed", "end_turn", "STOP"), name
            parsed += 1
    assert parsed > 50


@pytest.mark.parametrize("dialect", MORE_DIALECTS)
def test_allow_all_passes_every_byte_both_ways_in_the_other_protocols(dialect, serve, provider):
    proxy = serve(ALLOW_ALL)
    for name, exchange in protocol_exchanges(dialect):
        response = replay(proxy, provider, name, exchange)
        run, (received,) = proxy.run(response), provider.requests

        assert (response.status_code, response.content) == (exchange["status"], body_of(exchange)), name
        assert (received.path, received.body) == (exchange["path"], response.request.content), name
        proposed = [(event["tool"], event["args"]) for event in proxy.events("call.proposed", run)]
        assert proposed == [(call["name"], call["arguments"]) for call in exchange["calls"]], name
        usage = exchange["usage"] or {"input": 0, "output": 0}
        counted = {"input": run["input_tokens"], "output": run["output_tokens"]}
        assert (counted, run["estimated"]) == (usage, False), name


@pytest.mark.parametrize("dialect", MORE_DIALECTS)
def test_deny_all_yields_no_call_and_still_parses_in_the_other_protocols(dialect, serve, provider):
    proxy, parsed = serve(DENY_ALL), 0
    for name, exchange in protocol_exchanges(dialect):
        if not exchange["calls"]:
            continue
        response, streamed = replay(proxy, provider, name, exchange), "stream" in exchange["tags"]

        assert calls_in_events(dialect, body_of(exchange), streamed), name
        assert not any(call["id"] and call["id"].encode() in response.content for call in exchange["calls"]), name
        if "server-tool" not in exchange["tags"]:
            assert calls_in_events(dialect, response.content, streamed) == [], name
        if {"forced-tool", "json-answer"} & set(exchange["tags"]):
            assert "[checkrein] Denied" in error_in(dialect, response), name
        else:
            reading = read_with_sdk(dialect, response.content, streamed)
            assert reading.calls == [], name
            assert "[checkrein] Denied" in reading.text, name
            assert reading.finish in ("stop", "completed", "end_turn"), name
            parsed += 1
    assert parsed


def error_in(dialect, response):
    if response.is_error:
        return response.text
    with pytest.raises(Exception, match="checkrein") as raised:
        read_with_sdk(dialect, response.content, streamed=True)
    return str(raised.value)


def ended_in_error(response):
    last = (events_in(response.content) or [{}])[-1]
    return response.is_error or bool(last.get("error")) or last.get("type") == "response.failed"


def forces_structure(request):
    choices = json.dumps(
        {key: value for key, value in request.items() if key not in ("messages", "input", "contents", "tools")}
    )
    return any(word in choices for word in ('"required"', '"any"', '"ANY"', '"name"', "json"))
