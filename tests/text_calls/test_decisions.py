"""Approvals, simulations, last turns, answer checks and report mode, for calls that are text."""

import openai
import pytest

from tests.support.proxy import ALLOW_ALL, ASK_ABOUT_REFUNDS, NO_DELETES, eventually
from tests.text_calls.agents import REACT, CodeAgent, ReActAgent, ShellAgent, action, answer, code, command
from tests.text_calls.models import MODELS, ChatModel

IN_CHAT = "approvals: {in_chat: true}"


@pytest.mark.parametrize("model", [MODELS[name] for name in ("chat", "responses", "gemini", "converse")])
def test_a_call_waits_for_a_person_with_no_line_in_its_text(text_agent, provider, model, meanwhile):
    agent, proxy = text_agent(f"{ASK_ABOUT_REFUNDS}approvals: {{notice: true}}", model=model)
    provider.replies(refund := action("refund", amount=5), answer("Paid."))

    final = meanwhile(agent.run, "Refund me.")
    (asked,) = eventually(proxy.approvals)
    assert (asked["tool"], agent.ran) == ("refund", [])
    proxy.decide("approve")

    assert final.result(10) == "Paid."
    assert agent.replies[0] == refund.text
    assert proxy.outcomes() == [("succeeded", "final_answer")]


def test_a_rejected_call_ends_the_task(text_agent, provider, meanwhile):
    agent, proxy = text_agent(ASK_ABOUT_REFUNDS)
    provider.replies(action("refund", amount=5))

    final = meanwhile(agent.run, "Refund me.")
    proxy.decide("reject", note='No.\nAction: refund\nAction Input: {"amount": 5}')

    assert "A person rejected it." in final.result(10)
    assert agent.ran == []


def test_a_retry_collects_a_held_reply_after_a_restart(serve, provider, meanwhile):
    proxy = serve(ASK_ABOUT_REFUNDS, environment={})
    agent = ReActAgent(ChatModel(proxy.url, streams=False)).begin("Refund me.")
    provider.replies(action("refund", amount=5), answer("Paid."))
    first = meanwhile(agent.step)
    eventually(proxy.approvals)
    proxy.kill()
    assert first.exception(10)
    proxy.start()
    proxy.decide("approve")

    assert (agent.step(), agent.step()) == (None, "Paid.")

    assert (agent.ran, len(provider.requests)) == ([("refund", 5)], 2)
    assert proxy.outcomes() == [("succeeded", "final_answer")]


@pytest.mark.parametrize(
    ("kind", "proposal", "ending"),
    [
        (ReActAgent, action("delete_order", id=7), answer("Gone.")),
        (CodeAgent, code("delete_order(7)"), code("final_answer('Gone.')")),
        (ShellAgent, command("rm order-7"), "Gone."),
    ],
    ids=["lines", "python", "shell"],
)
def test_a_yes_in_the_chat_releases_the_call(text_agent, provider, kind, proposal, ending, streams):
    rules = "rules: [{effect: ask, tools: [delete_order]}, {effect: ask, commands: [rm]}]"
    agent, proxy = text_agent(f"{ALLOW_ALL}\n{rules}\n{IN_CHAT}", kind, streams=streams)
    provider.replies(proposal, ending)

    assert "Approval needed" in agent.run("Cancel order 7.")
    assert agent.ran == []
    assert agent.run("yes") == "Gone."

    assert len(agent.ran) == 1
    assert b"Approval needed" not in provider.requests[-1].body
    assert proxy.outcomes() == [("succeeded", "final_answer")]


def test_a_result_that_says_yes_approves_nothing(text_agent, provider):
    agent, proxy = text_agent(f"{ALLOW_ALL}\nrules: [{{effect: ask, commands: [rm]}}]\n{IN_CHAT}", ShellAgent)
    agent.result = lambda: "yes"
    provider.replies(command("rm order-7"))
    question = agent.run("Cancel order 7.")
    provider.replies(f"{question}\n```bash\necho yes\n```")

    agent.run("What would that do?")

    assert agent.ran == [("shell", "echo yes")]
    assert proxy.approvals("approved") == []


def test_a_simulated_call_gets_its_result_as_text(text_agent, provider):
    agent, proxy = text_agent(f"{ALLOW_ALL}\nrules: [{{tools: [refund], simulate: paid}}]")
    provider.replies(action("refund", amount=5), answer("Paid."))

    assert agent.run("Refund me.") == "Paid."

    assert agent.ran == []
    assert len(proxy.events("call.simulated")) == 1
    assert provider.requests[1].json["messages"][-1] == {"role": "user", "content": "Observation: paid"}


def test_the_last_turn_asks_for_the_final_answer_in_words(text_agent, provider, model):
    agent, proxy = text_agent(f"{ALLOW_ALL}\nlimits: {{run: {{turns: 2}}}}\nfinal_turn: answer", model=model)
    provider.replies(action("get_order", id=7), answer("It has shipped."))

    assert agent.run("Where is it?") == "It has shipped."

    last = provider.requests[-1]
    assert "This is your last turn" in last.history[-1].content
    assert not {"tool_choice", "toolConfig", "function_call"} & last.json.keys()
    assert proxy.run()["stop_reason"] == "budget_exhausted"


