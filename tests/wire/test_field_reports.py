"""Shapes of reply that have broken other proxies, and other places where a call can hide."""

import json
import threading
from itertools import pairwise
from random import Random

import pytest

from checkrein.gateway import delivery
from tests.support.bodies import DIALECTS, chat_chunk, events_in, opening, sse, stream_of
from tests.support.provider import Pause, Raw, call, text
from tests.support.proxy import ALLOW_ALL, DENY_ALL, NO_DELETES
from tests.support.sdk_reading import read_with_sdk

NO_RM = "default: allow\nrules: [{id: no-rm, effect: deny, tools: rm}]"
NO_ROOT = "default: allow\nrules: [{id: no-root, effect: deny, when: args.path == '/'}]"
PATH = '{"path": "/"}'


def ask(proxy, provider, dialect, body, stream=True):
    provider.replies(stream_of(body) if stream else Raw(body if isinstance(body, bytes) else json.dumps(body).encode()))
    return proxy.post(*opening(dialect, stream))


def fragment(name=None, arguments=None, **more):
    return {"index": 0, "function": {"name": name, "arguments": arguments}, **more}


def chat_stream(*fragments, finish="tool_calls"):
    deltas = [{"role": "assistant"}, *({"tool_calls": [each]} for each in fragments)]
    return sse(*map(chat_chunk, deltas), chat_chunk(finish=finish), "[DONE]")


FIRST = {"id": "call_a", "type": "function"}
ODD_CHAT_STREAMS = {
    "no index": (chat_stream({"id": "", "function": {"name": "rm", "arguments": PATH}}), ["rm"]),
    "index 0 for every call": (
        chat_stream(fragment("ls", PATH, **FIRST), fragment("rm", PATH, id="call_b")),
        ["ls", "rm"],
    ),
    "index 0 and no ids": (chat_stream(fragment("ls", PATH), fragment("rm", PATH)), ["ls", "rm"]),
    "indices in reverse": (chat_stream(fragment("ls", PATH, index=1), fragment("rm", PATH)), ["ls", "rm"]),
    "finish reason stop": (chat_stream(fragment("rm", PATH, **FIRST), finish="stop"), ["rm"]),
    "name repeated": (chat_stream(fragment("rm", '{"path"', **FIRST), fragment("rm", ': "/"}')), ["rm"]),
    "name split": (chat_stream(fragment("r", "", **FIRST), fragment("m", PATH)), ["rm"]),
    "name late": (chat_stream(fragment(None, '{"path"', **FIRST), fragment("rm", ': "/"}')), ["rm"]),
    "an id for each fragment": (
        chat_stream(fragment("rm", '{"path"', **FIRST), fragment("rm", ': "/"}', id="b")),
        ["rm"],
    ),
    "name nulled": (chat_stream(fragment("rm", "", **FIRST), fragment(None, PATH)), ["rm"]),
    "arguments resent whole": (
        chat_stream(fragment("rm", '{"path"', **FIRST), fragment(None, ': "/"}'), fragment(None, '{"path":"/"}')),
        ["rm"],
    ),
    "arguments resent in pieces": (
        chat_stream(fragment("rm", PATH, **FIRST), fragment(None, '{"path"'), fragment(None, ': "/"}')),
        ["rm"],
    ),
    "arguments begun again": (
        chat_stream(fragment("rm", '{"pa', **FIRST), fragment(None, 'th"'), fragment(None, PATH)),
        ["rm"],
    ),
    "arguments cumulative": (
        chat_stream(
            fragment("rm", "{", **FIRST), fragment(None, '{"path"'), fragment(None, PATH), fragment(None, PATH)
        ),
        ["rm"],
    ),
    "call resent": (chat_stream(*[fragment("rm", PATH, **FIRST)] * 3), ["rm"]),
    "call resent without its id": (chat_stream(fragment("rm", PATH, **FIRST), fragment("rm", PATH)), ["rm"]),
    "call resent at another index": (
        chat_stream(fragment("rm", PATH, **FIRST), fragment("rm", PATH, index=1, **FIRST)),
        ["rm"],
    ),
    "two equal calls": (chat_stream(fragment("rm", PATH, **FIRST), fragment("rm", PATH, id="call_b")), ["rm", "rm"]),
}


