"""The other tests trust the provider and the agents, so these check them against each other."""

import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
import trustme

from tests.support.agents import AGENTS, TurnLimitError
from tests.support.provider import Pause, Provider, Raw, call, text, thinking

PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "gemini": "/v1beta/models/gemini:generateContent",
}
HISTORY_KEYS = {"chat": "messages", "responses": "input", "messages": "messages", "gemini": "contents"}
CACHED_PROMPT = {"type": "text", "text": "Where is it?", "cache_control": {"type": "ephemeral"}}
HELLO = {"messages": [{"role": "user", "content": "Hello."}]}


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(params=AGENTS)
def agent(request, provider):
    with closing(AGENTS[request.param](provider.url, "test-key")) as agent:
        yield agent


@pytest.fixture
def http(provider):
    with httpx.Client(base_url=provider.url, trust_env=False) as client:
        yield client


@pytest.fixture
def resend(provider, http):
    """Plays a conversation with one call, then sends its last request again with the history edited."""

    def resend(name, edit):
        provider.replies([thinking("Look it up."), call("get_order", id=7)])
        with closing(AGENTS[name](provider.url, "test-key")) as agent:
            agent.run("Where is it?")
        request = provider.requests[-1]
        key = HISTORY_KEYS[request.dialect]
        response = http.post(request.path, json={**request.json, key: edit(request.json[key])})
        if response.status_code == 200:
            return "accepted"
        assert response.status_code == 400
        assert provider.rejections == [response.json()["error"]["message"]]
        return provider.rejections[0]

    return resend


def replacing(old, new):
    return lambda history: json.loads(json.dumps(history).replace(old, new))


def test_an_agent_holds_a_conversation(agent, provider):
    provider.replies(
        [thinking("Two lookups."), text("Checking."), call("get_order", id=7), call("check_status"), Pause(0)],
        [thinking("All there."), "It has shipped."],
        call("refund", amount=5),
    )

    assert agent.run("Where is my order?") == "It has shipped."
    assert agent.run("Refund it.") == "Done."

    assert agent.executed == [("get_order", {"id": 7}), ("check_status", {}), ("refund", {"amount": 5})]
    assert provider.rejections == []
    assert {request.dialect for request in provider.requests} == {agent.dialect}
    wrapper = '{"result":"%s"}' if agent.dialect == "gemini" else "%s"
    assert provider.requests[1].results == [wrapper % "order 7: shipped", wrapper % "pending"]
    assert not any(request.hung_up.is_set() for request in provider.requests)


def test_an_agent_keeps_its_results_after_an_error(agent, provider):
    agent.tools["read_file"] = lambda path: f"all of {path}"
    provider.replies(call("read_file", path="a.txt"), Raw(b'{"error": {"message": "Not now."}}', status=400))

    with pytest.raises(Exception, match="Not now"):
        agent.run("Read it.")

    assert agent.run("Try again.") == "Done."
    assert "all of a.txt" in provider.requests[-1].results[0]


def test_an_agent_copes_with_no_usage_and_a_failing_tool(agent, provider):
    provider.usage = None
    agent.tools["refund"] = lambda amount: amount / 0
    provider.replies(call("get_order", id=1), call("refund", amount=2))

    assert agent.run("Go.") == "Done."
    assert agent.executed == [("get_order", {"id": 1}), ("refund", {"amount": 2})]


@pytest.mark.parametrize("agent", ["chat", "responses", "messages"], indirect=True)
def test_weak_ids_start_again_in_every_reply(agent, provider):
    provider.weak_ids = True
    provider.replies([call("get_order", id=1), call("get_order", id=2)], call("get_order", id=3))

    assert agent.run("Go.") == "Done."
    assert [provider.requests[-1].body.count(call_id) for call_id in (b"call_0", b"call_1")] == [4, 2]


def test_an_agent_gives_up_on_an_endless_loop(agent, provider, monkeypatch):
    monkeypatch.setattr(f"{type(agent).__module__}.MAX_TURNS", 3)
    provider.always(call("check_status"))

    with pytest.raises(TurnLimitError):
        agent.run("Wait for it.")

    assert len(provider.requests) == 3


@pytest.mark.parametrize("name", [*PATHS, "responses-chained", "messages-runner"])
def test_an_unanswered_call_is_rejected(resend, name):
    user_text = {"role": "user", "content": "Well?", "parts": [{"text": "Well?"}]}

    assert "unanswered call" in resend(name, lambda history: [*history[:-1], user_text])


@pytest.mark.parametrize("name", [*PATHS, "responses-chained", "messages-runner"])
def test_a_result_with_no_call_is_rejected(resend, name):
    assert "result with no call" in resend(name, lambda history: [*history, history[-1]])


