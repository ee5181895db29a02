"""Reading a text event as a struct gives what reading it in full gives, whatever the event and however it is cut."""

import json
import re
import tracemalloc
from contextlib import suppress
from dataclasses import asdict
from random import Random

import pytest

from benchmarks.upstream import prepared_reply
from benchmarks.workloads import Workload
from checkrein.core.errors import Cause, ProxyError
from checkrein.wire.frames import EventStream
from checkrein.wire.gate import Gate
from tests.support.bodies import DIALECTS, opening
from tests.support.gating import request_for
from tests.wire.test_mangled_bytes import ROUNDS, mangled
from tests.wire.test_recordings import body_of, exchanges

CALL = {"name": "rm", "arguments": "{}"}
# Members to put into any object of an event, where they may repeat a key.
MEMBERS = {
    "tool_calls": [None, [], [{"index": 0, "id": "c", "function": CALL}]],
    "function_call": [None, CALL],
    "functionCall": [{"name": "rm", "args": {}}],
    "content_block": [{"type": "tool_use", "id": "c", "name": "rm", "input": {}}],
    "item": [{"type": "function_call", **CALL}],
    "message": [{"tool_calls": [{"function": CALL}]}],
    "type": ["thinking_delta", "content_block_start", "response.reasoning_text.delta", "error", None],
    "index": [0, 1, -1, 0.0, False, None, 10**30],
    "sequence_number": [3, True, None, 2.5, 10**30],
    "usage": [None, {"prompt_tokens": 5}],
    "usageMetadata": [None, {}, {"promptTokenCount": 7}],
    "service_tier": ["flex", "", None],
    "finish_reason": [None, "stop"],
    "finishReason": ["STOP"],
    "continuationToken": ["abc"],
    "thought": [True, False, 1],
    "error": [None, {"message": "no"}],
    "choices": [[], [{"delta": {"content": "other"}}]],
    "delta": [{}, {"content": "other"}, "other"],
    **{key: ["", "é\u2028\n\"\\", "\ud800", None, ["a"]] for key in ("content", "text", "id", "responseId")},
    **{key: ["", "Hm.", None] for key in ("reasoning", "reasoning_content", "thinking", "partial_json")},
}  # fmt: skip


def stream_of(dialect):
    return b"".join(prepared_reply(dialect, Workload("few", events=16)))


def with_members(random, body):
    for _ in range(random.randint(1, 4)):
        key = random.choice(list(MEMBERS))
        name = random.choice([key, f"\\u{ord(key[0]):04x}{key[1:]}"])
        member = f'"{name}":{json.dumps(random.choice(MEMBERS[key]))}'.encode()
        at = random.choice([brace.start() for brace in re.finditer(rb"[{}]", body)])
        if body[at] == ord("{"):
            body = body[: at + 1] + member + b"," + body[at + 1 :]
        else:
            body = body[:at] + b"," + member + body[at:]
    return body


def pieces_of(random, body):
    ends = [blank_line.end() for blank_line in re.finditer(rb"\n\r?\n", body)]
    anywhere = random.sample(range(len(body)), min(len(body), 6))
    cuts = sorted(random.choice([[], ends, anywhere, ends + anywhere]))
    return list(filter(None, (body[start:end] for start, end in zip([0, *cuts], [*cuts, len(body)], strict=True))))


def everything_from(dialect, request, pieces, in_full):
    gate, seen = Gate(dialect, request), []
    if in_full:
        gate._reader.text_deltas = lambda: None
    try:
        for piece in pieces:
            seen += [gate.feed(piece), gate.holding, gate.ended]
        gate.finish()
    except ProxyError as error:
        return [*seen, error.message]
    seen += [repr(asdict(gate.reply())), gate.whole(), gate.keepalive(), gate.fail(ProxyError(Cause.DENIED, "No."))]
    with suppress(ProxyError):
        is_denied = gate.reply().calls and len(pieces) % 2
        seen.append(gate.withhold("No.") if is_denied else gate.release())
    return seen


def assert_both_ways_agree(dialect, request, pieces):
    assert everything_from(dialect, request, pieces, False) == everything_from(dialect, request, pieces, True), pieces


@pytest.mark.parametrize("dialect", DIALECTS)
def test_both_ways_agree_on_changed_streams(dialect):
    random, stream, asked = Random(dialect), stream_of(dialect), request_for(*opening(dialect, stream=True))
    for _ in range(ROUNDS):
        body = stream.replace(b"\r\n", b"\n").replace(b"\n", random.choice([b"\n", b"\n", b"\r\n"]))
        body = random.choice([with_members, with_members, mangled])(random, body)
        assert_both_ways_agree(*asked, pieces_of(random, body))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_both_ways_agree_on_recorded_streams(dialect):
    for name, exchange in exchanges(dialect):
        if "event-stream" in (exchange["content_type"] or ""):
            asked = request_for(exchange["path"], exchange["request"])
            assert_both_ways_agree(*asked, pieces_of(Random(name), body_of(exchange)[:20_000]))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_only_the_first_and_last_events_of_a_text_are_read_in_full(dialect, monkeypatch):
    frames, read = [], EventStream._read
    monkeypatch.setattr(EventStream, "_read", lambda self, raw: frames.append(raw) or read(self, raw))
    gate = Gate(*request_for(*opening(dialect, stream=True)))

    gate.feed(b"".join(prepared_reply(dialect, Workload("many", events=100))))

    assert 0 < len(frames) < 15
    assert gate.reply().text.count("STAMP;") > 85


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_long_stream_is_kept_whole_in_a_fraction_of_its_size(dialect):
    events = prepared_reply(dialect, Workload("long", events=2000))
    gate = Gate(*request_for(*opening(dialect, stream=True)))

    tracemalloc.start()
    sent = sum(len(gate.feed(bytes(bytearray(event)))) for event in events[:1900])
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert kept < sent / 3
    assert gate.sent == gate.whole() == b"".join(events[:1900])
