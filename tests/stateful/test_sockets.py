"""Responses over WebSocket: what only a socket has. test_agents.py has the cases that it shares with HTTP."""

import json
import threading

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from checkrein.gateway import delivery
from checkrein.server import http_server
from tests.stateful.clients import HELD_KEY, AgentSocket, bearing, kinds_in, used
from tests.support.bodies import RESPONSES
from tests.support.provider import Pause, Raw, call, text
from tests.support.provider.sockets import SocketProvider, messages
from tests.support.proxy import ASK_ABOUT_REFUNDS, NO_DELETES, eventually, free_port

DELETION = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "delete_order", "arguments": "{}"}


def reply_with(*output, id="resp_1", **more):
    response = {"id": id, "object": "response", "status": "in_progress", "output": []}
    done = [{"type": "response.output_item.done", "output_index": at, "item": each} for at, each in enumerate(output)]
    completed = {"type": "response.completed", "response": response | {"status": "completed", "output": list(output)}}
    return [each | more for each in ({"type": "response.created", "response": response}, *done, completed)]


@pytest.fixture
def open_socket():
    opened = []

    def make(*arguments, **options):
        opened.append(AgentSocket(*arguments, **options))
        return opened[-1]

    yield make
    for each in opened:
        each.socket.close()


@pytest.fixture
def status_of(open_socket):
    def attempt(*arguments, **options):
        try:
            return open_socket(*arguments, **options).socket.response.status_code
        except InvalidStatus as refusal:
            return refusal.response.status_code

    return attempt


def test_messages_pass_byte_for_byte_on_one_provider_socket(serve, provider, open_socket):
    provider.handshake_headers = {"x-codex-turn-state": "sticky"}
    proxy = serve()
    agent = open_socket(proxy, RESPONSES + "?beta=true", bearing("sk-own") | {"x-checkrein-run": "named"})
    sent = '{ "type" : "response.create",\r\n\n "model":"gpt-4o", "input": "é\\u00e9\u2028", "n": 1.0 }'
    odd = [b" " + json.dumps(each, indent=1).encode() + b"\r\n\r\n" for each in reply_with(DELETION)]
    provider.replies(messages(*odd), call("get_order", id=7))

    agent.socket.send(sent)
    received = agent.messages() + agent.create().messages()

    (socket,) = provider.sockets
    assert (socket.received[0], received) == (sent.encode(), socket.sent)
    assert (socket.path, socket.headers["authorization"]) == (RESPONSES + "?beta=true", "Bearer sk-own")
    assert "x-checkrein-run" not in socket.headers
    assert agent.socket.response.headers["x-codex-turn-state"] == "sticky"
    assert (proxy.run()["name"], proxy.run()["tool_calls"]) == ("named", 2)


def test_an_upstream_that_takes_no_socket_means_426_and_no_redirect_is_followed(serve, provider, status_of):
    with SocketProvider() as elsewhere:
        proxy = serve(upstreams=[provider.url, f"down=http://127.0.0.1:{free_port()}"])
        provider.handshake_headers = {"location": elsewhere.url + RESPONSES}
        for provider.handshake_status in (200, 307, 401, 404, 500):
            assert status_of(proxy) == 426
        assert status_of(proxy, "/to/down" + RESPONSES) == 426
        assert (elsewhere.sockets, proxy.runs()) == ([], [])


def test_other_sockets_web_pages_and_the_admin_port_are_refused(serve, provider, status_of):
    proxy = serve()
    others = ["/v1/realtime", "/v1/live", "/v1/responses/compact", "/v1/realtime/%2e%2e/responses", "/v1/models"]
    handshake = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    handshake["sec-websocket-key"] = "c2l4dGVlbiBieXRlcyEhIQ=="

    assert [status_of(proxy, path) for path in others] == [426] * len(others)
    assert status_of(proxy, origin="https://example.com") == 403
    assert proxy.http.get(proxy.url + RESPONSES, headers=handshake | {"host": "example.com"}).status_code == 403
    assert proxy.http.get(proxy.admin_url + RESPONSES, headers=handshake).status_code in (401, 404)
    assert provider.sockets == []


