"""Judging a typed call in an imagined session, and remedies for a call that an agent made."""

import pytest

from tests.support.bodies import Conversation
from tests.support.provider import call

POLICY = """
default: allow
facts:
  total: {tools: [get_order], key: args.id, value: result.total}
rules:
  - {id: no-pushing, effect: deny, commands: git push}
  - {id: within, effect: deny, tools: refund, unless: 'double(args.amount) <= fact("total", args.id)'}
  - {id: known, tools: send_mail, grounded: {args: [to], in: [user]}}
  - {id: web, tools: fetch_page, label: untrusted}
  - {id: posting, effect: ask, tools: post, labelled: untrusted}
  - {id: notes, effect: deny, writes: ./notes/**}
"""
REFUND = {"tool": "refund", "input": '{"id": 7, "amount": 20}'}
MAIL = {"tool": "send_mail", "input": '{"to": "a@example.com"}'}
WRITE = {"tool": "Write", "input": '{"file_path": "/srv/app/notes/a"}'}
VERDICTS = [
    ({"tool": " Bash ", "input": "{ git push; }"}, "deny", ""),
    ({"tool": "bash", "input": "[ -f a ] && git push"}, "deny", ""),
    (REFUND, "deny", "uses facts from earlier calls"),
    (REFUND | {"earlier": '\r\nget_order{"id": 7, "x": "a -> b"} -> {"total": 50}\r\nbash ls'}, "allow", ""),
    (REFUND | {"earlier": 'get_order {"id": 7} -> {"total": 5}'}, "deny", "uses facts"),
    (MAIL, "deny", "looks in what the user wrote"),
    (MAIL | {"said": "Write to a@example.com."}, "allow", ""),
    ({"tool": "post"}, "allow", "only once the session has the label untrusted"),
    ({"tool": "post", "labels": "other, untrusted"}, "ask", ""),
    ({"tool": "post", "earlier": "fetch_page -> Hello"}, "ask", ""),
    (WRITE, "allow", ""),
    (WRITE | {"workspace": "/srv/app/"}, "deny", ""),
]
MISTAKES = [
    ({"tool": "bash", "input": '{command: "git push"}'}, "Not valid JSON"),
    ({"tool": "bash", "input": '{ "command": "git push",\n}'}, "Not valid JSON"),
    ({"tool": "bash", "input": "{\n  command: 'git push'\n}"}, "Not valid JSON"),
    ({"tool": "bash", "input": '{"command": "ls", "command": "git push"}'}, "a key is repeated"),
    ({"tool": "Read", "input": "~/.ssh/id_rsa"}, 'takes no command. Give its arguments as JSON: {"file_path": "~/'),
    ({"tool": "refund", "input": "500"}, "takes no command"),
    ({"tool": "git push"}, "is not the name of a tool"),
    ({"tool": "post", "earlier": "a\nget_order {id: 7}"}, "Earlier calls, line 2: Not valid JSON"),
    ({"tool": "post", "earlier": "a\n" * 51}, "at most 50"),
    ({"tool": "post", "workspace": "app"}, "whole path"),
]


@pytest.fixture
def proxy(serve):
    return serve(POLICY)


def test_a_typed_call_is_judged_in_the_session_that_was_described(proxy):
    for typed, verdict, caveat in VERDICTS:
        reply = proxy.admin("/api/policy/trial", "POST", **typed).json()

        assert (reply["verdict"], bool(reply["caveats"])) == (verdict, bool(caveat)), typed
        assert caveat in " ".join(reply["caveats"])


def test_a_mistyped_call_gets_no_verdict(proxy):
    for typed, message in MISTAKES:
        response = proxy.admin("/api/policy/trial", "POST", **typed)

        assert (response.status_code, message in response.json()["error"]["message"]) == (400, True), typed


def test_a_runs_denied_call_has_remedies_until_the_policy_changes(proxy, provider):
    provider.replies(call("bash", command="git push origin docs"))
    run = proxy.run(Conversation(proxy).send())
    calls, seq = f"/api/runs/{run['id']}/calls", proxy.events("call.proposed")[0]["seq"]

    allow, _ = proxy.admin(f"{calls}/{seq}/remedies").json()["remedies"]
    proxy.reload(POLICY.replace("  - {id: no-pushing, effect: deny, commands: git push}\n", allow["edits"][0]["yaml"]))

    assert "now gets allow by default" in proxy.admin(f"{calls}/{seq}/remedies").json()["note"]
    assert [proxy.admin(f"{calls}/{each}/remedies").status_code for each in (seq + 1, 999, "x")] == [404, 404, 400]
