"""What is particular to Ollama."""

import json

import pytest

from checkrein.core.calls import CUT_OFF, REPEATED_KEY
from checkrein.core.errors import ProxyError
from checkrein.upstream.targets import default_upstream, parse_targets
from checkrein.wire.routes import find_route
from tests.support.bodies import opening
from tests.support.gating import gated, read_request, readings
from tests.support.provider import Raw
from tests.support.sdk_reading import read_with_sdk

CALLS = [{"function": {"name": "secret", "arguments": {"x": 1}}}]
SPELLED_OUT = [{"token": "secret", "logprob": 0}]


def line(done=False, ending="\n", logprobs=None, **message):
    fields = {"message": {"role": "assistant", "content": ""} | message, "done": done, "logprobs": logprobs}
    return (json.dumps(fields | ({"done_reason": "stop"} if done else {})) + ending).encode()


@pytest.mark.parametrize(
    "reply",
    [
        line(content="Hi") + line(tool_calls=CALLS, logprobs=SPELLED_OUT) + line(True),
        line(content="Hi", tool_calls=CALLS, ending="\r\n") + line(True, ending=""),
        line(tool_calls=CALLS) + line(content="H") + line(True, content="i"),
        line(True, content="Hi", tool_calls=CALLS),
    ],
    ids=["apart", "beside text", "before text", "in the last line"],
)
def test_a_call_in_any_line_is_withheld_and_the_notice_follows_the_text(reply):
    gate, sent = gated("ollama", reply)

    assert (readings(gate), sent + gate.release()) == ([("secret", {"x": 1})], reply)
    denied = sent + gate.withhold("NOTICE")
    assert b"secret" not in denied
    assert read_with_sdk("ollama", denied, streamed=True) == ("Hi\n\nNOTICE", [], "stop")


def test_a_call_that_cannot_be_trusted_has_a_fault():
    twice = line(True, tool_calls=CALLS).replace(b'"x": 1', b'"x": 1, "x": 2')

    assert readings(gated("ollama", twice)[0]) == [("secret", REPEATED_KEY)]
    assert readings(gated("ollama", line(tool_calls=CALLS) + b'{"error": "No memory."}\n')[0]) == [("secret", CUT_OFF)]
    with pytest.raises(ProxyError, match="cut off"):
        gated("ollama", line(tool_calls=CALLS))


def test_a_request_streams_unless_it_says_not_to(serve, provider):
    path, body = opening("ollama")
    del body["stream"]

    assert read_with_sdk("ollama", serve().post(path, body).content, streamed=True).text == "Done."


def test_a_field_that_only_ollama_would_read_is_refused():
    with pytest.raises(ProxyError, match='Write "Model" as "model"'):
        read_request("ollama", Model="another")


def test_the_routes_that_carry_no_calls_are_relayed(serve, provider):
    provider.always(Raw(b"{}"))
    proxy = serve(upstreams=[f"{provider.url}/v1"])
    relayed = ["GET /api/tags", "GET /api/ps", "GET /api/version", "POST /api/show", "POST /api/embed"]
    relayed += ["POST /api/embeddings", "POST /api/generate", "POST /api/pull"]
    relayed += [
        "POST /api/create",
        "POST /api/copy",
        "POST /api/push",
        "DELETE /api/delete",
        "POST /api/blobs/sha256:1",
    ]

    for method, path in map(str.split, relayed):
        assert proxy.http.request(method, proxy.url + path, content=b"{}").is_success

    assert [f"{each.method} {each.path}" for each in provider.requests] == relayed


@pytest.mark.parametrize(
    ("upstreams", "address"),
    [
        (["openai=http://box:11434/v1"], "http://box:11434/api/chat"),
        (["openai=https://host/v1"], "http://127.0.0.1:11434/api/chat"),
        (["openai=http://box:11434", "ollama=https://host/api/"], "https://host/api/chat"),
        (["ollama=https://host/prefix"], "https://host/prefix/api/chat"),
    ],
)
def test_where_ollamas_requests_go(upstreams, address):
    assert str(parse_targets(upstreams, outbound_proxies=False)["ollama"].url_for("/api/chat", "")) == address


@pytest.mark.parametrize(
    ("upstreams", "line", "user_agent", "name"),
    [
        (["openai=http://box:8080"], "GET /api/tags", "curl", "openai"),
        (["openai=http://box:8080/"], "DELETE /api/delete", "curl", "openai"),
        (["openai=http://box:8080"], "POST /api/chat", "curl", "ollama"),
        (["openai=http://box:8080"], "POST /api/embed", "ollama-python", "ollama"),
        (["openai=http://box:8080", "ollama=http://other"], "GET /api/tags", "curl", "ollama"),
        (["openai=https://host/v1"], "POST /api/embed", "curl", "ollama"),
        ([], "GET /api/tags", "curl", "ollama"),
    ],
)
def test_another_clients_side_routes_follow_a_server_that_is_given_as_openai(upstreams, line, user_agent, name):
    targets = parse_targets(upstreams, outbound_proxies=False)

    assert default_upstream(find_route(*line.split(), {}), user_agent, targets) == name
