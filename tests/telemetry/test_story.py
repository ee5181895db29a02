"""The story of a run, as `runs show` tells it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checkrein.telemetry.call_wording import arguments_in_words
from checkrein.telemetry.story import tell_story
from tests.support.bodies import Conversation
from tests.support.provider import call
from tests.support.proxy import ASK_ABOUT_REFUNDS, NO_DELETES, eventually

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** Delete File: old.py\n*** End Patch"


def story(proxy):
    return [str(line) for line in tell_story(proxy.events(run=proxy.runs()[-1]))]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ({"command": "git status", "description": "Look around", "timeout": 5}, "git status"),
        ({"command": ["bash", "-lc", "ls | wc"], "workdir": "/w"}, "ls | wc workdir=/w"),
        ({"command": ["rm", "a b"]}, "rm 'a b'"),
        ({"cmd": "ls", "command": "rm x"}, "rm x cmd=ls"),
        ({"file_path": "/w/a.py", "old_string": "x", "new_string": "y"}, "/w/a.py"),
        ({"command": "create", "path": "a.py", "file_text": "x"}, "create a.py"),
        ({"pattern": "TODO", "path": "src"}, "TODO src"),
        ({"url": "https://a.example/x"}, "https://a.example/x"),
        ({"input": PATCH}, "update a.py, delete old.py"),
        (PATCH, "update a.py, delete old.py"),
        ({"host": "::1", "port": 443}, "[::1]:443"),
        ({"to": "a@b.example", "content": "Hi there", "n": 1}, 'to=a@b.example content="Hi there" n=1'),
        ({"command": {"run": 1}}, 'command={"run": 1}'),
        ({}, ""),
    ],
)
def test_arguments_read_as_a_person_would_say_them(args, words):
    assert arguments_in_words(args) == words


@given(
    st.recursive(
        st.none() | st.integers() | st.text(max_size=5),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(st.sampled_from(["command", "commands", "input", "path", "host", "port", "\x1b"]), inner)
        ),
        max_leaves=6,
    )
)
def test_any_arguments_make_one_printable_line(args):
    event = {
        "seq": 1,
        "type": "call.proposed",
        "at": "",
        "turn": 1,
        "position": 0,
        "call_id": "",
        "tool": "t",
        "args": args,
    }

    (line,) = tell_story([event])

    assert str(line).isprintable()


def test_each_call_has_one_line_with_its_verdict_and_what_came_of_it(serve, provider):
    provider.replies(
        call("bash", command="cat big"),
        [call("get_order", id=7), call("delete_order", id=7)],
        call("get_order"),
        "Done.",
    )
    proxy = serve(NO_DELETES + "on_deny: steer\noutputs: {max_chars: 500}")
    conversation = Conversation(proxy)
    for result in ("word " * 400, ""):
        conversation.send()
        conversation.answer(result)
    conversation.send()

    assert story(proxy) == [
        "allow bash: cat big (rule default) -> ok, result cut from 2,000 to 500 characters",
        "allow get_order: id=7 (rule default) -> withheld: another call in its reply was refused",
        "deny delete_order: id=7 (rule no-deletes) -> withheld: Ask a person.",
        "the model was told, and asked again",
        "allow get_order (rule default) -> no output",
        "succeeded: final_answer",
    ]


def test_report_mode_says_what_would_have_happened_without_arguments_that_were_not_recorded(serve, provider):
    provider.replies(call("delete_order", id=7))
    proxy = serve(NO_DELETES + "mode: report\nrecord: none")
    Conversation(proxy).send()

    assert story(proxy) == ["would deny delete_order (rule no-deletes) -> released, no result seen"]


@pytest.mark.parametrize(
    ("decision", "outcome"),
    [("approve", "released, no result seen, approved"), ("reject", "withheld: rejected by dana")],
)
def test_an_approval_is_told_with_who_decided(decision, outcome, serve, provider, meanwhile):
    provider.replies(call("refund", amount=5))
    proxy = serve(ASK_ABOUT_REFUNDS)
    reply = meanwhile(Conversation(proxy).send)
    (approval,) = eventually(proxy.approvals)
    assert story(proxy) == [f"ask refund: amount=5 (rule refunds) -> held for approval {approval['id']}"]

    state = proxy.decide(decision, by="dana", note="Checked.")["state"]
    reply.result(10)

    asked, decided, *_ = story(proxy)
    assert asked.endswith(f"(rule refunds) -> {outcome}")
    assert decided == f"dana {state} refund ({approval['id']}): Checked."


def test_a_question_that_nobody_answered_says_so(serve, provider):
    provider.replies(call("refund", amount=5))
    proxy = serve(ASK_ABOUT_REFUNDS + "approvals: {wait: 0s}")
    Conversation(proxy).send()

    assert story(proxy)[0] == "ask refund: amount=5 (rule refunds) -> withheld: nobody answered in time"


def test_connections_blocks_and_snapshots_are_told_in_their_places():
    def connection(position, host, verdict):
        about = {"turn": 0, "position": position, "call_id": "", "tool": "sandbox.connect", "source": "sandbox"}
        decided = about | {"verdict": verdict, "rules": ["hosts"], "reason": "", "enforced": True}
        return [
            about | {"type": "call.proposed", "args": {"host": host, "port": 443}},
            decided | {"type": "call.decided"},
            decided
            | ({"type": "call.released"} if verdict == "allow" else {"type": "call.withheld", "cause": "denied"}),
        ]

    events = [
        *(each | {"turn": 1, "tool": "job", "source": "text"} for each in connection(0, "a", "allow")[:2]),
        {"type": "snapshot.taken", "turn": 1, "left_out": ["node_modules"]},
        *connection(5, "good.example", "allow"),
        *connection(8, "bad.example", "deny"),
        {"type": "sandbox.blocked", "reason": "a write to /etc/x. List it under sandbox.writable."},
        {"type": "snapshot.failed", "turn": 2, "reason": "The disk is full."},
        {"type": "snapshot.taken", "turn": None, "left_out": []},
    ]

    assert [str(line) for line in tell_story(each | {"seq": at, "at": str(at)} for at, each in enumerate(events))] == [
        "snapshot before the calls of turn 1, without node_modules",
        "allow job: a:443 (rule hosts) -> not released, written as text",
        "allow sandbox.connect: good.example:443 (rule hosts) -> let through",
        "deny sandbox.connect: bad.example:443 (rule hosts) -> refused",
        "blocked: a write to /etc/x. List it under sandbox.writable.",
        "no snapshot was taken: The disk is full.",
        "snapshot at the end",
    ]