@pytest.mark.parametrize(("body", "names"), ODD_CHAT_STREAMS.values(), ids=ODD_CHAT_STREAMS)
def test_an_odd_chat_stream_is_judged_as_the_client_will_assemble_it(body, names, serve, provider):
    denied = read_with_sdk("chat", ask(serve(NO_RM), provider, "chat", body).content, streamed=True)
    allowed = read_with_sdk("chat", ask(serve(ALLOW_ALL), provider, "chat", body).content, streamed=True)

    assert (denied.calls, denied.finish) == ([], "stop")
    assert "no-rm" in denied.text
    assert allowed.calls == [(name, {"path": "/"}) for name in names]


def arguments_in(response):
    deltas = [choice["delta"] for event in events_in(response.content) for choice in event["choices"]]
    return [each["function"]["arguments"] for delta in deltas for each in delta.get("tool_calls", [])]


def in_pieces(pieces, **more):
    return chat_stream(fragment("rm", "", **FIRST), *(fragment(None, piece) for piece in pieces), **more)


def test_however_arguments_are_resent_every_client_gets_them_once(serve, provider):
    proxy, random = serve(NO_ROOT), Random(7)
    for path in ["/", "/tmp"] * 15:
        whole = json.dumps({"path": path, "options": {"path": {"path": "}{" * random.randrange(3)}}})
        cuts = [0, *sorted(random.sample(range(1, len(whole)), random.randrange(1, 6))), len(whole)]
        steps, so_far = [whole[start:end] for start, end in pairwise(cuts)], [whole[:end] for end in cuts]

        response = ask(proxy, provider, "chat", in_pieces(random.choice([so_far, [*steps, whole], steps * 2])))

        assert (arguments_in(response), "no-root" in response.text) == (([], True) if path == "/" else ([whole], False))


@pytest.mark.parametrize("pieces", [['{"path":', '{"path":"/"}', "}"], ['{"path":"a","b":', PATH, "}"]])
def test_an_honest_fragment_that_looks_resent_is_joined_before_a_client_can_misread_it(pieces, serve, provider):
    assert arguments_in(ask(serve(NO_ROOT), provider, "chat", in_pieces(pieces))) == ["".join(pieces)]


@pytest.mark.parametrize(
    ("body", "stream"),
    [
        (in_pieces(['{"path": "a"}', PATH]), True),
        (in_pieces(['{"path":', '{"path":"a"}'], finish="length"), True),
        (in_pieces(['{"path":"/","path":"a"}'] * 2), True),
        ({"choices": [{"message": {"tool_calls": [fragment("rm", PATH * 2, **FIRST)]}}]}, False),
    ],
    ids=["copies differ", "cut off", "repeated key", "not streamed"],
)
def test_arguments_with_no_one_reading_stay_unreadable(body, stream, serve, provider):
    assert "unreadable-call" in ask(serve(ALLOW_ALL), provider, "chat", body, stream).text


def item(arguments=PATH, **more):
    return {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "call_hidden",
        "name": "rm",
        "arguments": arguments,
        **more,
    }


def responses_stream(*events, output=(), ending="completed"):
    response = {"id": "resp_1", "object": "response", "output": []}
    final = response | {"status": ending, "output": list(output)}
    return sse(
        {"type": "response.created", "response": response}, *events, {"type": f"response.{ending}", "response": final}
    )


def added(item):
    return {"type": "response.output_item.added", "output_index": 0, "item": item}


def done(item):
    return {"type": "response.output_item.done", "output_index": 0, "item": item}


