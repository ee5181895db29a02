"""Properties of the gate, whatever the bytes and however they arrive."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checkrein.core.errors import ProxyError
from checkrein.wire import gate as gate_module
from checkrein.wire.gate import Gate
from checkrein.wire.routes import find_route
from checkrein.wire.stream_merger import StreamMerger
from tests.support.bodies import DIALECTS, MORE_DIALECTS, chat_chunk, events_in, opening, sse
from tests.support.provider import Provider, call, thinking

SECRET = b"secret_tool"


@pytest.fixture(scope="module")
def streams():
    import httpx

    with Provider() as provider, httpx.Client(trust_env=False) as http:
        provider.aws_account = None
        provider.always(
            [thinking("Hm."), 'Say "}" \\ 日本', call(SECRET.decode(), a="{"), call(SECRET.decode(), b=[1])]
        )
        requests = {dialect: opening(dialect, stream=True) for dialect in [*DIALECTS, *MORE_DIALECTS]}
        requests["gemini-array"] = requests["gemini"][0].partition("?")[0], requests["gemini"][1]
        return {name: http.post(provider.url + path, json=body).content for name, (path, body) in requests.items()}


def new_gate(name):
    path, body = opening(name.partition("-")[0], stream=True)
    dialect = find_route("POST", path.partition("?")[0], {}).dialect
    return Gate(dialect, dialect.request(json.dumps(body).encode(), path))


def feed(gate, body, cuts=()):
    edges = sorted({0, len(body), *(cut % len(body) for cut in cuts)})
    sent = b"".join(gate.feed(body[start:end]) for start, end in zip(edges, edges[1:], strict=False))  # noqa: RUF007
    gate.finish()
    return sent


@given(
    name=st.sampled_from([*DIALECTS, "gemini-array"]),
    newline=st.sampled_from([b"\n", b"\r\n", b"\r"]),
    cuts=st.lists(st.integers(0, 10**5), max_size=300),
    trimmed=st.booleans(),
)
def test_chunking_and_line_endings_change_nothing(streams, name, newline, cuts, trimmed):
    body = streams[name].replace(b"\r\n", b"\n").replace(b"\n", newline)
    body = body.rstrip() if trimmed else body

    allowing, denying = new_gate(name), new_gate(name)
    sent = feed(allowing, body, cuts)
    withheld = feed(denying, body, cuts) + denying.withhold("NOTICE")

    assert "日本" in allowing.reply().text
    assert [each.args for each in allowing.reply().calls] == [{"a": "{"}, {"b": [1]}]
    assert sent + allowing.release() == body
    assert SECRET not in sent + withheld
    rereading = new_gate(name)
    feed(rereading, withheld)
    assert "NOTICE" in rereading.reply().text


def places(value):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    for key, member in members:
        yield value, key
        yield from places(member)


@settings(max_examples=600)
@given(name=st.sampled_from(DIALECTS), data=st.data())
def test_a_field_of_the_wrong_type_neither_crashes_the_gate_nor_survives_a_denial_as_a_call(streams, name, data):
    events = events_in(streams[name])
    everywhere = list(places(events))
    for _ in range(2):
        holder, key = everywhere[data.draw(st.integers(0, len(everywhere) - 1))]
        holder[key] = data.draw(st.sampled_from([None, -1, 7, "", "x", [], [[]], {}, {"a": {}}, True]))
    gate = new_gate(name)

    try:
        sent = feed(gate, sse(*events))
    except ProxyError:
        return
    if gate.reply().calls:
        rereading = new_gate(name)
        feed(rereading, sent + gate.withhold("NOTICE"))
        assert rereading.reply().calls == rereading.reply().alternative_readings == []


@settings(max_examples=300)
@given(name=st.sampled_from(["converse", "interactions", "ollama"]), data=st.data())
def test_a_field_of_the_wrong_type_is_withheld_and_steered_in_the_other_framings(streams, name, data):
    gate = new_gate(name)
    feed(gate, streams[name])
    framing = type(gate.framing)()
    events = [frame.data for frame in framing.feed(streams[name]) if frame.data]
    everywhere = [place for event in events for place in places(event)]
    for _ in range(2):
        holder, key = everywhere[data.draw(st.integers(0, len(everywhere) - 1))]
        holder[key] = data.draw(st.sampled_from([None, -1, 7, "", "x", [], [[]], {}, {"a": {}}, True]))
    gate, dialect = new_gate(name), find_route("POST", opening(name)[0], {}).dialect

    try:
        sent = feed(gate, framing.write(events, begun=False))
    except ProxyError:
        return
    if gate.reply().calls:
        assert SECRET not in StreamMerger(dialect).break_off(gate, ["A line."])
        dialect.steering.entries(events, {})
        announced, _ = gate.with_status_line("Waiting.")
        assert announced.reply().calls == gate.reply().calls
        rereading = new_gate(name)
        feed(rereading, sent + gate.withhold("NOTICE"))
        assert rereading.reply().calls == rereading.reply().alternative_readings == []


def test_no_more_than_the_limit_is_held(monkeypatch):
    monkeypatch.setattr(gate_module, "MAX_HELD_BYTES", 1000)
    piece = sse(chat_chunk({"tool_calls": [{"index": 0, "function": {"arguments": "x"}}]}))

    with pytest.raises(ProxyError, match="too large"):
        new_gate("chat").feed(piece * 10)
