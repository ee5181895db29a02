"""Stored responses and conversations: judged once, charged once, and no way round the verdict."""

import json
import threading

import pytest

from tests.stateful.clients import Fetcher, kinds_in, used
from tests.support.bodies import RESPONSES, events_in
from tests.support.provider import Pause, Raw, call, thinking
from tests.support.provider.storage import StoringProvider
from tests.support.proxy import ASK_ABOUT_REFUNDS, NO_DELETES, eventually
from tests.support.sdk_reading import read_with_sdk

SECRET_ID = 987654321
DELETION = call("delete_order", id=SECRET_ID)
ONCE = "default: allow\nrules: [{id: one-refund, tools: refund, once: true}]"
REACT = (
    "You have these tools:\ndelete_order(id: int) - Deletes an order\n\nUse the following format:\n\n"
    "Thought: what to do\nAction: the action to take, one of [delete_order]\nAction Input: its input\n"
    "Observation: its result\nFinal Answer: the answer"
)


def has_no_call(response):
    return str(SECRET_ID) not in response.text and '"function_call"' not in response.text


def counts(proxy, *types):
    return [len(proxy.events(type)) for type in types]


def test_racing_fetches_at_two_replicas_judge_and_charge_once(serve, provider, meanwhile):
    first = serve(ONCE)
    replicas = [Fetcher(first), Fetcher(serve(ONCE, store=first.store))]
    provider.replies(call("refund", amount=5))
    path = replicas[0].begin()

    fetches = [meanwhile(replica.get, path) for replica in replicas * 6]

    (stored,) = provider.stored.values()
    assert [each.result(20).json() for each in fetches] == [stored.finished] * 12
    assert counts(first, "turn.completed", "call.proposed", "call.released") == [1, 1, 1]
    assert used(first.run()) == (100, 20, False)


def test_a_verdict_outlives_a_restart_and_a_change_of_policy(serve, provider):
    before = serve(NO_DELETES)
    provider.replies(DELETION, call("get_order", id=7), call("refund", amount=5))
    denied, released, unseen = (Fetcher(before).begin(input=f"Task {number}") for number in range(3))
    shown = [Fetcher(before).get(path).content for path in (denied, released)]
    before.stop()

    after = serve("default: deny\nrules: [{effect: allow, tools: [delete_order, refund]}]", store=before.store)

    assert [Fetcher(after).get(path).content for path in (denied, released)] == shown
    assert b"no-deletes" in shown[0]
    assert kinds_in(Fetcher(after).get(unseen).json()) == ["function_call"]
    assert [used(run) for run in after.runs()] == [(100, 20, False)] * 3


@pytest.mark.parametrize("background", [False, True])
def test_a_withheld_call_comes_out_by_no_route(background, serve, provider):
    agent = Fetcher(proxy := serve(NO_DELETES))
    conversation = agent.post("/v1/conversations", {}).json()["id"]
    provider.replies([thinking("Delete."), "Deleting.", DELETION])
    created = agent.create(stream=True, background=background, conversation={"id": conversation})
    ((id, stored),) = provider.stored.items()
    following = agent.create("Why?", previous_response_id=id).json()["id"]
    reply, items = f"{RESPONSES}/{id}", f"/v1/conversations/{conversation}/items"

    paths = [reply, f"{RESPONSES}/{following}/input_items", items, f"{items}/{stored.finished['output'][-1]['id']}"]
    paths += [f"/run/other{reply}", f"{reply}?stream=true", f"{reply}/", reply.replace("resp_", "resp%5F")]
    paths += [f"{reply}?stream=true&starting_after={number}" for number in range(len(stored.steps))]
    fetched = [agent.get(path) for path in paths]

    assert all(map(has_no_call, [created, *fetched, agent.post(f"{reply}/cancel")]))
    assert all("[checkrein] Denied" in each.text for each in fetched[:6])
    assert (len(proxy.events("call.proposed", proxy.runs()[0])), provider.rejections) == (1, [])