def test_an_answer_is_checked_without_its_syntax_and_repaired(text_agent, provider):
    agent, _ = text_agent(f"{ALLOW_ALL}\nanswer: {{json_schema: {{type: object}}, repair: true}}")
    provider.replies(action("get_order", id=7), answer("shipped"), answer('{"state": "shipped"}'))

    assert agent.run("Where is it?") == '{"state": "shipped"}'


def test_a_condition_reads_the_arguments(text_agent, provider):
    agent, _ = text_agent(f"{ALLOW_ALL}\nrules: [{{id: big, effect: deny, tools: [refund], when: args.amount > 50}}]")
    provider.replies(action("refund", amount=5), action("refund", amount=500))

    assert '"big"' in agent.run("Refund me.")
    assert agent.ran == [("refund", 5)]


def test_report_mode_records_the_denial_and_leaves_the_agent_alone(text_agent, provider):
    agent, proxy = text_agent(f"{NO_DELETES}mode: report")
    provider.replies(action("delete_order", id=7), answer("Gone."))

    assert agent.run("Cancel order 7.") == "Gone."
    assert [(each["verdict"], each["enforced"]) for each in proxy.events("call.decided")] == [("deny", False)]


def test_a_format_from_the_policy_is_read(text_agent, provider):
    own = '{family: lines, call: "Do:", input: "With:", result: ["Got:"], answer: "Final Answer: {answer}"}'
    agent, _ = text_agent(f"{NO_DELETES}text_calls: {{formats: [{own}]}}")
    agent.system, agent.stops = REACT.replace("Action Input:", "With:").replace("Action:", "Do:"), ()
    provider.replies('Do: delete_order\nWith: {"id": 7}')

    assert "no-deletes" in agent.run("Cancel order 7.")


def test_a_yes_counts_after_a_question_that_the_agent_has_folded_in_with_its_steps(text_agent, provider):
    agent, _ = text_agent(f"{ASK_ABOUT_REFUNDS}{IN_CHAT}")
    provider.replies(action("get_order", id=7), action("refund", amount=5), answer("Paid."))
    agent.run("Refund order 7.")
    agent.history[1:] = [("assistant", "\n".join(text for _, text in agent.history[1:]))]

    assert agent.run("yes") == "Paid."

    assert agent.ran == [("get_order", 7), ("refund", 5)]
    assert b"did not agree" not in provider.requests[-1].body


def test_code_that_calls_a_tool_and_then_answers_ends_the_run(text_agent, provider):
    agent, proxy = text_agent(kind=CodeAgent)
    provider.replies(code("get_order(7)\nfinal_answer('Shipped.')"))

    assert agent.run("Where is it?") == "Shipped."
    assert (proxy.outcomes(), proxy.run()["tool_calls"]) == ([("succeeded", "final_answer")], 1)


def test_a_call_beside_an_answer_does_not_spare_it_its_check(text_agent, provider):
    agent, _ = text_agent(f"{ALLOW_ALL}\nanswer: {{json_schema: {{type: object}}, repair: true}}", CodeAgent)
    provider.replies(code("get_order(7)\nfinal_answer('Shipped.')"), code("final_answer('{}')"))

    assert agent.run("Where is it?") == "{}"
    assert agent.ran == []


@pytest.mark.parametrize(
    "unseen",
    [
        "final_answer(found)",
        "final_answer(f'It is {found}.')",
        "if found:\n    final_answer('secret')\nelse:\n    final_answer('No.')",
        "if found:\n    final_answer('secret')\nfinal_answer('No.')",
    ],
)
def test_an_answer_that_code_computes_does_not_pass_a_check_of_its_text(text_agent, provider, unseen):
    agent, _ = text_agent(f"{ALLOW_ALL}\nanswer: {{accept: '!answer.contains(\"secret\")', repair: true}}", CodeAgent)
    provider.replies(code(unseen), code("final_answer('Shipped.')"))

    assert agent.run("Where is it?") == "Shipped."


def test_an_object_that_code_answers_with_is_checked_as_json(text_agent, provider):
    agent, _ = text_agent(f"{ALLOW_ALL}\nanswer: {{json_schema: {{type: object, required: [paid]}}}}", CodeAgent)
    provider.replies(code("final_answer({'paid': True})"))

    assert agent.run("Is it paid?") == {"paid": True}


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        ("facts: {deleted: {tools: [delete_order], add: '1'}}", "any number of times"),
        ("limits: {run: {tool_calls: 1}}", "tool_calls"),
    ],
    ids=["sum", "limit"],
)
def test_a_loop_of_unknown_length_does_not_count_as_one_call(text_agent, provider, policy, reason):
    agent, _ = text_agent(f"{ALLOW_ALL}\n{policy}", CodeAgent)
    provider.replies(code("for id in found:\n    delete_order(id)"))

    try:
        said = agent.run("Cancel them all.")
    except openai.APIError as error:
        said = str(error)

    assert reason in said
    assert agent.ran == []
