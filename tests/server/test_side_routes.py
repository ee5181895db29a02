"""Routes that are no turn: those that we know, those that an operator adds, and what a held key keeps closed."""

import pytest

from checkrein.core.errors import SetupError
from tests.support.bodies import opening
from tests.support.provider import Raw
from tests.support.proxy import run_command

INPUT_TOKENS = "/v1/responses/input_tokens"


@pytest.fixture
def holding(serve, tmp_path):
    """A proxy that holds every provider's key."""
    (tmp_path / "key").write_text("held-by-the-proxy-alone")
    return serve(provider_key=[f"{name}=file:{tmp_path / 'key'}" for name in ("openai", "anthropic", "gemini")])


def ask(proxy, line, key="", body=None):
    method, path = line.split()
    headers = {"authorization": f"Bearer {key}"} if key else {}
    return proxy.http.request(method, proxy.url + path, headers=headers, json=body).status_code


def test_side_routes_are_relayed_but_storage_under_a_held_key_is_not(serve, holding, provider):
    provider.always(Raw(b"{}"))
    plain, key, budgeted = serve(), holding.new_key("a"), holding.new_key("b", usd=5)
    stateless = ["POST /v1/alpha/search", "POST /v1beta/models/imagen-4:predict"]
    storing = ["POST /v1/containers", "GET /v1/skills", "POST /v1/videos", "POST /v1beta/fileSearchStores"]

    assert [ask(plain, line) for line in stateless + storing] == [200] * 6
    assert [ask(holding, line, key) for line in stateless + storing] == [200, 200, 403, 403, 403, 403]
    assert [ask(holding, line, budgeted) for line in stateless] == [403, 403]
    assert [f"{each.method} {each.path}" for each in provider.requests] == stateless + storing + stateless


@pytest.mark.parametrize("method", ["DELETE", "GET", "POST"])
def test_storage_cannot_pass_for_a_token_count(method, holding, provider):
    assert ask(holding, f"{method} /v1/files/f:countTokens", holding.new_key("a"), {}) == 403
    assert provider.requests == []


@pytest.mark.parametrize(
    ("dialect", "path", "naming"),
    [
        ("responses", INPUT_TOKENS, lambda reply: {"previous_response_id": reply["id"]}),
        ("responses", INPUT_TOKENS, lambda reply: {"input": [{"id": reply["output"][-1]["id"]}]}),
        ("messages", "/v1/messages/count_tokens", lambda reply: {"thread": {"previous_message_id": reply["id"]}}),
    ],
)
def test_a_count_may_name_only_the_keys_own_reply(dialect, path, naming, holding, provider):
    mine, theirs = holding.new_key("mine"), holding.new_key("theirs")
    stored = {"thread": {"type": "create"}} if dialect == "messages" else {}
    reply = holding.post(*opening(dialect, **stored), headers={"x-api-key": mine}).json()
    provider.always(Raw(b"{}"))

    assert [ask(holding, f"POST {path}", key, naming(reply)) for key in (theirs, mine)] == [403, 200]
    assert [request.json for request in provider.requests[1:]] == [naming(reply)]


def test_a_count_may_name_nothing_else_that_is_stored(holding, provider):
    provider.always(Raw(b"{}"))
    key, gemini, messages = holding.new_key("a"), "/v1beta/models/m:countTokens", "/v1/messages/count_tokens"
    cases = [
        (INPUT_TOKENS, {"conversation": {"id": "conv_1"}}, 403),
        (INPUT_TOKENS, {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}]}, 403),
        (messages, {"messages": [{"content": [{"type": "document", "source": {"file_id": "f"}}]}]}, 403),
        (gemini, {"generate_content_request": {"cached_content": "cachedContents/c"}}, 403),
        (gemini, {"contents": {"parts": [{"fileData": {"fileUri": "files/f"}}]}}, 403),
        (messages, {"messages": [{"content": [{"type": "tool_use", "input": {"file_id": "on a drive"}}]}]}, 200),
    ]

    assert [ask(holding, f"POST {path}", key, body) for path, body, _ in cases] == [status for *_, status in cases]


def test_an_operator_can_add_routes_but_none_that_carries_calls(serve, provider):
    provider.always(Raw(b"{}"))
    proxy = serve(environment={"CHECKREIN_RELAY": "POST /v1/classify /v1/tools/*"})
    opened = ["POST /v1/classify", "GET /v1/tools/a/b"]
    closed = ["PUT /v1/classify", "GET /v1/other", "GET /v1/tools/batches/batch_1", "GET /v1/tools/%2e%2e/x"]

    assert [ask(proxy, line) for line in opened + closed] == [200] * 2 + [400] * 4
    assert [f"{each.method} {each.path}" for each in provider.requests] == opened
    assert ask(serve(relay="post /v1/classify/"), "POST /v1/classify") == 200


@pytest.mark.parametrize(
    "pattern",
    ["*", "/v1/*", "GET /v1/resp*", "/api/chat", "/v1/batches/*", "/gateway/v3/*", "/v1beta/models/*", "/model/*"],
)
def test_a_pattern_that_would_open_calls_is_refused_at_start(pattern, serve):
    with pytest.raises(SetupError, match="may carry tool calls"):
        serve(relay=[pattern])


@pytest.mark.parametrize("pattern", ["v1/search", "POST", "FETCH /v1/search"])
def test_a_pattern_that_is_no_path_is_a_clear_error(pattern, tmp_path):
    result = run_command(tmp_path, "serve", "--port", 0, "--admin-port", 0, "--relay", pattern)

    assert (result.returncode, "METHOD /PATH" in result.stderr) == (1, True)
