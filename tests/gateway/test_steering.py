"""After a denial, a simulated call or a rejected answer, the model is asked again. The provider here is strict."""

import itertools
import json
import os
from random import Random

import pytest

from checkrein.core.conversation import Caller
from tests.support.agents import AGENTS
from tests.support.aws import DUMMY_CREDENTIALS
from tests.support.bodies import DIALECTS, MESSAGES, Conversation, events_in, opening
from tests.support.provider import Raw, call, text, thinking
from tests.support.proxy import NO_DELETES, eventually

STEER = NO_DELETES + "on_deny: steer\n"
SIMULATE = "default: allow\nrules: [{id: rehearsal, tools: refund, simulate: {status: pretend}}]"
DENIED = [thinking("Delete it."), text("Deleting."), call("delete_order", id=7)]


def test_the_agent_finishes_its_task_after_a_denial_and_can_go_on(guard, provider):
    agent, proxy = guard(STEER)
    second_try = [thinking("Look instead."), text("Looking."), call("get_order", id=7)]
    provider.replies([*DENIED, call("get_order", id=1)], second_try, DENIED, [thinking("Give up."), text("Shipped.")])

    answer = agent.run("Cancel my order.")

    assert answer.endswith("Shipped.")
    assert "checkrein" not in answer
    assert agent.executed == [("get_order", {"id": 7})]
    denial, sibling = provider.requests[1].results
    assert ("Ask a person." in denial, "did not run" in sibling) == (True, True)
    assert agent.run("Thanks.") == "Done."
    assert provider.rejections == []
    run = proxy.runs()[0]
    assert (run["state"], run["turns"], run["input_tokens"], run["steered"]) == ("succeeded", 4, 400, 2)
    assert [each["attempt"] for each in proxy.events("turn.started", run)] == [1, 2, 1, 2]
    assert len({each["session"] for each in proxy.runs()}) == 1


def test_after_two_more_tries_the_turn_ends_as_with_stop(guard, provider):
    agent, proxy = guard(STEER)
    provider.replies(DENIED, call("delete_order", id=8), DENIED)

    assert '[checkrein] Denied: "delete_order"' in agent.run("Cancel my order.")
    assert (len(provider.requests), agent.executed, proxy.outcomes()) == (3, [], [("failed", "denied")])
    assert (agent.run("Never mind."), provider.rejections) == ("Done.", [])


def test_a_simulated_call_never_reaches_the_agent_and_its_reply_says_so(guard, provider):
    agent, proxy = guard(SIMULATE)
    provider.replies(*([thinking("Pay."), call("refund", amount=amount)] for amount in range(4)), "Refunded.")

    answer = agent.run("Refund them.")

    assert (agent.executed, answer.count('Simulated, and not really run: "refund"')) == ([], 4)
    assert answer.endswith("Refunded.")
    assert "pretend" in provider.requests[1].results[0]
    assert [each["verdict"] for each in proxy.events("call.simulated")] == ["simulate"] * 4
    assert (proxy.run()["state"], proxy.run()["denials"]) == ("succeeded", 0)
    assert (agent.run("Thanks."), provider.rejections) == ("Done.", [])


def test_a_rejected_answer_is_repaired_out_of_sight(guard, provider):
    agent, proxy = guard("default: allow\nanswer: {json_schema: {required: [total]}, repair: true}")
    provider.replies([thinking("Hm."), text("About five.")], '{"sum": 5}', [thinking("Ah."), text('{"total": 5}')])

    assert agent.run("Add it up.") == '{"total": 5}'
    assert b"it fails required" in provider.requests[2].body
    provider.always("Still prose.")
    with pytest.raises(Exception, match="rejected"):
        agent.run("Again.")
    assert (proxy.outcomes()[1], provider.rejections) == (("failed", "answer_rejected"), [])


