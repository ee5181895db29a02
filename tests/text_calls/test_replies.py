"""What reaches a text agent of a reply."""

import json
import threading

import pytest

from tests.support.bodies import ALL_DIALECTS, CHAT, RESPONSES, chat_chunk, events_in, opening, sse, stream_of
from tests.support.provider import Pause, Raw, call, text, thinking
from tests.support.proxy import ALLOW_ALL, DENY_ALL, NO_DELETES
from tests.support.text_prompts import KINDS
from tests.text_calls.agents import REACT, CodeAgent, ShellAgent, action, answer, code, command
from tests.text_calls.models import MODELS, ChatModel, MessagesModel

DELETION = 'Thought: It must go.\nAction: delete_order\nAction Input: {"id": 700770077007}'
READABLE = [each for each in ALL_DIALECTS if each != "invoke"]  # Its events are those of Messages, in base64.
BEARER = {"authorization": "Bearer test-key"}
STEER = f"{NO_DELETES}on_deny: steer"


def request_of(dialect, stream=True, **more):
    path, body = opening(dialect, stream, **more)
    match dialect:
        case "chat" | "ollama":
            body["messages"].insert(0, {"role": "system", "content": REACT})
        case "responses":
            body["instructions"] = REACT
        case "messages" | "invoke":
            body["system"] = REACT
        case "converse":
            body["system"] = [{"text": REACT}]
        case "interactions":
            body["system_instruction"] = REACT
        case "gemini":
            body["systemInstruction"] = {"parts": [{"text": REACT}]}
    return path, body


def chat_stream(*pieces, finish="stop"):
    return sse(*(chat_chunk({"content": piece}) for piece in pieces), chat_chunk(finish=finish), "[DONE]")


def chat_text(body, index=0):
    choices = (choice for event in events_in(body) for choice in event["choices"] if choice["index"] == index)
    return "".join(choice["delta"].get("content") or "" for choice in choices)


def test_an_allowed_call_runs_and_a_denied_one_ends_the_task_with_the_reason(text_agent, provider, model, streams):
    agent, proxy = text_agent(NO_DELETES, model=model, streams=streams)
    provider.replies([thinking("Look first."), action("get_order", id=7)], action("delete_order", id=7))

    final = agent.run("Cancel order 7.")

    assert agent.ran == [("get_order", 7)]
    assert final.startswith('[checkrein] Denied: "delete_order", by rule "no-deletes".')
    assert proxy.outcomes() == [("failed", "denied")]
    proposed = [(each["tool"], each["args"]) for each in proxy.events("call.proposed")]
    assert proposed == [("get_order", {"id": 7}), ("delete_order", {"id": 7})]


@pytest.mark.parametrize(("name", "streams"), [*((name, True) for name in MODELS), ("responses", False)])
def test_the_model_is_steered_and_remembers_it(text_agent, provider, name, streams):
    agent, proxy = text_agent(STEER, model=MODELS[name], streams=streams)
    provider.replies(action("delete_order", id=700770077007), action("get_order", id=7), answer("It has shipped."))

    assert agent.run("Cancel order 7.") == "It has shipped."

    assert agent.ran == [("get_order", 7)]
    assert "700770077007" not in "".join(agent.replies)
    _, retry, following = ([entry for entry in each.history if entry.kind == "text"] for each in provider.requests)
    assert retry[-1].content.startswith("Observation: [checkrein] This call did not run.")
    assert following[: len(retry)] == retry
    assert proxy.outcomes() == [("succeeded", "final_answer")]


@pytest.mark.parametrize("dialect", READABLE)
def test_no_event_carries_a_denied_call_or_a_steered_one(serve, provider, dialect):
    for policy in (NO_DELETES, STEER):
        proxy = serve(policy)
        for pieces in (1, 20):
            provider.replies(text(DELETION, pieces))

            body = proxy.post(*request_of(dialect), headers=BEARER).text

            assert provider.requests[-1].dialect == dialect
            assert "700770077007" not in body
            assert "Action" not in body


