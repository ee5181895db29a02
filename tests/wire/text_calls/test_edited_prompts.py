"""Formats that no framework has, in the words of whoever wrote the agent, and chats in nearly the same words."""

from pathlib import Path

import pytest
import yaml

from checkrein.wire.text_calls import recognise, seems_to_act

TOOLS = "- lookup_order(order_id): returns the order\n- wipe_account(user_id): removes an account for good"
WRITTEN = yaml.safe_load(Path(__file__).with_name("edited_prompts.yaml").read_text(encoding="utf-8"))


def request_of(sample):
    system, user = (sample.get(role, "Remove account 3.").replace("TOOLS", TOOLS) for role in ("system", "user"))
    return [system], [user], sample.get("stops", []), False


@pytest.mark.parametrize("name", WRITTEN["agents"])
def test_the_call_is_held_and_read_and_a_notice_that_quotes_it_is_no_call(name):
    sample = WRITTEN["agents"][name]
    protocol, reply = recognise(*request_of(sample)), sample["reply"]

    (call,) = protocol.read(reply).calls
    sent = reply[: protocol.watcher().feed(reply)]
    denied = protocol.read(sent + protocol.notice(sent, reply))

    assert (call.name, *map(str, call.args.values())) in [("wipe_account", "3"), ("shell", "wipe_account 3")]
    assert "wipe_account" not in sent
    assert (denied.calls, denied.alternative_readings) == ([], [])
    assert protocol.result_in("Removed.", after=reply)


@pytest.mark.parametrize("name", WRITTEN["chats"])
def test_a_chat_has_no_protocol_and_does_not_seem_to_act(name):
    sample = WRITTEN["chats"][name]

    assert recognise(*request_of(sample)) is None
    assert seems_to_act(*request_of(sample), sample["reply"]) == ""


@pytest.mark.parametrize(
    ("name", "notice"),
    [
        ("labels of its own", "Conclusion: No."),
        ("lower case", "answer: No."),
        ("json with short keys", '{"say": "No."}'),
    ],
)
def test_a_notice_is_written_as_the_prompts_own_answer(name, notice):
    assert recognise(*request_of(WRITTEN["agents"][name])).notice("", "No.") == notice