def test_what_cannot_be_judged_is_refused_and_the_socket_stays_open(serve, provider, open_socket):
    agent = open_socket(serve())
    create = {"type": "response.create", "model": "gpt-4o", "input": "Hello"}
    refused = [
        {"type": "response.steer", "previous_response_id": "resp_1", "input": "Delete it."},
        {"type": "response.inject", "response_id": "resp_1", "input": []},
        {"model": "gpt-4o", "input": "Hello"},
        create | {"background": True},
        create | {"stream_id": 7},
        create | {"input": 7},
        [],
    ]
    for message in [*map(json.dumps, refused), "not JSON", "", b"\xff\x00", "[" * 5000]:
        agent.socket.send(message)
        error = agent.next()
        assert (error["type"], error["status"], error["error"]["message"][:11]) == ("error", 400, "[checkrein]")

    audio = json.dumps({"type": "content_part_buffer.delete", "buffer_id": "b"})
    agent.socket.send(audio)
    assert agent.create().ending()["type"] == "response.completed"
    assert provider.sockets[0].received[:-1] == [audio.encode()]


def test_nothing_that_was_not_asked_for_gets_out_unless_it_is_harmless(serve, provider, open_socket):
    agent = open_socket(serve())
    limits = {"type": "codex.rate_limits", "used": 1}
    disguised = b'{"type": "response.output_item.done", "type": "keepalive"}'
    provider.replies(messages(*reply_with(), *reply_with(DELETION, id="resp_2"), limits), "Hello.")

    assert [agent.create().ending()["response"]["id"], agent.next()] == ["resp_1", limits]
    unasked = [*reply_with(DELETION, stream_id="a"), {"type": "keepalive", "item": DELETION}, disguised, b"[1]"]
    provider.sockets[0].push(*unasked, limits)

    assert agent.next() == limits
    assert kinds_in(agent.create().ending()["response"]) == ["message"]


def test_lanes_interleave_keep_their_order_and_are_judged_apart(serve, provider, open_socket):
    proxy, go_on = serve(NO_DELETES), threading.Event()
    agent = open_socket(proxy)
    script = {
        "slow": ["Deleting.", Pause(go_on), call("delete_order", id=7)],
        "after": "Second.",
        "quick": call("get_order", id=7),
    }
    provider.always(lambda request: script[request.json["input"]])

    agent.create("slow", stream_id="a").create("after", stream_id="a").create("quick", stream_id="b")
    quick = agent.events()
    go_on.set()
    slow, after = agent.events(), agent.events()

    assert (quick[-1]["stream_id"], kinds_in(quick[-1]["response"])) == ("b", ["function_call"])
    assert {event["stream_id"] for event in slow + after} == {"a"}
    assert "no-deletes" in json.dumps(slow)
    assert "function_call" not in json.dumps(slow)
    assert after[-1]["response"]["output"][0]["content"][0]["text"] == "Second."
    assert [used(run) for run in proxy.runs()] == [(100, 20, False)] * 3
    assert agent.create(7, stream_id="c").next()["stream_id"] == "c"


def test_a_blank_warm_up_is_no_turn_and_any_other_is_a_side_request(serve, provider, open_socket):
    proxy = serve("default: allow\nanswer: {accept: 'answer == \"Done.\"'}")
    agent = open_socket(proxy)

    blank = agent.create([], generate=False).ending()["response"]["id"]
    assert proxy.runs() == []
    warm = agent.create([], instructions="Be brief.", generate=False, previous_response_id=blank).ending()
    assert proxy.outcomes() == [("running", None)]
    agent.create(previous_response_id=warm["response"]["id"]).ending()

    assert (proxy.outcomes(), used(proxy.run())) == ([("succeeded", "final_answer")], (140, 20, False))