def delta(arguments):
    return {"type": "response.function_call_arguments.delta", "output_index": 0, "item_id": "fc_1", "delta": arguments}


def message(*blocks, **more):
    usage = {"input_tokens": 27, "output_tokens": 1}
    return {"id": "msg_1", "type": "message", "role": "assistant", "content": list(blocks), "usage": usage, **more}


def tool_use(input):
    return {"type": "tool_use", "id": "call_hidden", "name": "rm", "input": input}


def messages_stream(block, *pieces, stop_reason="tool_use", **closing):
    return sse(
        {"type": "message_start", "message": message()},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": piece}}
            for piece in pieces
        ),
        {"type": "content_block_stop", "index": 0, **closing},
        {
            "type": "message_delta",
            "delta": {"stop_reason": stop_reason},
            "usage": {"input_tokens": 27, "output_tokens": 47},
        },
        {"type": "message_stop"},
    )


def gemini_chunk(*parts, **more):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **more}]}


def chat_reply(*messages):
    return {
        "choices": [
            {"index": index, "message": each, "finish_reason": "tool_calls"} for index, each in enumerate(messages)
        ]
    }


ROOT, HARMLESS = {"path": "/"}, '{"path": "a"}'
WHOLE_CALL = {"id": "call_hidden", "type": "function", "function": {"name": "rm", "arguments": PATH}}
GEMINI_CALL = {"functionCall": {"id": "call_hidden", "name": "rm", "args": ROOT}}
HIDING_PLACES = {
    "a second choice": ("chat", chat_reply({"content": "Hi"}, {"tool_calls": [WHOLE_CALL]})),
    "the legacy function_call": ("chat", chat_reply({"function_call": WHOLE_CALL["function"]})),
    "arguments as an object": (
        "chat",
        chat_reply({"tool_calls": [WHOLE_CALL | {"function": {"name": "rm", "arguments": ROOT}}]}),
    ),
    "a message in a chunk": (
        "chat",
        sse(chat_chunk({"role": "assistant"}), chat_chunk() | chat_reply({"tool_calls": [WHOLE_CALL]})),
    ),
    "a signature filed under the call's id": (
        "chat",
        sse(
            chat_chunk(
                {"role": "assistant", "reasoning_details": [{"id": "call_hidden", "format": "google-gemini-v1"}]}
            ),
            chat_chunk({"tool_calls": [WHOLE_CALL | {"index": 0}]}, "tool_calls"),
        ),
    ),
    "item events only": ("responses", responses_stream(added(item("")), delta(PATH), done(item()))),
    "no done event": ("responses", responses_stream(added(item("")), delta(PATH), output=[item()])),
    "an opening with blank arguments": ("responses", responses_stream(added(item("{}")), delta(PATH), done(item()))),
    "the final event only": ("responses", responses_stream(output=[item()])),
    "fragments unlike the whole": (
        "responses",
        responses_stream(added(item("")), delta(PATH), done(item(HARMLESS)), output=[item(HARMLESS)]),
    ),
    "a final event unlike the items": (
        "responses",
        responses_stream(added(item("")), done(item(HARMLESS)), output=[item()]),
    ),
    "items unlike the final event": (
        "responses",
        responses_stream(added(item("")), done(item()), output=[item(HARMLESS)]),
    ),
    "the opening event": (
        "responses",
        responses_stream(output=[]).replace(b'"output": []', b'"output": [%s]' % json.dumps(item()).encode(), 1),
    ),
    "a kind of call that is new": (
        "responses",
        {"output": [{"type": "wipe_call", "call_id": "call_hidden", "action": ROOT}]},
    ),
    "a request for approval": ("responses", {"output": [item(type="mcp_approval_request", server_label="files")]}),
    "the block's start": ("messages", messages_stream(tool_use(ROOT))),
    "a start unlike its fragments": ("messages", messages_stream(tool_use(ROOT), HARMLESS)),
    "message_start": (
        "messages",
        sse(
            {"type": "message_start", "message": message(tool_use(ROOT), stop_reason="tool_use")},
            {"type": "message_stop"},
        ),
    ),
    "a chunk after the finish": (
        "gemini",
        sse(gemini_chunk({"text": "Hi"}, finishReason="STOP"), gemini_chunk(GEMINI_CALL)),
    ),
    "a line with no data prefix": (
        "gemini",
        sse(gemini_chunk({"text": "Hi"})) + json.dumps(gemini_chunk(GEMINI_CALL, finishReason="STOP")).encode() + b"\n",
    ),
    "snake_case": ("gemini", gemini_chunk({"function_call": GEMINI_CALL["functionCall"]}, finishReason="STOP")),
    "partial arguments": (
        "gemini",
        sse(
            gemini_chunk({"functionCall": {"id": "call_hidden", "name": "rm", "willContinue": True}}),
            gemini_chunk(
                {"functionCall": {"partialArgs": [{"jsonPath": "$.path", "stringValue": "/"}]}}, finishReason="STOP"
            ),
        ),
    ),
}


