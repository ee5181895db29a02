"""Which session, run and thread a request belongs to."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.bodies import CHAT, Conversation, chat_calling, opening
from tests.support.provider import Raw, call
from tests.support.proxy import NO_DELETES, eventually

LOOKUP = call("get_order", id=7)
CLAUDE_CODE = {"x-claude-code-session-id": "s1"}
SUB_AGENT = CLAUDE_CODE | {"x-claude-code-agent-id": "a"}
NOTIFICATION = "<system-reminder>\n<task-notification>It has ended.</task-notification>\n</system-reminder>"


def run_id(response):
    return response.headers["x-checkrein-run"]


@pytest.mark.parametrize("name", ["chat", "gemini", "gemini-stream"])
def test_many_agents_on_one_prompt_are_as_many_runs_even_with_weak_ids(name, serve, provider, make_agent):
    provider.weak_ids = True
    provider.always(lambda request: call("get_order", id=len(request.results)) if len(request.results) < 3 else "Done.")
    proxy = serve()

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda agent: agent.run("Go."), [make_agent(name, proxy.url) for _ in range(12)]))

    assert [(run["state"], run["turns"], run["tool_calls"]) for run in proxy.runs()] == [("succeeded", 4, 3)] * 12
    assert len({run["session"] for run in proxy.runs()}) == 12


def test_equal_histories_under_different_names_stay_apart(serve, provider):
    provider.weak_ids = True
    provider.always(LOOKUP)
    proxy = serve()
    conversations = [Conversation(proxy, prefix=f"/session/{name}") for name in "ab"]

    firsts = [run_id(each.send()) for each in conversations]

    assert [run_id(each.answer().send()) for each in conversations] == firsts
    assert [len(proxy.events("call.result_seen", run)) for run in proxy.runs()] == [1, 1]


def test_a_client_that_rewrites_what_it_resends_is_still_followed(serve, provider):
    provider.weak_ids = True
    provider.replies(["Looking.", call("get_order", id=7, note="é")])
    conversation = Conversation(proxy := serve())
    first = conversation.send()
    reply = conversation.messages[-1]
    reply["content"] = None
    reply["tool_calls"][0] |= {
        "id": "invented",
        "function": {"name": "get_order", "arguments": '{"note":"\\u00e9","id":7.0}'},
    }
    conversation.messages.insert(0, {"role": "system", "content": "It is noon."})

    assert run_id(conversation.answer().say("An image rides along.").send()) == run_id(first)
    assert len(proxy.events("call.result_seen")) == 1


def test_a_transport_retry_is_the_same_run_and_no_repeat(serve, provider):
    provider.always(LOOKUP)
    conversation = Conversation(proxy := serve())
    conversation.send()
    conversation.answer()

    assert all(conversation.send(keep_reply=False).is_success for _ in range(8))
    assert (proxy.run()["turns"], proxy.events("repeat.warned"), len(proxy.events("call.result_seen"))) == (9, [], 1)


def test_a_retry_of_the_last_request_resumes_its_run(serve, provider):
    provider.replies(LOOKUP)
    conversation = Conversation(proxy := serve())
    conversation.send()

    conversation.answer().send(keep_reply=False)
    conversation.send()

    assert (proxy.run()["state"], proxy.run()["turns"], len(proxy.events("run.resumed"))) == ("succeeded", 3, 1)


@pytest.mark.parametrize(
    ("main", "sub"),
    [
        ({"x-checkrein-session": "s1"}, {"x-checkrein-session": "s1"}),
        (CLAUDE_CODE, SUB_AGENT),
        ({"session-id": "s1"}, {"session-id": "s1", "x-openai-subagent": "worker"}),
        ({"x-session-id": "s1"}, {"x-session-id": "s2", "x-parent-session-id": "s1"}),
    ],
    ids=["named", "claude-code", "codex", "opencode"],
)
@pytest.mark.parametrize("sub_agents_end", ["Found it.", call("delete_order", id=1)], ids=["answer", "denial"])
def test_a_sub_agent_counts_toward_the_run_and_does_not_end_it(main, sub, sub_agents_end, serve, provider):
    provider.replies(call("spawn"), LOOKUP, sub_agents_end, "All done.")
    proxy = serve(NO_DELETES)
    parent, child = Conversation(proxy, headers=main), Conversation(proxy, "Sub-task", headers=sub)

    parent.send()
    child.send()
    child.answer().send()
    assert proxy.outcomes() == [("running", None)]
    parent.answer().send()

    assert (proxy.run()["state"], proxy.run()["turns"], proxy.run()["session"]) == ("succeeded", 4, "s1")


def test_a_side_request_opens_the_run_and_never_ends_it(serve):
    proxy, headers = serve(), {"x-opencode-session-id": "s1"}

    Conversation(proxy, "Write a title", headers=headers, tools=False).send()
    assert proxy.outcomes() == [("running", None)]
    Conversation(proxy, headers=headers).send()

    assert (proxy.run()["state"], proxy.run()["turns"]) == ("succeeded", 2)


@pytest.mark.parametrize(
    ("headers", "instruction", "while_compacting"),
    [
        (CLAUDE_CODE, "Your task is to create a detailed summary of the conversation so far.", {}),
        ({"session-id": "s1"}, "Summarise.", {"x-codex-turn-metadata": json.dumps({"request_kind": "compaction"})}),
    ],
    ids=["claude-code", "codex"],
)
def test_a_compaction_stays_in_the_run(headers, instruction, while_compacting, serve, provider):
    provider.replies(LOOKUP, "A summary.", "Done.")
    conversation = Conversation(proxy := serve(), headers=headers)
    conversation.send()

    conversation.headers = headers | while_compacting
    conversation.answer().say(instruction).send()
    Conversation(proxy, "A summary.", headers=headers).send()

    assert (proxy.run()["state"], proxy.run()["turns"]) == ("succeeded", 3)


def test_claude_codes_session_is_found_in_the_body_too(serve):
    proxy = serve()

    proxy.post(*opening("messages", metadata={"user_id": json.dumps({"session_id": "s1"})}))

    assert proxy.run()["session"] == "s1"


def test_a_named_run_shares_one_budget_across_dialects_and_outlives_answers_and_denials(serve, provider):
    provider.replies("An answer.", call("delete_order", id=1))
    proxy = serve(NO_DELETES + "limits: {run: {turns: 3}}")

    statuses = []
    for dialect in ("chat", "gemini", "responses", "messages", "chat"):
        path, body = opening(dialect, prompt=f"Step {len(statuses)}")
        statuses.append(proxy.post("/run/my%20chain" + path, body).status_code)

    assert statuses == [200, 200, 200, 402, 400]
    assert (proxy.run()["name"], proxy.run()["stop_reason"]) == ("my chain", "budget_exhausted")


def test_an_idle_run_ends_with_its_last_outcome_and_frees_its_name(serve, provider, clock):
    provider.replies("An answer.", LOOKUP)
    proxy = serve("default: allow\nlimits: {idle: 0.3s}")
    first = Conversation(proxy, headers={"x-checkrein-run": "job"}).send()
    waiting = Conversation(proxy)
    waiting.send()

    clock.advance(1)

    eventually(lambda: proxy.outcomes() == [("succeeded", "final_answer"), ("failed", "abandoned")])

    assert run_id(Conversation(proxy, prefix="/run/job").send()) != run_id(first)
    assert proxy.run(waiting.answer("A slow tool's result").send())["turns"] == 2


def test_a_refused_request_stays_refused_until_the_person_writes_again(serve, provider):
    provider.replies(LOOKUP)
    conversation = Conversation(proxy := serve("default: allow\nlimits: {run: {turns: 1}}"))
    conversation.send()
    conversation.answer().say("A reminder that rides along.")

    refusals = [conversation.send() for _ in range(3)]

    assert {(each.status_code, each.headers["x-should-retry"], run_id(each)) for each in refusals} == {
        (400, "false", proxy.run()["id"])
    }
    assert not any(character.isdigit() for character in refusals[0].text)
    assert len(proxy.events("run.stopped")) == 1
    assert conversation.say("Carry on.").send().is_success
    assert len({run["session"] for run in proxy.runs()}) == 1
    assert proxy.outcomes() == [("failed", "budget_exhausted"), ("succeeded", "final_answer")]


def test_a_reply_header_can_name_the_run_to_join(serve, provider):
    provider.replies(LOOKUP)
    proxy = serve()
    first = Conversation(proxy).send()

    assert run_id(proxy.post(CHAT, opening("chat")[1], headers={"x-checkrein-run": run_id(first)})) == run_id(first)


def test_a_side_request_gives_sub_agents_no_way_around_a_stop(serve, provider):
    provider.replies(call("spawn"))
    proxy = serve()
    proxy.admin(f"/api/runs/{run_id(Conversation(proxy, headers=CLAUDE_CODE).send())}/cancel", "POST")

    assert Conversation(proxy, "Write a title", headers=CLAUDE_CODE, tools=False).send().is_success
    assert "cancelled" in Conversation(proxy, "Sub-task", headers=SUB_AGENT).send().text


@pytest.mark.parametrize("weak_ids", [False, True])
def test_parallel_calls_that_come_back_one_by_one_are_one_step(weak_ids, serve, provider):
    calls = [
        {"id": "" if weak_ids else f"call_9f8e7d6c{n}", "function": {"name": "read_file", "arguments": f'{{"n": {n}}}'}}
        for n in range(3)
    ]
    provider.always(Raw(json.dumps({"choices": [{"message": {"role": "assistant", "tool_calls": calls}}]}).encode()))
    conversation = Conversation(proxy := serve("default: allow\noutputs: {max_chars: 1000}"))
    conversation.send(keep_reply=False)

    for each in calls:
        conversation.messages.append({"role": "assistant", "tool_calls": [each]})
        conversation.answer("x" * 5000)
    conversation.send()

    assert [len(result) for result in provider.requests[-1].results] == [1000] * 3
    assert len(proxy.events("call.result_seen")) == 3


def test_a_client_with_weak_ids_may_trim_its_history_and_add_notes_that_it_does_not_keep(serve, provider):
    provider.always(Raw(json.dumps(chat_calling("call_0", "read_file")).encode()))
    conversation = Conversation(proxy := serve("default: allow\noutputs: {max_chars: 1000}"))

    for step in range(5):
        conversation.say(f"Step {step}.").send()
        del conversation.messages[-2]
        conversation.answer(f"{step}" * 5000)
        del conversation.messages[1:-4]

    assert proxy.run()["turns"] == 5
    assert [len(result) for result in provider.requests[-1].results] == [1000, 1000]


def test_tasks_that_start_from_one_primed_exchange_are_separate_runs(serve, provider):
    provider.replies("Ready.")
    provider.always(LOOKUP)
    primed = Conversation(proxy := serve(), "Learn the rules.")
    primed.send()

    for task in range(3):
        fork = Conversation(proxy)
        fork.messages = list(primed.messages)
        fork.say(f"Task {task}").send()

    assert [run["turns"] for run in proxy.runs()] == [1] * 4


def test_small_talk_does_not_join_strangers(serve, provider):
    provider.replies("You are welcome!")
    proxy = serve()
    Conversation(proxy, "Thanks").send()
    stranger = Conversation(proxy, "Something else")
    stranger.messages += [{"role": "assistant", "content": "Yes."}, {"role": "user", "content": "Thanks"}]
    stranger.messages.append({"role": "assistant", "content": "You are welcome!"})

    stranger.say("One more thing").send()

    assert len({run["session"] for run in proxy.runs()}) == 2


def test_a_denied_request_is_refused_only_while_that_policy_stands(serve, provider):
    provider.always(call("delete_order", id=1))
    conversation = Conversation(proxy := serve(NO_DELETES + "on_deny: error"), prefix="/session/nightly")
    assert ([conversation.send().status_code for _ in range(2)], len(provider.requests)) == ([400, 400], 1)

    proxy.reload("default: allow")

    assert conversation.send().is_success


def test_a_chatbot_with_a_session_header_is_not_taken_for_opencode(serve):
    conversation = Conversation(proxy := serve(), headers={"x-session-id": "s1"}, tools=False)

    conversation.send()
    conversation.say("More").send()

    assert [(run["session"], run["state"]) for run in proxy.runs()] == [("s1", "succeeded")] * 2


def test_a_run_name_belongs_to_the_session_that_is_named_with_it(serve):
    proxy = serve()

    for session in "aab":
        Conversation(proxy, prefix=f"/session/{session}", headers={"x-checkrein-run": "nightly"}).send()

    assert [(run["session"], run["turns"]) for run in proxy.runs()] == [("a", 2), ("b", 1)]


def test_work_in_the_background_stays_in_the_run_that_has_answered(serve, provider):
    provider.replies("It has started.", "Found it.", "All done.")
    main = Conversation(proxy := serve(), headers=CLAUDE_CODE)

    main.send()
    Conversation(proxy, "Sub-task", headers=SUB_AGENT).send()
    main.say(NOTIFICATION).send()
    main.say(NOTIFICATION).send()
    main.say(f"What does this mean? {NOTIFICATION} Tell me.").send()

    assert [(run["state"], run["turns"]) for run in proxy.runs()] == [("succeeded", 4), ("succeeded", 1)]


def test_word_from_the_background_does_not_get_past_a_stop(serve, provider):
    provider.replies("It has started.", LOOKUP)
    main = Conversation(proxy := serve("default: allow\nlimits: {run: {turns: 2}}"), headers=CLAUDE_CODE)
    main.send()

    assert "budget" in Conversation(proxy, "Sub-task", headers=SUB_AGENT).work().text
    assert "budget" in main.say(NOTIFICATION).send().text
    assert main.say("Carry on.").send().is_success
    assert proxy.outcomes() == [("failed", "budget_exhausted"), ("succeeded", "final_answer")]


def test_sub_agents_of_a_resumed_run_are_not_held_to_the_stop_before_it(serve, provider):
    provider.replies(LOOKUP)
    main = Conversation(proxy := serve(), headers=CLAUDE_CODE)
    proxy.admin(f"/api/runs/{run_id(main.send())}/cancel", "POST")
    answer = main.say("Start two helpers instead.").send()

    helpers = [Conversation(proxy, task, headers=SUB_AGENT).send() for task in ("One", "Two")]

    assert list(map(run_id, helpers)) == [run_id(answer)] * 2


class GeminiCli:
    """Sends no session header, and gives each call an id of its own making."""

    def __init__(self, proxy):
        self.proxy, self.contents = proxy, [said("<session_context>No files.</session_context>", "Hello")]

    def send(self, contents=None, tools=({"functionDeclarations": [{"name": "get_order"}]},)):
        body = {"contents": contents or self.contents, "tools": tools}
        return self.proxy.post(opening("gemini")[0], body, headers={"user-agent": "GeminiCLI/0.72.0"})

    def step(self, result="ok"):
        self.contents.append(reply := self.send().json()["candidates"][0]["content"])
        if called := reply["parts"][0].get("functionCall"):
            called["id"] = f"get_order_{1798214539767 + len(self.contents)}_0"
            answer = {"id": called["id"], "name": "get_order", "response": {"output": result}}
            self.contents.append({"role": "user", "parts": [{"functionResponse": answer}]})


def said(*texts, role="user"):
    return {"role": role, "parts": [{"text": text} for text in texts]}


def test_gemini_cli_keeps_its_session_and_its_caps_when_it_resumes_after_a_stop(serve, provider):
    provider.replies(LOOKUP, LOOKUP)
    cli = GeminiCli(proxy := serve("default: allow\nlimits: {run: {turns: 2}}\noutputs: {max_chars: 1000}"))
    cli.step("x" * 5000)
    cli.step()
    assert "budget" in cli.send().text

    cli.contents[0] = said("<session_context>One file.</session_context>", "Hello")
    cli.contents += [said("[The previous response was interrupted.]", role="model"), said("Carry on.")]

    assert cli.send().is_success
    assert len({run["session"] for run in proxy.runs()}) == 1
    assert len(provider.requests[-1].results[0]) <= 1000


def test_gemini_cli_stays_in_its_run_while_it_summarises_what_came_before(serve, provider):
    provider.replies("Hello.", LOOKUP, "A summary.", "Done.")
    cli = GeminiCli(proxy := serve())
    cli.step()
    cli.contents.append(said("Find my order."))
    cli.step()

    cli.send([*cli.contents[:2], said("Summarise.")], tools=[])
    cli.contents[:2] = [said("A summary."), said("Got it.", role="model")]
    cli.step()

    assert [(run["state"], run["turns"]) for run in proxy.runs()] == [("succeeded", 1), ("succeeded", 3)]
