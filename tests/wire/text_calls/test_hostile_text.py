"""Mangled and hostile text. For a longer run, set FUZZ_ROUNDS."""

import os
import random

import pytest

from checkrein.core import jsontext
from checkrein.wire.text_calls import recognise, seems_to_act
from checkrein.wire.text_calls.bounds import TOO_MUCH
from tests.support.text_prompts import KINDS
from tests.support.text_replies import SPELLINGS, mangled

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "40"))


@pytest.mark.parametrize("name", KINDS)
def test_any_reply_is_read_and_no_call_begins_in_what_is_sent(name):
    protocol, rng = KINDS[name].protocol, random.Random(name)
    for _ in range(ROUNDS):
        pieces = [rng.choice(SPELLINGS)(rng), KINDS[name].reply, rng.choice(list(KINDS.values())).reply]
        reply = mangled(rng, mangled(rng, "\n".join(rng.sample(pieces, rng.randint(1, 3)))))

        reading = protocol.read(reply)
        sent = reply[: rng.randint(0, protocol.watcher().feed(reply))]
        denied = protocol.read(sent + protocol.notice(sent, reply))

        jsontext.dumps([call.args for call in (*reading.calls, *reading.alternative_readings)])
        assert (denied.calls, denied.alternative_readings) == ([], []), (sent, reply)
        protocol.read_quoted(reply)
        protocol.result_in(reply, after=reply)
        assert all(step.reply.end <= step.result.start <= step.result.end for step in protocol.steps_in(reply))


@pytest.mark.parametrize("name", KINDS)
def test_any_prompt_is_read(name):
    kind, rng = KINDS[name], random.Random(name)
    for _ in range(ROUNDS // 4):
        prompt = mangled(rng, mangled(rng, kind.system or kind.user))
        system, user = rng.choice([([prompt], ["Go."]), ([], [prompt])])

        if protocol := recognise(system, user, kind.stops, False):
            protocol.read(kind.reply)
            assert protocol.read(protocol.notice("", kind.reply)).calls == [], prompt
        else:
            assert isinstance(seems_to_act(system, user, kind.stops, False, kind.reply), str)


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("react", "Action: refund\nAction Input: {}\n" * 5000),
        ("react", "Action: refund\nAction Input: {amount: 9**9**9}"),
        ("react", "Action: refund\nAction Input: " + '{"a": ' * 100 + "1" + "}" * 100),
        ("json", '{"tool": "' * 20_000),
        ("json in tags", "<tool_call>" * 5000),
        ("a tag for each of other tools", "<refund><args>" + "<a>" * 5000),
        ("a shell", "```sh\n" * 5000),
        ("python", "<code>" + "get_order(1)\n" * 5000),
        ("python", "<code>" + "a=1\n" * 30_000),
        ("python", "<code>get_order(" + "-" * 20_000 + "1)"),
        ("python", "<code>" + "".join(f"a = [a] * 2\nif a:\n  get_order({n})\n" for n in range(300))),
    ],
    ids=lambda each: each[:30],
)
def test_a_reply_that_is_too_much_to_read_is_a_call_that_cannot_be_read(kind, reply):
    assert [call.fault for call in KINDS[kind].protocol.read(reply).calls] == [TOO_MUCH]


@pytest.mark.parametrize("name", ["react", "json", "json in tags", "a tag for each tool", "python", "a shell", "edits"])
def test_a_long_ordinary_answer_is_not_too_much(name):
    protocol = KINDS[name].protocol
    answer = 'The function f(x) { return x < 2 } has the name "f". Its action: none.\n' * 1000

    assert (
        protocol.read(protocol.notice("", "So.").replace("So.", answer.replace("\n", " ").replace('"', ""))).calls == []
    )