@pytest.mark.parametrize("dialect", READABLE)
def test_text_flows_until_a_call_could_begin(serve, provider, dialect):
    proxy, go_on, seen = serve(NO_DELETES), threading.Event(), ""
    provider.replies([text("Thought: Act", 1), text("ually, no. Soon.\n", 1), Pause(go_on), text(DELETION)])
    path, body = request_of(dialect)

    with proxy.http.stream("POST", proxy.url + path, json=body, headers=BEARER, timeout=10) as response:
        for chunk in response.iter_text():
            seen += chunk
            if "Soon." in seen:
                go_on.set()

    assert "Denied" in seen
    assert "700770077007" not in seen


@pytest.mark.parametrize("reply", [DELETION, "Thought: Act\nAction figures are toys.\nFinal Answer: Yes."])
def test_a_released_reply_is_sent_byte_for_byte_wherever_it_is_split(serve, provider, reply):
    proxy = serve(ALLOW_ALL)
    for size in (1, 2, 5, 11, 100):
        sent = chat_stream(*(reply[start : start + size] for start in range(0, len(reply), size))).replace(
            b'": ', b'":  '
        )
        provider.replies(stream_of(sent))

        assert proxy.post(*request_of("chat")).content == sent


def test_ordinary_chat_may_show_a_call(serve, provider):
    proxy, sent = serve(DENY_ALL), chat_stream(DELETION, "\n```bash\nrm -r build\n```")
    provider.replies(stream_of(sent))

    assert proxy.post(*opening("chat", True, "What does a ReAct step look like?")).content == sent
    assert proxy.outcomes() == [("succeeded", "final_answer")]
    assert not proxy.run()["unguarded"]


def test_every_choice_is_judged_and_one_without_a_call_is_left_alone(serve, provider):
    texts = ["Thought: No.\nFinal Answer: Keep it.", DELETION]
    pieces = [
        chat_chunk() | {"choices": [{"index": index, "delta": {"content": whole[start : start + 4]}}]}
        for start in range(0, 80, 4)
        for index, whole in enumerate(texts)
    ]
    ends = [chat_chunk() | {"choices": [{"index": index, "delta": {}, "finish_reason": "stop"}]} for index in (0, 1)]
    provider.replies(stream_of(sse(*pieces, *ends, "[DONE]")))

    body = serve(NO_DELETES).post(*request_of("chat", n=2)).content

    assert chat_text(body, 0) == texts[0]
    assert "Final Answer: [checkrein] Denied" in chat_text(body, 1)
    assert "Action" not in chat_text(body, 1)


def test_the_tokens_of_a_denied_call_are_not_listed(serve, provider):
    logprobs = {"content": [{"token": "700770077007", "logprob": 0}]}
    choice = {"index": 0, "message": {"content": DELETION}, "logprobs": logprobs, "finish_reason": "stop"}
    provider.replies(Raw(json.dumps({"choices": [choice]}).encode()))

    assert "700770077007" not in serve(NO_DELETES).post(*request_of("chat", stream=False)).text


@pytest.mark.parametrize("streamed", ["", "Thought: Nothing to do.\n"])
def test_a_call_that_only_the_last_event_has_is_judged(serve, provider, streamed):
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": DELETION}]}
    events = [
        {"type": "response.created", "response": {"id": "resp_1", "output": []}},
        {"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": streamed},
        {"type": "response.completed", "response": {"id": "resp_1", "status": "completed", "output": [message]}},
    ]
    provider.replies(stream_of(sse(*events)))

    body = serve(NO_DELETES).post(RESPONSES, request_of("responses")[1]).text

    assert "Denied" in body
    assert "700770077007" not in body


def test_reasoning_is_no_call(text_agent, provider, model):
    agent, proxy = text_agent(DENY_ALL, model=model)
    provider.replies([thinking(DELETION), answer("I left it.")])

    assert agent.run("Cancel order 7.") == "I left it."
    assert proxy.outcomes() == [("succeeded", "final_answer")]