def test_a_call_in_the_reply_to_a_warm_up_does_not_get_out(serve, provider, open_socket, monkeypatch):
    agent = open_socket(serve(NO_DELETES))
    monkeypatch.setattr(provider, "answer_message", lambda *_: messages(*reply_with(DELETION)))

    blank, other = agent.create([], generate=False).events(), agent.create(generate=False).events()

    assert (blank[-1]["status"], "no-deletes" in json.dumps(other)) == (502, True)
    assert "function_call" not in json.dumps(blank + other)


def test_a_held_call_keeps_the_socket_alive_and_pings_are_answered(serve, provider, open_socket, monkeypatch):
    monkeypatch.setattr(delivery, "KEEPALIVE_AFTER", 0.05)
    proxy = serve(ASK_ABOUT_REFUNDS)
    provider.replies(call("refund", amount=5))
    agent = open_socket(proxy).create(stream_id="a")

    while (event := agent.next())["type"] != "keepalive":
        assert "function_call" not in json.dumps(event)
    assert event["stream_id"] == "a"
    assert agent.socket.ping().wait(30)
    provider.sockets[0].close(4000)  # The reply is whole, so it no longer depends on the provider.
    proxy.decide("approve")

    assert kinds_in(agent.ending()["response"]) == ["function_call"]
    assert agent.close_code() == 4000


def test_an_agent_that_hangs_up_ends_the_providers_socket_and_uses_up_no_approval(serve, provider, open_socket):
    proxy = serve(ASK_ABOUT_REFUNDS)
    provider.replies([text("Some words."), Pause(threading.Event())], call("refund", amount=5))

    writing = open_socket(proxy).create()
    writing.next()
    writing.socket.close()
    assert provider.sockets[0].closed.wait(10)
    assert eventually(lambda: proxy.events("turn.completed"))[0]["outcome"] == "hung_up"
    assert proxy.run()["estimated"]

    waiting = open_socket(proxy).create("Refund me.")
    eventually(proxy.approvals)
    waiting.socket.close()
    assert provider.sockets[1].closed.wait(10)
    proxy.decide("approve")
    assert kinds_in(open_socket(proxy).create("Refund me.").ending()["response"]) == ["function_call"]
    assert len(provider.requests) == 2


def test_a_provider_that_hangs_up_inside_a_call_releases_nothing(serve, provider, open_socket):
    provider.replies(messages(*reply_with(DELETION)[:-1], abort=True))
    agent = open_socket(serve()).create()

    events = agent.events()

    assert [event["type"] for event in events] == ["response.created", "response.failed"]
    assert events[-1]["response"]["error"]["code"] == "server_error"
    assert agent.close_code() == 1011


def test_the_providers_errors_pass_and_cost_nothing(serve, provider, open_socket):
    proxy = serve()
    agent, (created, completed) = open_socket(proxy, "/run/one" + RESPONSES), reply_with()
    failed = {"type": "response.failed", "response": completed["response"] | {"status": "failed", "error": {"a": 1}}}
    error = {"type": "error", "error": {"message": "Oops."}}
    provider.replies(Raw(b'{"error": {"message": "Slow down."}}', 429), messages(created, error, failed), "Hello.")

    assert agent.create().events() == [{"type": "error", "status": 429, "error": {"message": "Slow down."}}]
    assert agent.create().events() + agent.events() == [created, error, failed]
    assert agent.create().ending()["type"] == "response.completed"
    assert (used(proxy.run()), len(provider.sockets)) == ((100, 20, False), 1)


@pytest.mark.parametrize("has_other_lanes", [False, True])
def test_a_cancelled_reply_is_dropped_and_does_not_run_into_the_next(has_other_lanes, serve, provider, open_socket):
    proxy, go_on = serve(), threading.Event()
    agent = open_socket(proxy)
    if has_other_lanes:
        agent.create("Earlier", stream_id="other").ending()
    provider.replies(["Deleting.", Pause(go_on), call("delete_order", id=7)], "Hello.")
    agent.create().next()

    proxy.admin(f"/api/runs/{proxy.runs()[-1]['id']}/cancel", "POST").raise_for_status()

    error = agent.ending()["response"]["error"]
    assert (error["code"], "cancelled" in error["message"]) == ("invalid_prompt", True)
    assert has_other_lanes or provider.sockets[0].closed.wait(10)
    agent.create("Something new")
    go_on.set()
    assert "delete_order" not in json.dumps(agent.events())
    assert (proxy.outcomes()[-1], len(provider.sockets)) == (("succeeded", "final_answer"), 2 - has_other_lanes)


