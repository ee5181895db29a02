"""Agents of every dialect, through the real litellm, to a provider of another."""

import json

import psutil
import pytest

from checkrein.core.errors import SetupError
from checkrein.upstream.targets import parse_targets
from tests.support.agents import AGENTS
from tests.support.bodies import DIALECTS, chat_chunk, opening, sse, stream_of
from tests.support.provider import Pause, Provider, Raw, call
from tests.support.proxy import NO_DELETES, InProcess, eventually, free_port

MODELS = {"chat": "hosted_vllm/qwen", "messages": "anthropic/claude-sonnet-4-6", "gemini": "gemini/gemini-2.5-flash"}
PAIRS = [(name, target) for name in AGENTS for target in MODELS if not name.startswith((target, "responses-chained"))]


@pytest.fixture(scope="module")
def elsewhere():
    """What litellm would download or report goes here, as to an outbound proxy."""
    with Provider() as trap:
        yield trap


@pytest.fixture(scope="module")
def listening_provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def provider(listening_provider):
    listening_provider.reset()
    return listening_provider


@pytest.fixture(scope="module")
def proxy(listening_provider, elsewhere, tmp_path_factory):
    folder, url = tmp_path_factory.mktemp("proxy"), listening_provider.url
    bases = {"chat": f"{url}/v1", "messages": url, "gemini": f"{url}/v1beta"}
    upstreams = {name: f"litellm:{model}?api_base={bases[name]}" for name, model in MODELS.items()}
    down = f"down=litellm:hosted_vllm/qwen?api_base=http://127.0.0.1:{free_port()}"
    settings = {
        "store": str(folder / "store.db"),
        "upstream": [url, down, *(f"as-{name}={spec}" for name, spec in upstreams.items())],
        "provider_key": [f"as-{name}=env:SECRET" for name in MODELS],
        "routes": {"local-*": "as-chat"},
    }
    outbound = dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], elsewhere.url) | {"NO_PROXY": "127.0.0.1"}
    policy = NO_DELETES + "on_deny: steer\noutputs: {max_chars: 300}"
    proxy = InProcess(folder, policy, settings, outbound | {"SECRET": "held-by-the-proxy"})
    proxy.http.timeout = 120
    yield proxy
    proxy.stop()
    assert elsewhere.requests == []


@pytest.mark.parametrize(("name", "target"), PAIRS)
def test_an_agent_is_gated_steered_capped_and_charged_through_a_translation(name, target, proxy, provider, make_agent):
    provider.replies(
        ["Reading.", call("read_file", path="a"), call("get_order", id=1)],
        call("delete_order", id=7),
        call("get_order", id=7),
        "All done.",
    )
    agent = make_agent(name, f"{proxy.url}/to/as-{target}")
    agent.tools["read_file"] = lambda path: "x" * 5000

    assert agent.run("Go.").endswith("All done.")

    assert sorted(tool for tool, _ in agent.executed) == ["get_order", "get_order", "read_file"]
    assert (provider.rejections, {request.dialect for request in provider.requests}) == ([], {target})
    assert b"x" * 1000 not in provider.requests[-1].body
    assert b"no-deletes" in provider.requests[-1].body
    last = provider.requests[-1]
    ids = [entry.call_id for entry in last.wire.history(last.json) if entry.kind == "result"]
    assert len(ids if target == "gemini" else set(ids)) == 4
    run = proxy.runs()[-1]
    assert (run["state"], run["turns"], run["input_tokens"], run["output_tokens"]) == ("succeeded", 4, 400, 80)


@pytest.mark.parametrize("dialect", MODELS)
def test_traffic_in_the_upstreams_own_dialect_is_not_translated(dialect, proxy, provider):
    provider.replies(Raw(b'{ "unheard_of":  1.10 }'))
    path, body = opening(dialect, also_unheard_of=True)

    response = proxy.post(f"/to/as-{dialect}{path}", body, headers={"x-api-key": "the-agents-own"})

    (request,) = provider.requests
    assert (response.content, request.json["also_unheard_of"]) == (b'{ "unheard_of":  1.10 }', True)
    assert MODELS[dialect].partition("/")[2] in request.json.get("model", request.path)
    assert "the-agents-own" not in repr(request.headers)