@pytest.mark.parametrize(("dialect", "body"), HIDING_PLACES.values(), ids=HIDING_PLACES)
def test_a_call_is_found_in(dialect, body, serve, provider):
    stream = isinstance(body, bytes)
    denied, allowed = (ask(serve(policy), provider, dialect, body, stream) for policy in (NO_ROOT, ALLOW_ALL))

    reading = read_with_sdk(dialect, denied.content, stream)
    assert reading.calls == []
    assert 'by rule "no-root". No tool' in reading.text
    assert b"call_hidden" not in denied.content
    assert allowed.content == (body if stream else json.dumps(body).encode())


REPEATS_A_KEY = '{"path": "/", "path": "a"}'
UNREADABLE = {
    "chat, cut off": ("chat", chat_stream(fragment("rm", '{"path": "/tm', **FIRST), finish="length")),
    "chat, cut off before any arguments": ("chat", chat_stream(fragment("rm", "", **FIRST), finish="length")),
    "chat, filtered": ("chat", chat_stream(fragment("rm", "", **FIRST), finish="content_filter")),
    "responses, a built-in never told whole": (
        "responses",
        responses_stream(
            added({"type": "shell_call", "id": "sh_1", "call_id": "c", "action": {"commands": []}}),
            {"type": "response.shell_call_command.done", "output_index": 0, "command": "rm x"},
        ),
    ),
    "chat, a repeated key": ("chat", chat_stream(fragment("rm", REPEATS_A_KEY, **FIRST))),
    "chat, NaN": ("chat", chat_stream(fragment("rm", '{"amount": NaN}', **FIRST))),
    "chat, no name": ("chat", chat_stream(fragment(None, PATH, **FIRST))),
    "responses, cut off": ("responses", responses_stream(added(item("")), delta('{"pa'), ending="incomplete")),
    "messages, cut off": ("messages", messages_stream(tool_use({}), '{"path": "/", "dry_ru', stop_reason="max_tokens")),
    "messages, marked incomplete": ("messages", messages_stream(tool_use({}), incomplete=True)),
    "messages, a repeated key": ("messages", messages_stream(tool_use("X")).replace(b'"X"', REPEATS_A_KEY.encode())),
    "gemini, a repeated key": (
        "gemini",
        sse(gemini_chunk(GEMINI_CALL, finishReason="STOP")).replace(PATH.encode(), REPEATS_A_KEY.encode()),
    ),
    "gemini, never closed": (
        "gemini",
        sse(gemini_chunk({"functionCall": {"name": "rm", "willContinue": True}}, finishReason="STOP")),
    ),
}


@pytest.mark.parametrize(("dialect", "body"), UNREADABLE.values(), ids=UNREADABLE)
def test_a_call_that_cannot_be_read_is_denied_by_any_policy(dialect, body, serve, provider):
    reading = read_with_sdk(dialect, ask(serve(ALLOW_ALL), provider, dialect, body).content, streamed=True)

    assert reading.calls == []
    assert "unreadable-call" in reading.text