def test_a_stream_resumed_anywhere_goes_on_from_what_the_agent_has(serve, provider):
    agent = Fetcher(serve(NO_DELETES))
    for last in (call("get_order", id=7), DELETION, "Bye."):
        go_on = threading.Event()
        provider.replies([Pause(go_on), "One moment.", last])
        path = agent.begin_stream()
        go_on.set()

        first = agent.get(f"{path}?stream=true&starting_after=12")
        whole = agent.get(f"{path}?stream=true")

        events = events_in(whole.content)
        assert events_in(first.content) == events[13:]
        for number in (0, 5, len(events) - 2, len(events) - 1):
            assert events_in(agent.get(f"{path}?starting_after={number}&stream=true").content) == events[number + 1 :]
        assert bool(read_with_sdk("responses", whole.content, True).calls) == (last not in (DELETION, "Bye."))
    provider.replies([Pause(threading.Event()), "Never."])
    assert agent.get(f"{agent.begin_stream()}?stream=true&starting_after=soon").status_code == 400
    assert [used(run) for run in agent.proxy.runs()[:3]] == [(100, 20, False)] * 3


def test_an_unfinished_or_cancelled_reply_shows_no_call_and_is_not_free(serve, provider):
    agent = Fetcher(proxy := serve())
    provider.replies([DELETION, Pause(threading.Event())])
    path = agent.begin()

    running, cancelled, again = agent.get(path), agent.post(f"{path}/cancel"), agent.get(path)

    assert [each.json()["status"] for each in (running, cancelled, again)] == ["in_progress", "cancelled", "cancelled"]
    assert all(map(has_no_call, (running, cancelled, again)))
    assert (proxy.run()["estimated"], proxy.run()["tool_calls"], counts(proxy, "turn.completed")) == (True, 0, [1])


def test_a_budget_holds_while_replies_are_queued(serve, provider):
    agent = Fetcher(proxy := serve("default: allow\nlimits: {run: {tokens: 1000}}"))
    body = {"model": "gpt-4o", "input": "Hello", "background": True}

    statuses = [proxy.post("/run/batch" + RESPONSES, body).status_code for _ in range(4)]

    assert statuses == [200, 200, 400, 400]
    assert [agent.get(f"{RESPONSES}/{id}").status_code for id in provider.stored] == [200, 200]
    assert used(proxy.run()) == (200, 40, False)


def test_a_reply_that_nobody_fetches_is_charged_an_estimate_which_a_late_fetch_corrects(serve, provider, clock):
    proxy = serve("default: allow\nlimits: {idle: 0.2s}")
    agent = Fetcher(proxy, proxy.new_key("team"))
    provider.usage = (3000, 40)
    provider.replies(call("get_order", id=7))
    path = agent.begin()

    with clock.running():
        eventually(lambda: proxy.outcomes() == [("failed", "abandoned")])
    assert proxy.run()["estimated"]
    assert proxy.run()["usd"] > 0

    assert [kinds_in(agent.get(path).json()) for _ in range(2)] == [["function_call"]] * 2
    assert (used(proxy.run())[:2], proxy.run()["tool_calls"]) == ((3000, 40), 1)
    assert proxy.sql("SELECT turns, tokens FROM key_usage") == [(1, 3040)]
    assert sum(event["input_tokens"] for event in proxy.events("turn.completed")) == 3000


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_poller_sees_a_held_reply_as_running_at_any_replica(decision, serve, provider):
    proxy = serve(ASK_ABOUT_REFUNDS)
    provider.replies(call("refund", amount=SECRET_ID))
    path = Fetcher(proxy).begin()
    polls = [Fetcher(proxy).get(path) for _ in range(2)]
    proxy.stop()
    agent = Fetcher(proxy := serve(ASK_ABOUT_REFUNDS, store=proxy.store))
    polls.append(agent.get(path))

    assert all(has_no_call(each) and each.json()["status"] == "in_progress" for each in polls)
    assert (len(proxy.approvals()), proxy.run()["state"]) == (1, "waiting_for_approval")
    proxy.decide(decision)

    expected = ["function_call"] if decision == "approve" else ["message"]
    assert [kinds_in(agent.get(path).json()) for _ in range(2)] == [expected] * 2
    assert counts(proxy, "turn.completed", "call.proposed", "approval.requested") == [1, 1, 1]