def test_a_rejection_note_steers(guard, provider, meanwhile):
    agent, proxy = guard(STEER.replace("effect: deny", "effect: ask") + "approvals: {notice: true}")
    provider.replies(DENIED, [thinking("Smaller."), call("delete_order", id=8)], "Gone.")
    answer = meanwhile(agent.run, "Cancel my order.")

    proxy.decide("reject", note="Not that one, take 8.")
    proxy.decide("approve")

    assert (answer.result(30), agent.executed) == ("Gone.", [("delete_order", {"id": 8})])
    assert "take 8" in provider.requests[1].results[0]
    assert provider.rejections == []
    assert b"Waiting for a person" not in provider.requests[-1].body


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_stream_has_one_beginning_one_id_and_one_end(serve, provider, dialect):
    def second(request):
        provider.usage = (333, 20)
        return [text("Looking."), call("get_order", id=7)]

    provider.replies(DENIED, second)
    usage = {"stream_options": {"include_usage": True}} if dialect == "chat" else {}

    body = serve(STEER).post(*opening(dialect, stream=True, **usage)).content

    events = events_in(body)
    assert b"delete_order" not in body
    assert b"333" in json.dumps(events[-2:]).encode()
    kinds = [event.get("type") for event in events]
    if dialect == "chat":
        assert (len({event["id"] for event in events}), body.count(b"[DONE]"), body.count(b'"role"')) == (1, 1, 1)
    elif dialect == "gemini":
        assert (len({event["responseId"] for event in events}), body.count(b"finishReason")) == (1, 1)
    elif dialect == "messages":
        assert [kinds.count(f"message_{each}") for each in ("start", "delta", "stop")] == [1, 1, 1]
        assert [event["index"] for event in events if event["type"] == "content_block_stop"] == [0, 1, 2, 3]
    else:
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        assert len({event["response"]["id"] for event in events if "response" in event}) == 1
        done = [event for event in events if event["type"] == "response.output_item.done"]
        assert [event["output_index"] for event in done] == [0, 1, 2, 3]
        assert (kinds.count("response.created"), events[-1]["response"]["output"]) == (1, [e["item"] for e in done])


def test_a_gemini_array_stays_one_array(serve, provider):
    path, body = opening("gemini", stream=True)
    provider.replies(DENIED, "Fine.")

    chunks = serve(STEER).post(path.removesuffix("?alt=sse"), body).json()

    parts = [part for chunk in chunks for part in chunk["candidates"][0]["content"]["parts"] if not part.get("thought")]
    assert "".join(part["text"] for part in parts) == "Deleting.\n\nFine."


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("cause", ["budget", "failed"])
def test_a_second_attempt_that_cannot_be_made_ends_in_an_error(serve, provider, dialect, stream, cause):
    provider.replies(DENIED, Raw(b'{"error": {"message": "It failed."}}', status=500))
    proxy = serve(STEER + ("limits: {run: {turns: 1}}" if cause == "budget" else ""))

    response = proxy.post(*opening(dialect, stream))

    assert (cause in response.text, "delete_order" in response.text, response.is_success) == (True, False, stream)


def test_a_cache_marker_follows_the_reply_and_dropped_thinking_stays_dropped(serve, provider):
    proxy, (_, body) = serve(STEER), opening("messages")
    provider.replies(DENIED, [thinking("Fine."), text("No.")])
    reply = proxy.post(MESSAGES, body).json()["content"]
    marked = reply[-1] | {"cache_control": {"type": "ephemeral"}}

    for content in ([reply[0], marked], [marked]):
        later = [{"role": "assistant", "content": content}, {"role": "user", "content": "Why?"}]
        assert proxy.post(MESSAGES, body | {"messages": body["messages"] + later}).is_success
        sent = provider.requests[-1].json["messages"]
        assert [each["role"] for each in sent] == ["user", "assistant", "user", "assistant", "user"]
        assert sent[3]["content"] == content
        assert (sent[1]["content"][0]["type"] == "thinking") == (len(content) == 2)


def test_hidden_turns_go_back_only_into_the_history_that_had_them(serve, provider):
    proxy = serve(STEER)
    plain, steered = (Conversation(proxy, prefix="/run/shared") for _ in range(2))
    provider.replies(call("get_order"), "Done.", call("get_order"), DENIED, "Done.")
    plain.work()
    steered.work()

    plain.say("More.").send()
    steered.messages.append({"role": "assistant", "content": "Added by the agent."})
    steered.say("More.").send()

    assert b"delete_order" not in provider.requests[-2].body
    assert b"Added by the agent" in provider.requests[-1].body


def test_a_retry_collects_a_held_second_attempt_with_its_hidden_turn(serve, provider, meanwhile):
    proxy = serve(STEER.replace("rules:", "rules:\n  - {effect: ask, tools: refund}"), environment={})
    provider.replies(DENIED, call("refund", amount=5))
    conversation = Conversation(proxy)
    first = meanwhile(conversation.send)
    eventually(proxy.approvals)
    proxy.kill()
    assert first.exception(30)
    proxy.start()
    proxy.decide("approve")

    assert conversation.work().json()["choices"][0]["message"]["content"] == "Done."
    assert (len(provider.requests), len(provider.requests[-1].results), provider.rejections) == (3, 2, [])


KILLED_MIDWAY = ["chat-stream", "responses", "messages-stream", "gemini"]