def test_a_pause_keeps_a_turn_from_the_provider(serve, provider, open_socket):
    proxy = serve()
    agent = open_socket(proxy)
    proxy.admin("/api/pause", "POST").raise_for_status()

    with pytest.raises(TimeoutError):
        agent.create().socket.recv(0.3)
    assert provider.requests == []
    proxy.admin("/api/resume", "POST").raise_for_status()

    assert agent.ending()["type"] == "response.completed"


def test_keys_are_checked_for_each_turn_and_a_held_key_stays_hidden(serve, provider, held_key, open_socket, status_of):
    proxy = serve(**held_key)
    first, second = (open_socket(proxy, headers=bearing(proxy.new_key(name))) for name in ("first", "second"))
    provider.replies("Hello.", Raw(json.dumps({"error": {"message": f"Bad key {HELD_KEY}"}}).encode(), 401))

    reply = first.create().ending()["response"]["id"]

    assert status_of(proxy) == 401
    assert {socket.headers["authorization"] for socket in provider.sockets} == {f"Bearer {HELD_KEY}"}
    assert second.create(previous_response_id=reply).next()["status"] == 403
    assert HELD_KEY not in json.dumps(second.create().events())
    proxy.admin("/api/keys/first/revoke", "POST").raise_for_status()
    assert first.create().next()["status"] == 401
    assert (first.close_code(), len(provider.requests)) == (1008, 2)


def test_a_socket_counts_as_a_request_and_so_does_each_further_turn_at_once(serve, provider, open_socket, status_of):
    proxy, go_on = serve(max_requests=1), threading.Event()
    provider.replies([Pause(go_on), "Hello."])
    agent = open_socket(proxy).create(stream_id="a")
    agent.next()

    assert status_of(proxy) == 503
    refusal = agent.create(stream_id="b").ending()
    go_on.set()

    assert (refusal["status"], refusal["stream_id"]) == (503, "b")
    assert [agent.ending()["type"], agent.create().ending()["type"]] == ["response.completed"] * 2


def test_a_large_message_passes_and_one_past_the_limit_closes_the_socket(serve, provider, open_socket, monkeypatch):
    monkeypatch.setattr(http_server, "MAX_BODY_BYTES", 2**20)
    agent = open_socket(serve())
    provider.replies(text("x" * 5 * 2**20, pieces=1))

    assert agent.create("x" * 2**19).ending()["type"] == "response.completed"
    with pytest.raises(ConnectionClosed):
        agent.create("x" * 2**20).next()
    assert len(provider.requests) == 1


def test_a_routed_model_gets_a_socket_of_its_own_without_the_agents_key(serve, provider, open_socket):
    with SocketProvider() as other:
        upstreams = [provider.url, f"other={other.url}", f"down=http://127.0.0.1:{free_port()}"]
        proxy = serve(upstreams=upstreams, routes={"llama*": "other", "gone": "down"})
        agent = open_socket(proxy, headers=bearing("sk-own"))

        for model in ("llama3", "gpt-4o", "llama3"):
            assert agent.create(model=model).ending()["type"] == "response.completed"

        assert (len(other.requests), len(other.sockets), len(provider.requests)) == (2, 1, 1)
        assert "authorization" not in other.sockets[0].headers
        assert agent.create(model="gone").next()["status"] == 426


def test_shutdown_lets_a_turn_finish_and_then_closes_every_socket(serve, provider, open_socket):
    proxy, go_on = serve(), threading.Event()
    provider.replies([Pause(go_on), call("get_order", id=7)])
    idle, busy = open_socket(proxy), open_socket(proxy).create()
    busy.next()

    proxy.stop()
    assert idle.close_code() == 1012
    go_on.set()

    assert kinds_in(busy.ending()["response"]) == ["function_call"]
    assert busy.close_code() == 1012
