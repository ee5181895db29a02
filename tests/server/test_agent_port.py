"""Bad input gets the dialect's own error shape, with the cause."""

import gzip
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from checkrein.server import bodies
from checkrein.server.bodies import zstd
from tests.support.bodies import CHAT, DIALECTS, RESPONSES, opening
from tests.support.provider import Raw

ERROR_KEYS = {"chat": "param", "responses": "param", "messages": "type", "gemini": "status"}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_body_that_cannot_be_read_is_refused_with_its_cause(dialect, serve, provider):
    proxy, path = serve(), opening(dialect)[0]
    cases = [
        (b'{"model": ', {}, "not valid JSON"),
        (b"\xff\xfe\xfd", {}, "not valid JSON"),
        (b"[" * 100_000, {}, "nested too deeply"),
        (b"[]", {}, "must be a JSON object"),
        (b'{"messages": 7, "input": 7, "contents": 7}', {}, "list of objects"),
        (b"{}", {"content-encoding": "gzip"}, "not valid gzip"),
        (b"{}", {"content-encoding": "zstd"}, "not valid zstd"),
        (b"{}", {"content-encoding": "br"}, "gzip or zstd"),
        (json.dumps(opening(dialect)[1]).encode(), {"x-checkrein-run": "x" * 201}, "name"),
    ]

    for body, headers, cause in cases:
        response = proxy.post(path, body, headers=headers)
        error = response.json()["error"]
        assert (response.status_code, cause in error["message"], ERROR_KEYS[dialect] in error) == (400, True, True), (
            cause
        )
    assert provider.requests == proxy.runs() == []


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
def test_a_compressed_request_is_read_with_all_its_members_counted(encoding, compress, serve, provider, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BODY_BYTES", 10_000)
    proxy, body, headers = serve(), json.dumps(opening("chat")[1]).encode(), {"content-encoding": encoding}

    assert proxy.post(CHAT, compress(body[:20]) + compress(body[20:]), headers=headers).status_code == 200
    assert proxy.post(CHAT, compress(b" " * 6000) * 2 + compress(body), headers=headers).status_code == 413
    assert proxy.post(CHAT, b" " * 10_000 + body).status_code == 413
    (request,) = provider.requests
    assert (request.body, "content-encoding" in request.headers) == (body, False)


def test_what_cannot_be_checked_is_refused_and_never_relayed(serve, provider):
    proxy = serve()
    upgrade = {"connection": "Upgrade", "upgrade": "websocket"}

    assert proxy.post("/v1/conversations", {"model": "mistral-large", "inputs": "Hello"}).status_code == 400
    assert proxy.http.get(f"{proxy.url}/v1/chat/completions/chatcmpl_1").status_code == 400
    assert proxy.http.get(f"{proxy.url}/v1/files/%2e%2e/responses/resp_1").status_code == 400
    assert proxy.http.get(proxy.url + RESPONSES, headers=upgrade).status_code == 426
    assert provider.requests == []


def test_an_unknown_upstream_is_named_with_the_likely_one(serve):
    response = serve().post("/to/opnai" + CHAT, opening("chat")[1])

    assert response.status_code == 404
    assert 'Did you mean "openai"?' in response.json()["error"]["message"]


KEYS = """role content type text id name tool_calls function arguments tool_call_id tool_use_id call_id output parts
functionCall functionResponse response args input"""
WORDS = """user assistant model tool system tool_use tool_result function_call function_call_output shell_call_output
reasoning item_reference"""
ANYTHING = st.recursive(
    st.none() | st.integers() | st.sampled_from([*WORDS.split(), "", "\ud83d", "x" * 300]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5),
    max_leaves=12,
)
ENTRY = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant", "tool", "model", None]), "type": st.sampled_from(WORDS.split())},
    optional=dict.fromkeys(["content", "parts", "output", "tool_calls", "id", "name", "tool_call_id"], ANYTHING),
)
SETTINGS = [
    "model",
    "tools",
    "tool_choice",
    "thread",
    "previous_response_id",
    "system",
    "metadata",
    "stream_options",
    "text",
]


def test_no_shape_of_request_is_a_fault_of_ours(serve, provider):
    proxy = serve("default: allow\nrecord: full\noutputs: {max_chars: 100}")
    provider.always(Raw(b"{}"))

    @settings(max_examples=200, suppress_health_check=list(HealthCheck))
    @given(
        st.sampled_from(DIALECTS),
        st.lists(ENTRY, max_size=4),
        st.dictionaries(st.sampled_from(SETTINGS), ANYTHING, max_size=3),
    )
    def send(dialect, history, more):
        body = dict.fromkeys(["messages", "input", "contents"], history) | more
        assert proxy.post(opening(dialect)[0], json.dumps(body).encode()).status_code == 200

    send()
