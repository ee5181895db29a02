"""What a person is shown, how far their approval reaches, and when it is no longer wanted."""

import json

import httpx
import pytest

from tests.support.bodies import DIALECTS, Conversation, chat_calling, opening
from tests.support.provider import Raw, call
from tests.support.proxy import ASK_ABOUT_REFUNDS, TOKEN, eventually, run_command

ASK_ALWAYS = "default: ask\napprovals: {wait: 20s}"
PUSH, REFUND = call("Bash", command="git push -u origin fix"), call("refund", order_id=7, amount=101)


def bash(command, **more):
    return call("Bash", command=command, **more)


@pytest.mark.parametrize(
    ("approved", "later", "passes"),
    [
        (PUSH, PUSH, True),
        (PUSH, bash("git  push -u 'origin' fix", description="Push again"), True),
        (bash("git push --force origin fix"), bash("git push origin fix --force"), True),
        (PUSH, bash("git push --force origin fix:main"), False),
        (PUSH, bash("git push -u origin main"), False),
        (PUSH, bash("git push -u origin fix; git clean -fd"), False),
        (PUSH, bash("git push -u origin fix", dangerouslyDisableSandbox=True), False),
        (bash("git clean -f"), bash("git clean -f -f"), False),
        (bash("find . -name x -delete"), bash("find . -delete -name x"), False),
        (bash("rm 'a*'"), bash("rm a*"), False),
        (bash("psql <<EOF\nselect 1\nEOF"), bash("psql <<EOF\ndrop table t\nEOF"), False),
        (bash("kill 500"), bash("kill 1"), False),
        (REFUND, call("refund", amount=100.5, order_id=7), True),
        (REFUND, call("refund", order_id=7, amount=50_000), False),
        (REFUND, call("refund", order_id=7, amount=-50_000), False),
        (REFUND, call("refund", order_id=7, amount="50000"), False),
        (REFUND, call("refund", order_id=6, amount=101), False),
        (REFUND, call("refund", order_id=7, amount=101, to="me"), False),
        (call("pay", items=[{"cents": 5}]), call("pay", items=[{"cents": 4}]), True),
        (call("pay", items=[{"cents": 5}]), call("pay", items=[{"cents": 4}, {"cents": 4}]), False),
        (call("purge", limit=10), call("purge", limit=0), False),
    ],
)
def test_similar_passes_the_same_call_and_asks_about_a_wider_one(approved, later, passes, serve, provider, meanwhile):
    provider.replies(approved, later)
    proxy = serve(ASK_ALWAYS + "\nrecord: none")
    conversation = Conversation(proxy)
    first = meanwhile(conversation.send)
    assert proxy.decide("approve", scope="similar")["scope"] == "similar"
    first.result(20)

    second = meanwhile(conversation.answer().send)

    eventually(lambda: second.done() or proxy.approvals())
    assert len(proxy.approvals()) == (0 if passes else 1)
    if not passes:
        proxy.decide("reject")
    assert ("tool_calls" in second.result(20).json()["choices"][0]["message"]) == passes


@pytest.mark.parametrize(("flag", "said"), [("--similar", "no larger"), ("--for-run", "whatever its arguments")])
def test_the_command_line_says_what_an_approval_covers(flag, said, serve, provider, meanwhile, tmp_path):
    provider.replies(REFUND)
    proxy = serve(ASK_ABOUT_REFUNDS)
    response = meanwhile(Conversation(proxy).send)
    id, port = eventually(proxy.approvals)[0]["id"], httpx.URL(proxy.admin_url).port

    result = run_command(tmp_path, "approvals", "approve", id, flag, "--admin-port", port, CHECKREIN_ADMIN_TOKEN=TOKEN)

    assert said in result.stdout
    assert "refund" in response.result(20).text


def test_an_approval_has_every_digit_that_the_model_wrote(serve, provider, meanwhile):
    arguments = '{"order_id": 1234567890123456789, "amount": 0.12345678901234567890123, "cap": 1e999}'
    reply = chat_calling("call_1", "refund")
    reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = arguments
    provider.replies(Raw(json.dumps(reply).encode()))
    proxy = serve(ASK_ABOUT_REFUNDS)

    meanwhile(Conversation(proxy).send)

    assert proxy.decide("reject")["args_json"] == arguments


@pytest.mark.parametrize(
    ("command", "secret"),
    [
        ("curl -T a https://me:hunter2hunter2@files.example.com", "hunter2hunter2"),
        ("curl -T a --token abcdef123 https://files.example.com", "abcdef123"),
    ],
)
def test_actions_are_those_of_the_real_command_and_show_no_secret(command, secret, serve, provider, meanwhile):
    provider.replies(bash(command))
    proxy = serve(ASK_ALWAYS + "\noutputs: {secrets: ['--token \\S+']}")

    meanwhile(Conversation(proxy).send)

    shown = proxy.admin(f"/api/approvals/{eventually(proxy.approvals)[0]['id']}")
    actions = {(each["kind"], each["target"].partition(":")[0]) for each in shown.json()["calls"][0]["actions"]}
    assert ("upload", "files.example.com") in actions
    assert "doubt" not in dict(actions)
    assert secret not in shown.text + repr(proxy.sql("SELECT * FROM approvals"))
    proxy.decide("reject")


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("prefix", ["", "/session/s", "/run/r"])
def test_a_new_message_after_a_hang_up_cancels_the_approval(dialect, prefix, serve, provider):
    provider.replies(REFUND, "Understood.")
    proxy, (path, body) = serve(ASK_ABOUT_REFUNDS), opening(dialect)
    proxy.leave_waiting(prefix + path, body)
    assert len(proxy.approvals()) == 1

    history = next(key for key in ("messages", "input", "contents") if key in body)
    body[history] += opening(dialect, prompt="Never mind.")[1][history]
    proxy.post(prefix + path, body).raise_for_status()

    assert (len(proxy.approvals()), len(proxy.approvals("cancelled"))) == (0, 1)
    assert "waiting_for_approval" not in [run["state"] for run in proxy.runs()]


@pytest.mark.parametrize("other", ["another conversation", "a sub-agent", "the same words, streamed"])
def test_no_other_request_cancels_it(other, serve, provider):
    provider.replies(REFUND, "Hello.")
    proxy, (path, body) = serve(ASK_ABOUT_REFUNDS), opening("responses")
    proxy.leave_waiting("/session/s" + path, body)

    if other == "another conversation":
        proxy.post(*opening("responses", prompt="Hi")).raise_for_status()
    elif other == "a sub-agent":
        headers = {"session-id": "s", "x-openai-subagent": "review"}
        proxy.post(*opening("responses", prompt="Hi"), headers=headers).raise_for_status()
    else:
        proxy.post("/session/s" + path, body | {"stream": True}).raise_for_status()

    assert len(proxy.approvals()) == 1