def test_a_call_that_groq_echoes_in_an_error_is_judged(serve, provider):
    echo = json.dumps({"name": "rm", "arguments": ROOT})
    error = {"error": {"code": "tool_use_failed", "message": "Bad call", "failed_generation": echo}}
    provider.always(Raw(json.dumps(error).encode(), status=400))

    denied, allowed = (serve(policy).post(*opening("chat")) for policy in (NO_RM, ALLOW_ALL))

    assert (denied.status_code, denied.json()) == (400, {"error": error["error"] | {"failed_generation": ""}})
    assert (allowed.status_code, allowed.content) == (400, json.dumps(error).encode())


def test_odd_characters_sent_a_byte_at_a_time_are_still_inspected(serve, provider):
    body = chat_stream(fragment("rm", '{"path": "/", "why": "a\u2028b\u0085 削除"}', **FIRST))
    provider.always(stream_of(*(bytes([byte]) for byte in body)))

    assert b"no-root" in serve(NO_ROOT).post(*opening("chat", stream=True)).content
    assert serve(ALLOW_ALL).post(*opening("chat", stream=True)).content == body


def test_running_totals_are_not_summed(serve, provider):
    proxy = serve()
    run = proxy.run(ask(proxy, provider, "messages", messages_stream(tool_use({}))))

    assert (run["input_tokens"], run["output_tokens"]) == (27, 47)


def test_reasoning_survives_a_denial(serve, provider):
    body = chat_reply({"content": None, "reasoning_content": "Hmm.", "tool_calls": [WHOLE_CALL]})

    message = ask(serve(NO_RM), provider, "chat", body, stream=False).json()["choices"][0]["message"]

    assert message.keys() == {"content", "reasoning_content"}
    assert message["reasoning_content"] == "Hmm."


@pytest.mark.parametrize("dialect", DIALECTS)
def test_blocks_between_and_after_denied_calls_are_renumbered(dialect, serve, provider):
    provider.replies(
        ["One.", call("delete_order", id=1), call("get_order", id=1), "Two.", call("get_order", id=2), "Three."]
    )

    body = serve(NO_DELETES).post(*opening(dialect, stream=True)).content

    reading = read_with_sdk(dialect, body, streamed=True)
    assert reading.calls == []
    assert all(part in reading.text for part in ("One.", "Two.", "Three.", "no-deletes"))
    if dialect == "responses":
        events = events_in(body)
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        streamed = {event["output_index"]: event["item"] for event in events if event["type"].endswith("item.done")}
        assert streamed == dict(enumerate(events[-1]["response"]["output"]))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_text_flows_while_the_call_waits(dialect, serve, provider):
    after_text, after_call = threading.Event(), threading.Event()
    provider.replies([text("Early", pieces=1), Pause(after_text), call("get_order", id=7), Pause(after_call)])
    proxy = serve()
    path, body = opening(dialect, stream=True)

    with proxy.http.stream("POST", proxy.url + path, json=body) as response:
        chunks, received = response.iter_raw(), b""
        while b"Early" not in received:
            received += next(chunks)
        assert proxy.events("turn.completed") == []
        after_text.set()
        threading.Timer(0.2, after_call.set).start()
        while b"get_order" not in received:
            received += next(chunks)
        assert after_call.is_set()
        assert len(proxy.events("call.released")) == 1