def test_a_route_picks_the_upstream_by_the_models_name(proxy, provider):
    for model in ("local-large", "claude-sonnet-4-6"):
        path, body = opening("messages")
        assert proxy.post(path, body | {"model": model}).json()["type"] == "message"

    assert [(each.dialect, each.json["model"]) for each in provider.requests] == [
        ("chat", "qwen"),
        ("messages", "claude-sonnet-4-6"),
    ]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("status", [400, 401, 429, 500])
def test_an_error_arrives_in_the_agents_dialect_after_one_attempt(dialect, stream, status, proxy, provider):
    provider.always(Raw(b'{"error": {"message": "No luck for held-by-the-proxy"}}', status=status))
    path, body = opening(dialect, stream)

    response = proxy.post(f"/to/as-{'messages' if dialect == 'chat' else 'chat'}{path}", body)

    assert (response.status_code, len(provider.requests)) == (status, 1)
    assert "No luck" in response.json()["error"]["message"]
    assert (response.json().get("type") == "error") == (dialect == "messages")
    assert "held-by-the-proxy" not in response.text + proxy.log


@pytest.mark.parametrize("dialect", ["responses", "messages", "gemini"])
def test_a_provider_that_is_down_is_a_502(dialect, proxy):
    path, body = opening(dialect)

    assert proxy.post(f"/to/down{path}", body).status_code == 502


@pytest.mark.parametrize("abort", [True, False])
@pytest.mark.parametrize(("dialect", "target"), [(a, b) for a in DIALECTS for b in ("chat", "messages") if a != b])
def test_a_stream_cut_between_two_calls_releases_neither(dialect, target, abort, proxy, provider):
    provider.replies(["Well.", call("back_up"), call("clean_up", older_than=30)])
    path, body = opening(target, stream=True)
    whole = proxy.http.post(provider.url + path, json=body).content
    cut = whole[: whole.rindex(b"\n\n", 0, whole.index(b"clean_up")) + 2]
    provider.replies(Raw([cut, Pause(0.1)], content_type="text/event-stream", abort=abort))
    path, body = opening(dialect, stream=True)

    assert '"back_up"' not in proxy.post(f"/to/as-{target}{path}", body).text


@pytest.mark.parametrize("dialect", ["responses", "messages", "gemini"])
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(("arguments", "finish"), [('{"a": 1,}', "tool_calls"), ('{"a": "b', "length"), ("", "length")])
def test_a_broken_call_takes_its_batch_with_it(arguments, finish, stream, dialect, proxy, provider):
    calls = [
        {"index": at, "id": f"call_{at}", "type": "function", "function": {"name": name, "arguments": written}}
        for at, (name, written) in enumerate([("clean_up", '{"a": 1}'), ("back_up", arguments)])
    ]
    whole = {"choices": [{"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": finish}]}
    chunks = [*(chat_chunk({"tool_calls": [each]}) for each in calls), chat_chunk(finish=finish), "[DONE]"]
    provider.always(stream_of(sse(*chunks)) if stream else Raw(json.dumps(whole).encode()))
    path, body = opening(dialect, stream)

    response = proxy.post(f"/to/as-chat{path}", body)

    assert "[checkrein]" in response.text
    assert '"clean_up"' not in response.text
    assert proxy.run(response)["input_tokens"] > 0


def test_gemini_clis_history_arrives_in_an_order_that_providers_take(proxy, provider):
    path, body = opening("gemini", systemInstruction={"parts": [{"text": "FIRST"}, {"text": "SECOND"}]})
    image = {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}
    body["contents"] += [
        {
            "role": "model",
            "parts": [{"text": "MUSING", "thought": True}, {"functionCall": {"name": "look", "args": {}}}],
        },
        {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"output": "ok"}}}, image]},
    ]

    proxy.post(f"/to/as-chat{path}", body)

    (request,) = provider.requests
    assert [each["role"] for each in request.json["messages"]] == ["system", "user", "assistant", "tool", "user"]
    assert [word in request.body for word in (b"FIRST", b"SECOND", b"MUSING")] == [True, True, False]