def test_pollers_that_wait_for_the_same_call_each_need_an_approval(serve, provider):
    proxy = serve(ASK_ABOUT_REFUNDS)
    provider.always(call("refund", amount=5))
    paths, agent = [], Fetcher(proxy)
    for task in ("One", "Two"):
        body = {"model": "gpt-4o", "input": task, "background": True}
        paths.append(f"{RESPONSES}/{proxy.post('/run/batch' + RESPONSES, body).json()['id']}")
        agent.get(paths[-1])

    assert [each["progress"]["stage"] for each in proxy.approvals(progress=True)] == ["waiting"] * 2
    assert proxy.decide("approve", progress=True)["progress"]["obstacle"] == ""

    assert [agent.get(path).json()["status"] for path in paths] == ["completed", "in_progress"]


@pytest.mark.parametrize("gives_up_by", ["cancelling", "continuing"])
def test_a_poller_that_gives_up_on_a_held_reply_withdraws_its_question(gives_up_by, serve, provider):
    agent = Fetcher(proxy := serve(ASK_ABOUT_REFUNDS))
    provider.replies(call("refund", amount=SECRET_ID))
    id = agent.get(path := agent.begin()).json()["id"]

    if gives_up_by == "cancelling":
        assert has_no_call(agent.post(f"{path}/cancel"))
    else:
        assert agent.create("Never mind.", previous_response_id=id).is_success

    assert (proxy.approvals(), provider.rejections) == ([], [])
    assert (has_no_call(agent.get(path)), agent.get(path).json()["status"]) == (True, "completed")


def test_a_reply_whose_calls_change_releases_nothing(serve, provider):
    agent = Fetcher(proxy := serve(ASK_ABOUT_REFUNDS))
    provider.replies(call("refund", amount=5))
    agent.get(path := agent.begin())
    proxy.decide("approve")
    (stored,) = provider.stored.values()
    item, changed = stored.finished["output"][0], json.dumps({"amount": SECRET_ID})
    as_approved, item["arguments"] = item["arguments"], changed

    assert agent.get(path).status_code == 502
    item["arguments"] = as_approved
    assert kinds_in(agent.get(path).json()) == ["function_call"]
    item["arguments"] = changed
    assert has_no_call(agent.get(path))


def test_an_error_in_place_of_a_reply_is_the_same_on_every_fetch(serve, provider):
    agent = Fetcher(serve(NO_DELETES + "on_deny: error\nanswer: {accept: 'answer == \"Done.\"'}"))
    provider.replies(DELETION, f"A wrong answer: {SECRET_ID}")

    for path, cause in [(agent.begin(), "no-deletes"), (agent.begin(input="Other"), "answer was rejected")]:
        for response in (agent.get(path), agent.get(path), agent.post(f"{path}/cancel")):
            assert (response.status_code, cause in response.text, has_no_call(response)) == (400, True, True)


def test_a_cancelled_run_stops_its_poller_which_can_still_cancel_the_reply(serve, provider):
    agent = Fetcher(proxy := serve())
    provider.replies([DELETION, Pause(threading.Event())])
    path = agent.begin()

    proxy.admin(f"/api/runs/{proxy.run()['id']}/cancel", "POST").raise_for_status()

    assert "cancelled by an operator" in agent.get(path).json()["error"]["message"]
    assert agent.post(f"{path}/cancel").json()["status"] == "cancelled"


def test_a_reply_that_we_never_saw_or_that_another_key_was_given_releases_nothing(serve, provider):
    proxy = serve()
    owner, other = (Fetcher(proxy, proxy.new_key(name)) for name in ("owner", "other"))
    provider.always(DELETION)
    unseen = proxy.http.post(provider.url + RESPONSES, json={"model": "gpt-4o", "input": "Hello"}).json()["id"]
    given, pending = f"{RESPONSES}/{owner.create().json()['id']}", owner.begin()

    assert all(has_no_call(other.get(path)) for path in (f"{RESPONSES}/{unseen}", given, pending))
    assert [kinds_in(owner.get(path).json()) for path in (given, pending)] == [["function_call"]] * 2
    assert other.get(f"{RESPONSES}/resp_missing").status_code == 404