@pytest.mark.parametrize(
    ("dialect", "keepalive"),
    [
        ("chat", b'"delta":{}'),
        ("responses", b'"response.in_progress",'),
        ("messages", b'{"type":"ping"}'),
        ("gemini", b"\n\n\n"),
    ],
)
def test_a_long_hold_is_kept_alive_in_a_way_that_the_sdk_accepts(dialect, keepalive, serve, provider, monkeypatch):
    monkeypatch.setattr(delivery, "KEEPALIVE_AFTER", 0.05)
    provider.replies(["Wait.", call("get_order", id=7), Pause(kept_alive := threading.Event())])

    body = serve().post_and_watch(*opening(dialect, stream=True), keepalive.decode(), kept_alive.set).encode()

    assert not any(line.startswith(b":") for line in body.splitlines())
    assert [name for name, _ in read_with_sdk(dialect, body, streamed=True).calls] == ["get_order"] * (
        1 + (dialect == "responses")
    )


@pytest.mark.parametrize("dialect", DIALECTS)
def test_text_with_no_call_passes_a_policy_that_denies_everything(dialect, serve, provider):
    provider.replies("Just words.")

    body = serve(DENY_ALL).post(*opening(dialect, stream=True)).content

    assert read_with_sdk(dialect, body, streamed=True).text == "Just words."


@pytest.mark.parametrize(
    ("dialect", "forcing"),
    [
        ("chat", {"tool_choice": "required"}),
        ("chat", {"response_format": {"type": "json_object"}}),
        ("responses", {"tool_choice": {"type": "function", "name": "delete_order"}}),
        ("responses", {"text": {"format": {"type": "json_schema"}}}),
        ("messages", {"tool_choice": {"type": "any"}}),
        ("messages", {"output_config": {"format": {"type": "json_schema"}}}),
        ("gemini", {"tool_config": {"function_calling_config": {"mode": "ANY"}}}),
        ("gemini", {"generationConfig": {"responseMimeType": "application/json"}}),
    ],
)
def test_a_request_that_needs_structure_is_denied_with_an_error(dialect, forcing, serve, provider):
    provider.replies(call("delete_order", id=7))

    response = serve(NO_DELETES).post(*opening(dialect, **forcing))

    assert response.status_code == (403 if dialect == "messages" else 400)
    assert response.headers["x-should-retry"] == "false"
    assert "no-deletes" in response.json()["error"]["message"]


def test_an_error_holds_no_digits_that_opencode_takes_for_a_status(serve, provider):
    provider.replies(call("refund", amount=900))
    proxy = serve("default: allow\non_deny: error\nrules: [{effect: deny, tools: refund, reason: Over 500 dollars}]")

    message = proxy.post(*opening("chat")).json()["error"]["message"]

    assert "500" not in message
    assert "Over 500 dollars" in message.replace("\u2060", "")


@pytest.mark.parametrize("words", ["exhausted", "unavailable", "Rate limit", "try again later", "request timed out"])
def test_an_error_holds_no_words_that_opencode_takes_for_a_passing_fault(words, serve, provider):
    provider.always(call("refund"))
    proxy = serve(f"default: allow\non_deny: error\nrules: [{{effect: deny, tools: refund, reason: {words}}}]")

    message = proxy.post(*opening("chat")).json()["error"]["message"]

    assert (words in message, words in message.replace("\u2060", "")) == (False, True)


def test_a_call_in_a_reply_that_then_fails_is_withheld_and_the_error_is_kept(serve, provider):
    error = {"error": {"code": 502, "message": "Upstream died"}}
    body = sse(chat_chunk({"role": "assistant", "tool_calls": [WHOLE_CALL | {"index": 0}]}), error)

    response = ask(serve(), provider, "chat", body)

    assert (b"call_hidden" in response.content, events_in(response.content)[-1]) == (False, error)


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        ("chat", {"error": {"code": 429}}),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}),
        ("gemini", gemini_chunk(finishReason="MALFORMED_FUNCTION_CALL")),
    ],
)
def test_a_failure_inside_a_200_is_no_answer_and_costs_nothing(dialect, body, serve, provider):
    proxy = serve()

    response = ask(proxy, provider, dialect, body, stream=False)

    assert (response.json(), proxy.run()["state"], proxy.run()["input_tokens"]) == (body, "retry_scheduled", 0)