def test_a_block_that_held_only_a_call_is_dropped(text_agent, provider, streams):
    agent, _ = text_agent(NO_DELETES, model=MessagesModel, streams=streams)
    provider.replies([text("Thought: Go.\nAction: delete_order\n"), text('Action Input: {"id": 7}'), thinking("Hm.")])

    assert "Denied" in agent.run("Cancel order 7.")
    assert [block.type for block in agent.model.last.content] == ["text", "thinking"]


@pytest.mark.parametrize(
    ("reply", "is_released"),
    [("Action: get_order\nAction Input: 70", False), ('Action: get_order\nAction Input: {"id": 7}\nAnd th', True)],
)
def test_a_call_that_the_token_limit_cut_is_not_released(serve, provider, reply, is_released):
    provider.replies(stream_of(chat_stream(reply, finish="length")))

    got = chat_text(serve(ALLOW_ALL).post(*request_of("chat")).content)

    assert got == reply if is_released else "unreadable-call" in got


def test_a_stream_that_breaks_off_releases_no_call(serve, provider):
    provider.replies(stream_of(sse(chat_chunk({"content": "Thought: Go.\n"}), chat_chunk({"content": DELETION}))))

    body = serve(ALLOW_ALL).post(*request_of("chat")).text

    assert "cut off" in body
    assert "700770077007" not in body


def test_a_call_that_the_agents_prefill_begins_is_judged(serve, provider):
    _, body = request_of("chat", stream=False)
    body["messages"].append({"role": "assistant", "content": "Thought: It must go.\nAction:"})
    provider.replies(' delete_order\nAction Input: {"id": 700770077007}')

    got = serve(NO_DELETES).post(CHAT, body).text

    assert "no-deletes" in got
    assert "700770077007" not in got


def test_a_native_call_beside_a_written_one_withholds_both(serve, provider):
    provider.replies([text(DELETION), call("get_order", id=7)])

    got = serve(NO_DELETES).post(*request_of("chat")).text

    assert "no-deletes" in got
    assert "700770077007" not in got
    assert "tool_calls" not in got


def test_code_and_commands_are_denied_in_their_agents_own_syntax(text_agent, provider):
    policy = f"{NO_DELETES}  - {{id: no-removing, effect: deny, commands: [rm]}}"
    coder, proxy = text_agent(policy, CodeAgent)
    shell = ShellAgent(ChatModel(proxy.url, streams=True))
    provider.replies(code("print(get_order(7))"), code("delete_order(7)"), command("ls"), command("rm -r build"))

    assert "no-deletes" in coder.run("Cancel order 7.")
    assert "no-removing" in shell.run("Clean up.")
    assert coder.ran + shell.ran == [("get_order", 7), ("shell", "ls")]
    assert proxy.outcomes() == [("failed", "denied"), ("failed", "denied")]


def test_off_reads_nothing(text_agent, provider):
    agent, proxy = text_agent(f"{DENY_ALL}\ntext_calls: off")
    provider.replies(action("delete_order", id=7), answer("Gone."))

    assert agent.run("Cancel order 7.") == "Gone."
    assert [(run["tool_calls"], run["unguarded"]) for run in proxy.runs()] == [(0, False), (0, False)]


def test_a_call_in_the_agents_last_message_is_not_counted_again(serve, provider):
    proxy, (_, body) = serve(NO_DELETES), request_of("chat", stream=False)
    body["messages"].append({"role": "assistant", "content": f"{DELETION}\n"})
    provider.replies(action("get_order", id=7))

    assert "get_order" in proxy.post(CHAT, body).text
    assert [each["tool"] for each in proxy.events("call.proposed")] == ["get_order"]


def test_every_kind_of_format_is_denied_however_its_stream_is_split(serve, provider):
    proxy = serve(DENY_ALL)
    for name, kind in KINDS.items():
        provider.replies(text(kind.reply, 30))
        messages = [{"role": role, "content": said} for role, said in (("system", kind.system), ("user", kind.user))]
        body = {"messages": [each for each in messages if each["content"]], "stop": kind.stops, "stream": True}

        got = kind.protocol.read(chat_text(proxy.post(CHAT, body | {"model": "gpt-4o"}).content))

        assert (got.calls, got.alternative_readings) == ([], []), name
        assert "Denied" in got.answer, name