def test_under_a_held_key_each_agent_reaches_only_what_it_was_given(serve, provider, held_key):
    proxy = serve(**held_key)
    owner, other = (Fetcher(proxy, proxy.new_key(name)) for name in ("owner", "other"))
    id = owner.post("/v1/conversations", {}).json()["id"]
    reply, conversation = owner.begin(), f"/v1/conversations/{id}"

    def statuses(agent):
        responses = [agent.get(path) for path in (reply, f"{reply}/input_items", conversation, f"{conversation}/items")]
        responses += [agent.post(f"{reply}/cancel"), agent.post(f"{conversation}/items", {"items": []})]
        responses += [agent.create(conversation=id), proxy.http.delete(proxy.url + reply, headers=agent.headers)]
        return {response.status_code for response in responses}

    assert (statuses(other), len(provider.fetches)) == ({403}, 1)
    assert statuses(owner) == {200}


def test_a_list_keeps_released_calls_and_the_agents_own_and_pages_past_withheld_ones(serve, provider, make_agent):
    agent = make_agent("conversation", serve(NO_DELETES).url)
    own = {"type": "function_call", "call_id": "call_own", "name": "refund", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "call_own", "output": "ok"}
    agent.client.conversations.items.create(agent.conversation, items=[own, result])
    provider.replies(call("get_order", id=7), DELETION)
    agent.run("Cancel my order.")

    listed = list(agent.client.conversations.items.list(agent.conversation, order="asc", limit=1))

    assert [item.id for item in listed] == [item["id"] for item in provider.conversations[agent.conversation]]
    assert [item.name for item in listed if item.type == "function_call"] == ["refund", "get_order"]


def test_a_denied_repeat_of_a_released_call_is_not_listed_where_ids_recur(serve, provider, make_agent):
    provider.weak_ids = True
    agent = make_agent("conversation", serve(ONCE).url)
    provider.replies(*[call("refund", amount=5)] * 2)
    agent.run("Refund me twice.")

    assert agent.client.conversations.items.list(agent.conversation).data[0].type == "message"


def test_a_conversation_recovers_once_the_agent_has_deleted_a_withheld_call(serve, provider):
    agent = Fetcher(proxy := serve(NO_DELETES))
    id = agent.post("/v1/conversations", {}).json()["id"]
    provider.replies(DELETION)
    agent.create(conversation=id)

    proxy.http.delete(f"{proxy.url}/v1/conversations/{id}/items/{provider.conversations[id][-1]['id']}")

    assert [agent.create("Hello?", conversation=id).status_code for _ in range(2)] == [400, 200]


def test_a_conversation_in_the_background_stays_one_run_through_a_retry(serve, provider):
    agent = Fetcher(proxy := serve())
    id = agent.post("/v1/conversations", {}).json()["id"]
    provider.replies(call("get_order", id=7), call("get_order", id=8), Raw(b"{}", 503), "Shipped.")

    said = "Hello"
    for _ in range(2):
        (asked,) = agent.get(agent.begin(input=said, conversation=id)).json()["output"]
        said = [{"type": "function_call_output", "call_id": asked["call_id"], "output": "ok"}]
    assert [agent.create(said, conversation=id).status_code for _ in range(2)] == [503, 200]

    assert (proxy.outcomes(), counts(proxy, "call.result_seen")) == ([("succeeded", "final_answer")], [2])


def test_a_turn_that_goes_on_from_an_unfetched_reply_keeps_its_session(serve, provider, held_key):
    proxy = serve(**held_key)
    agent = Fetcher(proxy, proxy.new_key("team"))

    assert agent.create("More.", previous_response_id=agent.begin().rpartition("/")[2]).is_success
    assert len({run["session"] for run in proxy.runs()}) == 1


