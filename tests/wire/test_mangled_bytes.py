"""Seeded fuzzing of the readers of replies and requests. A hang would show as a test that does not end."""

import base64
import json
import os
import warnings
from contextlib import suppress
from random import Random

import pytest
from botocore.eventstream import EventStreamBuffer

from benchmarks.workloads import Workload, request_for
from checkrein.core.errors import ProxyError
from checkrein.wire.gate import Gate
from tests.support.bodies import DIALECTS, MORE_DIALECTS, opening
from tests.support.gating import request_for as read
from tests.support.provider import Raw, call, thinking
from tests.support.provider.dialects.event_stream import frame
from tests.support.sdk_reading import calls_in_events, read_with_sdk

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1500)) // 5
EVERY_EDIT = """
default: allow
rules: [{effect: deny, tools: delete_*}]
requests: [{temperature: {max: 0.5}}]
tool_lists: {hide_denied: true}
outputs: {max_chars: 300, redact: true, say_empty: true, fence: ["*"]}
limits: {turn: {output_tokens: 50}}
"""
NOISE = [
    *(bytes([each]) for each in b'\n\r\0 :,"\\{}[]0-\xff\x0b'),
    *(b"\n\n", b"\r\n\r\n", b"data:", b"\ndata: ", b"event: ping\n", b"data: [DONE]\n\n", b": note\n"),
    *(b"\xef\xbb\xbf", b"\xe2\x80\xa8", b"\xc2\x85", b"\\u0000", b"\\ud800", b"null", b"NaN", b"1e999", b"9" * 30),
    *(b'"type":"text",', b'"index":7,', b'"choices":[],', b'"candidates":[],', b'"error":{},', b'"delta":{},'),
]


def mangled(random, body):
    for _ in range(random.choice([1, 1, 2, 4])):
        # At a boundary, a change more often leaves something that can still be read.
        boundaries = [at + 1 for at, byte in enumerate(body) if byte in b'\n{,:"'] or [0]
        at, other = (random.choice(boundaries) if random.random() < 0.8 else random.randint(0, len(body)) for _ in "ab")
        lines = body.splitlines(keepends=True) or [b""]
        line = lines.pop(random.randrange(len(lines)))
        place = random.randint(0, len(lines))
        body = random.choice(
            [
                body[:at] + random.choice(NOISE) + body[at:],
                body[:at] + body[at + random.choice([1, 5, 50]) :],
                body[:at] + body[other:],
                body[:at] + b"".join(b"\\u%04x" % each for each in body[at : at + 1]) + body[at + 1 :],
                b"".join(lines),
                b"".join([*lines[:place], line, b"\n", *lines[place:]]),
                body[:at],
            ]
        )
    return body


def mangled_frames(random, body):
    """Mostly with right checksums, since a wrong one ends the stream."""
    if random.random() < 0.1:
        return mangled(random, body)
    buffer = EventStreamBuffer()
    buffer.add_data(body)
    events = [(each.headers[":event-type"], each.payload) for each in buffer]
    for _ in range(random.choice([1, 2, 3])):
        name, payload = events.pop(at := random.randrange(len(events)))
        if payload.startswith(b'{"bytes"'):
            inner = mangled(random, base64.b64decode(payload.split(b'"')[3]))
            changed = b'{"bytes":"%s"}' % base64.b64encode(inner)
        else:
            changed = mangled(random, payload)
        events.insert(
            *random.choice(
                [
                    (at, (name, changed)),
                    (at, (random.choice([*events, ("error", b""), ("other", b"")])[0], payload)),
                    (random.randint(0, len(events)), (name, payload)),
                    (at, random.choice(events)),
                ]
            )
        )
    return b"".join(frame(*each) for each in events)


def under_deny_all(gate, body, random):
    """All that the agent gets."""
    sent, size = b"", random.choice([7, 100, 10**6])
    try:
        for start in range(0, len(body), size):
            sent += gate.feed(body[start : start + size])
        gate.finish()
    except ProxyError:
        return sent
    reply = gate.reply()
    return sent + (gate.withhold("NOTICE") if reply.calls or reply.alternative_readings else gate.release())


def calls_in(dialect, body, streamed):
    # That SDK takes a tenth of a second for any reply, and finds a call only by this type, which may be escaped.
    if dialect == "interactions" and not (b"function_call" in body or b"\\u" in body):
        return []
    if dialect in MORE_DIALECTS:
        return calls_in_events(dialect, body, streamed)
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        return read_with_sdk(dialect, body, streamed).calls
    return []


@pytest.mark.parametrize("dialect", [*DIALECTS, *MORE_DIALECTS])
@pytest.mark.parametrize("stream", [True, False])
def test_no_sdk_finds_a_call_in_what_is_let_through_of_a_mangled_reply(dialect, stream, serve, provider):
    provider.replies([thinking("Hm."), "Well.", call("first", a="{"), call("second", b=[1])])
    path, request = opening(dialect, stream)
    whole, random, would_have_leaked = serve().post(path, request).content, Random(1), 0
    mangle = mangled_frames if stream and dialect in ("invoke", "converse") else mangled
    for _ in range(ROUNDS):
        body = mangle(random, whole)

        delivered = under_deny_all(Gate(*read(path, request)), body, random)

        assert calls_in(dialect, delivered, stream) == [], body
        would_have_leaked += would_have_leaked < 10 and bool(calls_in(dialect, body, stream))
    assert would_have_leaked == 10


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_mangled_request_is_forwarded_or_refused(dialect, serve, provider):
    provider.always(Raw(b"{}"))
    proxy = serve("include: pack:coding-agent\nrecord: full\noutputs: {max_chars: 300, redact: true}")
    path, whole = request_for(dialect, Workload("short", turns=3, tools=1))
    shortened = json.loads(
        whole, object_hook=lambda each: {k: v[:40] if type(v) is str else v for k, v in each.items()}
    )
    whole, random = json.dumps(shortened, indent=0).encode(), Random(1)

    statuses = {proxy.post(path, mangled(random, whole)).status_code for _ in range(ROUNDS)}

    assert statuses == {200, 400}


@pytest.mark.parametrize("name", MORE_DIALECTS)
def test_a_request_with_fields_of_the_wrong_type_is_forwarded_or_refused(name, serve, provider, make_agent):
    provider.replies([thinking("Hm."), "Well.", call("get_order", id=7)])
    proxy = serve(EVERY_EDIT)
    make_agent(name, proxy.url).run("Hello")
    provider.always(Raw(b"{}"))
    last, random, statuses = provider.requests[-1], Random(1), set()
    for _ in range(ROUNDS // 3):
        body = json.loads(last.body)
        for holder, key in random.choices(list(places(body, depth=6)), k=4):
            holder[key] = random.choice([None, -1, 7, "", "x", [], [[]], {}, {"a": {}}, [{"a": {}}], True])
        statuses.add(proxy.post(last.path, body).status_code)

    assert {200} <= statuses <= {200, 400}


def places(value, depth):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    for key, member in members if depth else []:
        yield value, key
        yield from places(member, depth - 1 if key != "tools" else 3)
