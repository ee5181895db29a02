"""Real provider traffic, cut into random chunks and sent through the proxy."""

import json
import random

import pytest

from tests.support.bodies import DIALECTS, events_in
from tests.support.provider import Raw
from tests.support.proxy import ALLOW_ALL, DENY_ALL
from tests.support.sdk_reading import read_with_sdk
from tests.support.shared import read_lines

REFUSED = {"background", "conversation"}
CUT_OFF = {"args-invalid-json", "calls-with-finish:length"}


def exchanges(dialect):
    for conversation in read_lines("recordings"):
        for number, exchange in enumerate(conversation["exchanges"]):
            if exchange["dialect"] == dialect and not REFUSED & set(exchange["tags"]):
                yield f"{conversation['id']} #{number}", exchange


def replay(proxy, provider, name, exchange):
    body, rng = exchange["body"].encode(), random.Random(name)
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


def ended_in_error(response):
    last = (events_in(response.content) or [{}])[-1]
    return response.is_error or bool(last.get("error")) or last.get("type") == "response.failed"


def forces_structure(request):
    choices = json.dumps(
        {key: value for key, value in request.items() if key not in ("messages", "input", "contents", "tools")}
    )
    return any(word in choices for word in ('"required"', '"any"', '"ANY"', '"name"', "json"))