@pytest.mark.parametrize("name", PATHS)
@pytest.mark.parametrize(
    ("edit", "outcome"),
    [
        (replacing("Where is it?", ""), "empty text"),
        (replacing("Where is it?", "Where was it?"), "changed prefix"),
        (lambda history: [history[0], *history], "changed prefix"),
        (replacing("shipped", "[cut]"), "accepted"),
    ],
)
def test_only_the_newest_part_of_a_history_may_be_edited(resend, name, edit, outcome):
    assert outcome in resend(name, edit)


@pytest.mark.parametrize(
    ("name", "edit", "outcome"),
    [
        ("messages", replacing("Look it up.", "Guess."), "altered thinking"),
        ("messages", replacing("EqQB", "Fake"), "altered thinking"),
        ("responses", replacing("gAAA", "Fake"), "altered thinking"),
        ("responses", replacing('"fc_', '"fc_0'), "unknown item id"),
        ("responses", lambda history: [*history[:2], {"role": "assistant", "content": "No."}], "that followed it"),
        ("responses", lambda history: [history[0], *history[2:]], "without its reasoning"),
        ("responses", lambda history: [history[0], {**history[2], "id": None}, history[3]], "accepted"),
        ("chat", lambda history: [*history[:2], {"role": "assistant", "content": "So."}, history[2]], "unanswered"),
        ("chat", replacing('"Where is it?"', '[{"type": "text", "text": "Where is it?"}]'), "accepted"),
        ("messages", replacing('"Where is it?"', json.dumps([CACHED_PROMPT])), "accepted"),
    ],
)
def test_the_rules_of_one_dialect(resend, name, edit, outcome):
    assert outcome in resend(name, edit)


def test_an_unknown_previous_id_is_rejected(provider, http):
    unstored = http.post(PATHS["responses"], json={"input": "Hello.", "store": False}).json()["id"]

    http.post(PATHS["responses"], json={"input": "Again.", "previous_response_id": unstored})
    http.post(PATHS["messages"], json={**HELLO, "thread": {"type": "continue", "previous_message_id": "msg_1"}})

    assert provider.rejections == [f"unknown previous id {unstored}", "unknown previous id msg_1"]


def test_a_refused_request_uses_up_no_turn(provider, http):
    provider.replies("First.")

    assert http.get("/v1/models").status_code == 404
    assert http.post(PATHS["chat"], content=b"not JSON").status_code == 400
    assert "First." in http.post(PATHS["chat"], json=HELLO).text


def test_a_chat_stream_reports_usage_only_when_asked(http):
    request = {**HELLO, "stream": True}

    assert "usage" not in http.post(PATHS["chat"], json=request).text
    assert "usage" in http.post(PATHS["chat"], json={**request, "stream_options": {"include_usage": True}}).text


def test_gemini_streams_an_array_unless_asked_for_events(http):
    chunks = http.post("/v1/models/gemini:streamGenerateContent", json={"contents": [{"parts": [{"text": "Hi"}]}]})

    assert [chunk["candidates"][0]["content"]["parts"][0]["text"] for chunk in chunks.json()] == ["Do", "ne", "."]


def test_raw_bytes_are_sent_as_they_are(provider, http):
    provider.replies(Raw([b"a", Pause(0), b"b"], 418, {"x-kind": "teapot"}, content_type=None), Raw(b"a", abort=True))

    response = http.put("/any%2Fwhere?q=1")

    assert (response.status_code, response.content, response.headers["x-kind"]) == (418, b"ab", "teapot")
    assert "content-type" not in response.headers
    assert provider.requests[0].path == "/any%2Fwhere?q=1"
    with pytest.raises(httpx.RemoteProtocolError):
        http.get("/")
    assert not provider.requests[1].hung_up.wait(0.05)


def test_a_client_that_leaves_during_a_pause_is_noticed(provider, http):
    provider.replies(["Wait.", Pause(threading.Event())])

    with http.stream("POST", PATHS["chat"], json={**HELLO, "stream": True}):
        assert not provider.requests[0].hung_up.is_set()

    assert provider.requests[0].hung_up.wait(30)


def test_a_hundred_requests_are_open_at_once(provider, http):
    all_arrived = threading.Event()
    provider.replies(*[[Pause(all_arrived), "Late."]] * 99, lambda request: all_arrived.set() or "Last.")

    with ThreadPoolExecutor(100) as pool:
        statuses = set(pool.map(lambda _: http.post(PATHS["chat"], json=HELLO).status_code, range(100)))

    assert statuses == {200}


def test_a_huge_body_with_a_lone_surrogate_is_read(provider, http):
    provider.always(lambda request: request.json["input"][-1])

    response = http.post(PATHS["responses"], content=json.dumps({"input": "x" * 2**26 + "\ud83d"}))

    assert response.json()["output"][0]["content"][0]["text"] == "\ud83d"


def test_it_serves_tls():
    authority = trustme.CA()
    server_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(server_context)
    client_context = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())

    with Provider(server_context) as provider:
        response = httpx.post(provider.url + PATHS["chat"], json=HELLO, verify=client_context, trust_env=False)

    assert response.status_code == 200
