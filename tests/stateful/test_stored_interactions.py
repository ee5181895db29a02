"""What is particular to stored interactions. They share the rest with stored responses."""

import threading

from tests.stateful.clients import Fetcher, used
from tests.support.bodies import events_in
from tests.support.provider import Pause, call
from tests.support.proxy import NO_DELETES
from tests.support.sdk_reading import read_with_sdk

INTERACTIONS = "/v1beta/interactions"
DELETION = call("delete_order", id=987654321)


def create(agent, input="Hello", **more):
    response = agent.post(INTERACTIONS, {"model": "gemini-2.5-flash", "input": input, **more}).raise_for_status()
    return (events_in(response.content)[0]["interaction"] if more.get("stream") else response.json())["id"]


def calls_in(response):
    return [step["name"] for step in response.json()["steps"] if step["type"] == "function_call"]


def test_a_fetched_history_keeps_its_released_calls_and_they_are_not_judged_again(serve, provider):
    agent = Fetcher(proxy := serve("default: allow\nrules: [{id: one-refund, tools: refund, once: true}]"))
    provider.replies(call("refund", amount=5), call("get_order", id=7))
    first = create(agent)
    refund = provider.stored[first].finished["steps"][0]
    result = {"type": "function_result", "call_id": refund["id"], "name": "refund", "result": "ok"}
    second = create(agent, [result], previous_interaction_id=first, background=True)
    path = f"{INTERACTIONS}/{second}?include_input=true"

    fetched = [agent.get(path) for _ in range(2)]

    assert {each.content for each in fetched} == {proxy.http.get(provider.url + path).content}
    assert calls_in(fetched[0]) == ["refund", "get_order"]
    assert (used(proxy.run()), proxy.run()["tool_calls"]) == ((200, 40, False), 2)


def test_a_withheld_call_comes_out_by_no_route_and_the_next_turn_answers_it(serve, provider):
    agent = Fetcher(serve(NO_DELETES))
    provider.replies(["Deleting.", DELETION])
    denied = create(agent, background=True, stream=True)
    following = create(agent, "Why?", previous_interaction_id=denied)
    path = f"{INTERACTIONS}/{denied}"

    whole, stream = agent.get(path), agent.get(f"{path}?stream=true")
    others = [agent.post(f"{path}/cancel"), agent.get(f"{INTERACTIONS}/{following}?include_input=true")]
    resumed = [agent.get(f"{path}?stream=true&last_event_id=e{at}") for at in range(len(provider.stored[denied].steps))]

    assert not any(
        "987654321" in each.text or '"function_call"' in each.text for each in (whole, stream, *others, *resumed)
    )
    for reading in (read_with_sdk("interactions", each.content, each is stream) for each in (whole, stream)):
        assert (reading.calls, "no-deletes" in reading.text, reading.finish) == ([], True, "completed")
    assert events_in(resumed[2].content) == events_in(stream.content)[3:]
    assert "no event with this last_event_id" in agent.get(f"{path}?stream=true&last_event_id=other").text
    assert provider.rejections == []


def test_a_running_cancelled_or_foreign_interaction_releases_nothing(serve, provider):
    proxy = serve()
    owner, other = (Fetcher(proxy, proxy.new_key(name)) for name in ("owner", "other"))
    provider.replies([DELETION, Pause(threading.Event())], DELETION)
    running, given = (f"{INTERACTIONS}/{create(owner, background=each)}" for each in (True, False))

    responses = [owner.get(running), owner.post(f"{running}/cancel"), other.get(given)]

    assert [(each.json()["status"], calls_in(each)) for each in responses] == [
        ("in_progress", []),
        ("cancelled", []),
        ("completed", []),
    ]
    assert (calls_in(owner.get(given)), proxy.runs()[0]["estimated"]) == (["delete_order"], True)
    assert proxy.http.delete(proxy.url + given, headers=owner.headers).status_code == 200
