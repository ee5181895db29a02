"""A team is held to its upstreams on every route."""

import pytest
from websockets.exceptions import InvalidStatus

from tests.stateful.clients import AgentSocket
from tests.support.bodies import CHAT, MESSAGES, RESPONSES, opening
from tests.support.provider.storage import StoringProvider
from tests.teams.agents import ask, bearing, message_of


@pytest.fixture
def proxy_and_other(serve, provider):
    """The team may use only `local`, which is `provider`. Every other upstream is the second value."""
    with StoringProvider() as other:
        upstreams = [other.url, f"local={provider.url}", f"dear={other.url}"]
        teams = {"support": {"upstreams": ["Local"]}, "idle": {"upstreams": []}, "sales": {"upstreams": ["openai"]}}
        yield serve(upstreams=upstreams, routes={"qwen*": "local", "o3": "dear"}, teams=teams), other


def test_nothing_reaches_an_upstream_that_is_not_the_teams(proxy_and_other, provider):
    proxy, other = proxy_and_other
    key, turn, count = proxy.new_key("bot", team="support"), opening("chat")[1], opening("messages")[1]

    for method, path, body in [
        ("POST", CHAT, turn),
        ("POST", CHAT, turn | {"model": "o3"}),
        ("POST", f"/to/DEAR{CHAT}", turn | {"model": "qwen3"}),
        ("POST", *opening("ollama", model="llama3")),
        ("POST", f"{MESSAGES}/count_tokens", count),
        ("POST", f"{MESSAGES}/count_tokens", count | {"model": "o3"}),
        ("POST", "/v1/embeddings", {"model": "qwen3", "input": "x"}),
        ("GET", "/v1/models", None),
        ("GET", f"{RESPONSES}/resp_1", None),
        ("DELETE", f"{RESPONSES}/resp_1", None),
        ("GET", f"{RESPONSES}/resp_1/input_items", None),
        ("POST", "/v1/conversations", {}),
    ]:
        refusal = proxy.http.request(method, proxy.url + path, json=body, headers=bearing(key))
        assert (refusal.status_code, "It may use: local." in refusal.text) == (403, True), (path, refusal.text)
    with pytest.raises(InvalidStatus, match="403"):
        AgentSocket(proxy, headers=bearing(key))
    assert "It may use: none." in message_of(ask(proxy, proxy.new_key("idle", team="idle"), model="qwen3"))
    assert (other.requests, provider.requests, proxy.runs()) == ([], [], [])

    assert ask(proxy, key, model="qwen3").status_code == ask(proxy, key, prefix="/to/local").status_code == 200


def test_each_turn_on_a_socket_is_held_to_the_keys_team_of_the_moment(proxy_and_other):
    proxy, _ = proxy_and_other
    client = AgentSocket(proxy, headers=bearing(proxy.new_key("bot", team="sales")))

    with client.socket:
        assert client.create().ending()["type"] == "response.completed"
        assert 'may not use the upstream "dear"' in client.create(model="o3").ending()["error"]["message"]
        proxy.admin("/api/keys/bot", "PATCH", team="idle")
        assert 'may not use the upstream "openai"' in client.create().ending()["error"]["message"]