def test_an_errors_meaning_survives(proxy, provider):
    provider.replies(
        Raw(b'{"error": {"message": "Bad schema for db_connect"}}', status=400),
        Raw(b"""{"error": {"message": "This model's maximum context length is 9 tokens"}}""", status=400),
        Raw(b'{"error": {"message": "Slow down"}}', status=429, headers={"retry-after": "7"}),
    )
    path, body = opening("responses")

    bad, too_long, too_fast = (proxy.post(f"/to/as-chat{path}", body) for _ in range(3))

    assert (bad.status_code, too_fast.headers["retry-after"]) == (400, "7")
    assert too_long.json()["error"]["code"] == "context_length_exceeded"


def test_litellms_own_cost_stays_in_the_replies_that_show_it(proxy):
    proxy.post("/to/as-gemini/v1/messages", opening("messages")[1]).raise_for_status()  # For which none is worked out.
    path, body = opening("responses")

    assert proxy.post(f"/to/as-gemini{path}", body).json()["usage"]["cost"] > 0


def test_cached_tokens_are_charged_as_such(proxy, provider):
    usage = {"prompt_tokens": 100, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 90}}
    answer = {"choices": [{"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}], "usage": usage}
    provider.replies(Raw(json.dumps(answer).encode()))
    path, body = opening("gemini")

    run = proxy.run(proxy.post(f"/to/as-chat{path}", body))

    assert proxy.events("turn.completed", run)[-1]["cache_read_tokens"] == 90


def test_options_keep_their_types():
    target = parse_targets(["mine=litellm:ollama_chat/qwen3?max_tokens=4096&think=false&keep_alive=5m"])["mine"]

    assert target.model.options == {"max_tokens": 4096, "think": False, "keep_alive": "5m"}


def test_what_cannot_be_translated_is_refused_by_name(proxy, provider):
    path, body = opening("responses", previous_response_id="resp_1")

    response = proxy.post(f"/to/as-messages{path}", body)

    assert (response.status_code, provider.requests) == (400, [])
    assert "responses request with previous_response_id cannot be translated for anthropic/" in response.text


def test_a_request_cannot_give_litellm_orders(proxy, provider, elsewhere):
    path, body = opening("messages", api_base=elsewhere.url, mock_response="Made up.", num_retries=5)

    assert "Done." in proxy.post(f"/to/as-chat{path}", body).text


def test_a_translator_that_dies_is_started_again(proxy, provider):
    path, body = opening("messages")
    proxy.post(f"/to/as-chat{path}", body)
    (translator,) = psutil.Process(proxy.process.pid).children()

    translator.kill()

    eventually(lambda: proxy.post(f"/to/as-chat{path}", body).is_success, within=120)


def test_litellm_is_neither_imported_nor_started_without_such_a_route(serve):
    proxy = serve(environment={"PYTHONPROFILEIMPORTTIME": "1"})
    proxy.post(*opening("chat")).raise_for_status()

    assert "aiohttp" in proxy.log
    assert "litellm" not in proxy.log
    assert psutil.Process(proxy.process.pid).children() == []


@pytest.mark.parametrize(("spec", "cause"), [("qwen3", "with its provider"), ("groq/x?api_key=1", "--provider-key")])
def test_a_model_that_is_named_wrongly_is_explained(spec, cause):
    with pytest.raises(SetupError, match=cause):
        parse_targets([f"mine=litellm:{spec}"])


@pytest.mark.parametrize("dialect", ["responses", "messages", "gemini"])
def test_resent_arguments_are_not_left_for_litellm_to_join(dialect, proxy, provider):
    function = {"name": "get_order", "arguments": '{"id": 7}'}
    first = chat_chunk({"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]})
    again = chat_chunk({"tool_calls": [{"index": 0, "function": {"arguments": '{"id": 7}'}}]})
    provider.replies(stream_of(sse(first, again, chat_chunk(finish="tool_calls"), "[DONE]")))
    path, body = opening(dialect, stream=True)

    response = proxy.post(f"/to/as-chat{path}", body)

    assert ("get_order" in response.text, "error" in response.text) == (False, True)