def test_secrets_are_masked_in_added_items_and_no_history_is_stored(serve, provider):
    agent = Fetcher(proxy := serve("default: allow\nrecord: none\noutputs: {redact: true}"))
    secret = "ghp_" + "a1B2" * 9
    result = {"type": "function_call_output", "call_id": "call_1", "output": f"token {secret}"}

    agent.post("/v1/conversations", {"items": [result]}).raise_for_status()
    agent.begin(input="Private words", instructions="Private orders", tools=[{"type": "mcp", "authorization": secret}])

    assert secret.encode() not in provider.fetches[0].body
    assert not any(word in proxy.stored_rows() for word in (secret, "Private"))


def test_a_fetch_follows_the_route_that_its_model_took(serve, provider):
    with StoringProvider() as other:
        proxy = serve(upstreams=[provider.url, f"other={other.url}"], routes={"llama*": "other"})
        agent = Fetcher(proxy, "sk-own")
        other.replies(call("get_order", id=7))

        assert kinds_in(agent.get(agent.begin(model="llama3")).json()) == ["function_call"]
        assert (provider.fetches, "authorization" in other.fetches[0].headers) == ([], False)


def test_a_background_request_that_fails_is_free_and_one_that_is_repeated_runs_once(serve, provider):
    agent = Fetcher(proxy := serve())
    provider.replies(Raw(b'{"error": {"message": "Busy."}}', 503))
    body = {"model": "gpt-4o", "input": "Hello", "background": True}

    responses = [agent.post(RESPONSES, body, **{"idempotency-key": "one"}) for _ in range(3)]

    assert [each.status_code for each in responses] == [503, 200, 200]
    assert (responses[1].content, len(provider.stored)) == (responses[2].content, 1)
    assert agent.get(f"{RESPONSES}/{responses[1].json()['id']}").json()["status"] == "completed"
    assert (used(proxy.run()), proxy.outcomes()) == ((100, 20, False), [("succeeded", "final_answer")])


@pytest.mark.parametrize("background", [False, True])
def test_a_withheld_call_that_was_written_as_text_comes_out_by_no_route(background, serve, provider):
    agent = Fetcher(serve(NO_DELETES))
    id = agent.post("/v1/conversations", {}).json()["id"]
    provider.replies(f'Thought: Delete it.\nAction: delete_order\nAction Input: {{"id": {SECRET_ID}}}')

    created = agent.create(instructions=REACT, conversation=id, background=background)

    paths = [f"/v1/conversations/{id}/items", *[f"{RESPONSES}/{created.json()['id']}"] * 2]
    fetched = [agent.get(path) for path in paths]
    assert all(map(has_no_call, [created, *fetched]))
    assert all(each.is_success and "[checkrein] Denied" in each.text for each in fetched)


def test_a_stream_is_resumed_and_charged_exactly_after_the_proxy_is_killed(serve, provider):
    agent, go_on = Fetcher(proxy := serve(NO_DELETES, environment={})), threading.Event()
    provider.replies(["Deleting.", Pause(go_on), DELETION])
    body = {"model": "gpt-4o", "input": "Hello", "background": True, "stream": True}
    with proxy.http.stream("POST", proxy.url + RESPONSES, json=body) as stream:
        next(chunks := stream.iter_raw())
        proxy.kill()
        chunks.close()
    go_on.set()
    proxy.start()

    (id,) = provider.stored
    rest = agent.get(f"{RESPONSES}/{id}?stream=true&starting_after=0")

    assert (has_no_call(rest), "no-deletes" in rest.text) == (True, True)
    assert (used(proxy.run()), proxy.outcomes()) == ((100, 20, False), [("failed", "denied")])


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("written", ["7", "{id: 7", '{"id": 7}\nAction: delete_order\nAction Input: 8'])
def test_an_allowed_call_that_can_be_read_in_several_ways_is_fetched_as_it_was(background, written, serve, provider):
    agent = Fetcher(serve())
    provider.replies(f"Thought: Delete it.\nAction: delete_order\nAction Input: {written}")

    id = agent.create(instructions=REACT, background=background).json()["id"]

    assert agent.get(f"{RESPONSES}/{id}").json() == provider.stored[id].finished