@pytest.mark.parametrize("name", [*AGENTS, "converse-stream", "interactions-stream", "ollama-stream"])
def test_the_providers_history_only_grows(serve, provider, make_agent, name):
    """Over a random mix of denials, simulations, caps, secrets, reloads and restarts."""
    random = Random(f"{name} {os.environ.get('STEERING_SEED', 1)}")

    def policy():
        outputs = {key: random.random() < 0.5 for key in ("redact", "say_empty", "say_failed", "fence_errors")}
        outputs |= {"max_chars": random.randrange(400, 900), "fence": random.choice([[], ["*"]])}
        rules = STEER.replace("rules:", "rules:\n  - {tools: refund, simulate: paid}")
        return f"{rules}outputs: {json.dumps(outputs)}\nrepeats: {{stop: null, failures: null}}\n# {random.random()}"

    def turn():
        tools = [
            call("get_order", id=1),
            call("delete_order", id=2),
            call("refund", amount=3),
            call("read_file", path="a"),
        ]
        before = [part for part in (thinking("Hm."), text("Well.")) if random.random() < 0.6]
        return before + random.sample(tools, random.choice([1, 1, 2]))

    # A process shares nothing with the one before it, not even the order of its sets, but is slow to start.
    proxy = serve(policy(), environment=DUMMY_CREDENTIALS if name in KILLED_MIDWAY else None)
    agent = make_agent(name, proxy.url)
    agent.tools["read_file"] = lambda path: random.choice(["", "Error: no", "word " * 300, f"key ghp_{'a1' * 18}"])
    provider.weak_ids = random.random() < 0.4 and "agents-sdk" not in name  # Which refuses an id that recurs.
    for prompt in range(4):
        provider.replies(*(turn() for _ in range(random.randint(2, 6))), "That is all.")
        agent.run(f"Task {prompt}.")
        if prompt == 1:
            proxy.write_policy(policy())
            proxy.restart()
        elif prompt == 2:
            proxy.reload(policy())

    assert provider.rejections == []
    assert not {tool for tool, _ in agent.executed} & {"delete_order", "refund"}
    # The provider notices a change only before a strong id or a signature, so compare whole histories too.
    whole = [list(each.wire.history(each.json)) for each in provider.requests if not each.wire.previous_id(each.json)]
    assert all(later[: len(earlier)] == earlier for earlier, later in itertools.pairwise(whole))
    assert sum(run["steered"] for run in proxy.runs()) > 0


CODING_AGENT = {"x-opencode-session-id": "one"}
TOLD = 'Blocked, and the model was asked to find another way: "delete_order", by rule "no-deletes". Ask a person.'


@pytest.mark.parametrize("name", [*AGENTS, "converse", "converse-stream", "interactions-stream", "ollama-stream"])
@pytest.mark.parametrize("then", [[], [[thinking("Look."), call("get_order", id=7)]]], ids=["answer", "call"])
def test_a_coding_agents_user_is_told_of_a_denial_and_the_provider_is_not(
    serve, provider, make_agent, monkeypatch, name, then
):
    monkeypatch.setattr("checkrein.server.incoming.identify", lambda *_: Caller(agent_name="opencode"))
    agent = make_agent(name, serve(STEER).url)
    provider.replies(DENIED, *then, [thinking("Give up."), text("Shipped.")])

    answer = agent.run("Cancel my order.")

    assert answer.count(TOLD) == (0 if then else 1)  # These agents return their last reply alone.
    assert (agent.run("Thanks."), provider.rejections) == ("Done.", [])
    assert not any(b"Blocked" in request.body for request in provider.requests)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_line_about_a_denial_is_removed_even_if_its_hidden_turn_is_unknown(serve, provider, dialect):
    path, body = opening(dialect)
    key = {"responses": "input", "gemini": "contents"}.get(dialect, "messages")
    said = f"[checkrein] {TOLD}\n\nShipped."
    reply = (
        {"role": "model", "parts": [{"text": said}]} if dialect == "gemini" else {"role": "assistant", "content": said}
    )

    serve().post(path, body | {key: [*body[key], reply, *body[key]]})

    assert [each.content for each in provider.requests[0].history if each.role == "assistant" and each.content] == [
        "Shipped."
    ]


@pytest.mark.parametrize(
    ("policy", "headers", "more", "is_told"),
    [
        ("", CODING_AGENT, {}, True),
        ("", {}, {}, False),
        ("", CODING_AGENT | {"x-parent-session-id": "parent"}, {}, False),
        ("", CODING_AGENT, {"response_format": {"type": "json_object"}}, False),
        ("answer: {json_schema: {type: object}}", CODING_AGENT, {}, False),
    ],
    ids=["person", "library", "sub-agent", "structured", "checked"],
)
def test_only_a_reply_that_a_person_reads_tells_of_a_denial(serve, provider, policy, headers, more, is_told):
    provider.replies(call("delete_order", id=7), "{}")
    tools = [{"type": "function", "function": {"name": "delete_order"}}]

    reply = serve(STEER + policy).post(*opening("chat", tools=tools, **more), headers=headers).json()

    assert reply["choices"][0]["message"]["content"] == (f"[checkrein] {TOLD}\n\n{{}}" if is_told else "{}")
