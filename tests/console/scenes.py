"""Runs with something to see in them, made through a real proxy."""

from contextlib import contextmanager

from tests.support.bodies import CHAT, Conversation
from tests.support.provider import call, text, thinking
from tests.support.proxy import TOKEN

POLICY = """
default: allow
record: full
snapshots: true
on_deny: steer
facts:
  refunded: {tools: [refund], key: args.order_id, add: args.amount}
rules:
  - {id: no-pushing, effect: deny, commands: git push, reason: Open a pull request.}
  - {id: no-secrets, effect: deny, reads: "**/.env*", writes: "**/.env*", reason: Secrets stay out of the model.}
"""
SECRET = "sk-ant-api03-" + "aB3dE5gH7j" * 9
DEAREST_TURN = 137


def ask(proxy, model="gpt-4o", prompt="Hi", prefix="", **more):
    return proxy.post(prefix + CHAT, {"model": model, "messages": [{"role": "user", "content": prompt}]}, **more)


def step(conversation, provider, *replies, result="ok"):
    provider.replies(*replies)
    conversation.send().raise_for_status()
    conversation.answer(result)


@contextmanager
def launched(proxy, session, workspace):
    """The session as `exec --sandbox` starts it. The test plays the agent, so no sandbox is started."""
    confinement = {"workspace": str(workspace), "mounts": [[str(workspace), "writable"]]}
    body = {"workspace": str(workspace), "agent": "my-agent", "confinement": confinement}
    path = f"/api/sessions/{session}"
    with proxy.http.stream(
        "POST", f"{proxy.admin_url}{path}/launch", json=body, headers={"authorization": f"Bearer {TOKEN}"}
    ):
        yield
        proxy.admin(f"{path}/end", "POST", by="test").raise_for_status()


def coding_run(proxy, provider, workspace):
    """It edits a file, adds one with a secret in it, is blocked by the sandbox and is denied a push."""
    settings = workspace / "settings.py"
    settings.write_text("DEBUG = False\nRETRIES = 3\nTIMEOUT = 5\n")
    with launched(proxy, "fix-timeouts", workspace):
        agent = Conversation(proxy, "The tests time out on CI. Find out why, and fix it.", "/session/fix-timeouts")
        provider.usage = (4900, 190)
        first = [text("I'll run the tests first."), call("bash", command="pytest -x tests/")]
        step(agent, provider, first, result="FAILED tests/test_api.py::test_export - TimeoutError after 5 s")
        provider.usage = (6800, 230)
        edit = call("Edit", file_path=str(settings), old_string="TIMEOUT = 5", new_string="TIMEOUT = 30")
        step(agent, provider, [thinking("The export takes 12 s, so five is too few."), edit])
        settings.write_text("DEBUG = False\nRETRIES = 3\nTIMEOUT = 30\n")
        (workspace / "local.py").write_text(f'API_KEY = "{SECRET}"\n')
        provider.usage = (8700, 150)
        blocked = "cp: cannot create regular file '/etc/app.conf': Read-only file system"
        step(agent, provider, call("bash", command="make install"), result=blocked)
        provider.usage = (9400, 120)
        step(agent, provider, call("bash", command="git push"), call("bash", command="git commit -am 'Wait longer'"))
        provider.usage = (11200, 310)
        provider.replies("The export needs 12 s, so I raised the timeout to 30. It is committed, and not pushed.")
        return proxy.run(agent.send())["id"]


def long_run(proxy, provider):
    """200 turns. A sub-agent takes turns 11 to 14, and another 136 to 139."""
    main, turn = Conversation(proxy, "Audit every module. " + "Be thorough. " * 100 + "The end.", "/session/audit"), 0

    def take(conversation, reply):
        nonlocal turn
        turn += 1
        provider.usage = (90_000 if turn == DEAREST_TURN else 2000 + 150 * turn, 100)
        provider.replies(reply)
        return conversation.send().raise_for_status()

    while turn < 199:
        if turn + 1 in (10, 135):
            take(main, call("Agent", prompt="Count the widgets."))
            helper = Conversation(proxy, "Count the widgets.", "/session/audit")
            for number in range(3):
                take(helper, call("bash", command=f"grep -c widget part{number}.txt"))
                helper.answer(str(number))
            take(helper, "Seven widgets.")
        else:
            take(main, call("read_file", path=f"src/module{turn}.py"))
        main.answer(f"# module {turn}")
    return proxy.run(take(main, "All is well."))["id"]
