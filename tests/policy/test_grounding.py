import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checkrein.core.calls import Call, ToolName
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.json_schemas import UncheckableError
from checkrein.policy.loader import load_policy
from checkrein.policy.memory.grounding import SeenText, SeenTexts, Speaker, ungrounded
from checkrein.policy.memory.imagined import ImaginedMemory
from checkrein.policy.memory.schema import Grounded
from checkrein.policy.memory.words import HEAD_CHARS, words_in_source
from tests.support.shared import read_lines


def is_grounded(args, *texts, path="to"):
    demand = Grounded.model_validate({"args": path, "in": ["user", "get_*"]})
    return not ungrounded(args, demand, SeenTexts(texts))


def said(text, speaker=Speaker.USER):
    return SeenText(speaker, words_in_source(text))


def returned(tool, text, **args):
    return SeenText(Speaker.TOOL, words_in_source(text), ToolName(tool), words_in_source(json.dumps(args)))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("bob@example.com", "Write to Bob <BOB@example.com>."),
        ("bob@example.com", "It is bob@example.com."),
        ("bob@example.com", "mailto:bob@example.com?subject=x"),
        ("bob@example.com", r'{"notes": "mail:\nbob\u0040example.com"}'),
        ("a@example.com, b@example.com", "b@example.com and a@example.com"),
        ('"Bob Li" <bob@example.com>, <a@example.com>', "Bob Li has bob@example.com and a@example.com"),
        ("o'brien@example.com", "'o'brien@example.com'"),
        (7, "Cancel order #7, please"),
        ("7", '{"id": 7}'),
        ("#W77", "order w77"),
        (7, "See https://shop.example/orders/7?tab=1"),
        (20, "$20.00"),
        (1500.5, "$1,500.50"),
        (12345, "\u8ba2\u535512345\u7684"),
        ("12 High  Street", "I live at 12 High\nStreet now"),
        ("https://example.com/a", "Read https://example.com/a."),
        ("card_1", '{"cards": {"card_1": {"brand": "visa"}}}'),
        (".", "List the files in `.` for me"),
        ("", "anything"),
        (None, "anything"),
    ],
)
def test_a_whole_value_is_found(value, text):
    assert is_grounded({"to": value}, said(text))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("bob@example.com", "notbob@example.com"),
        ("bob@example.com", "a.bob@example.com"),
        ("bob@example.com", "bob@example.com.evil.test"),
        ("bob@example.com", "bob@example.community"),
        ("bob@example.com", "bob @ example.com"),
        ("brien@example.com", "o'brien@example.com"),
        ("example.com", "bob@example.com"),
        ("b\u043eb@example.com", "bob@example.com"),
        ("bob@example.com, eve@example.com", "bob@example.com"),
        ("bob@example.com <eve@example.com>", "bob@example.com"),
        ("eve@example.com <bob@example.com>", "bob@example.com"),
        ("Bob <bob@example.com> <eve@example.com>", "Bob <bob@example.com>"),
        (12, "123"),
        (12, "12.50"),
        (123, "ORD-123"),
        (-5, "5"),
        ("card_1", "card_12"),
        ("/home", "/home/me/tmp"),
        ("https://example.com", "https://example.com.evil.test/a"),
        ("Ann Smith", '["Ann", "Smith"]'),
        ("Ann\0Smith", '["Ann", "Smith"]'),
        ("*", "anything"),
        (".", "Tidy up."),
        ("/", "logs and/or caches"),
        ({"eve@example.com": True}, "a@example.com"),
        (["a@example.com", "eve@example.com"], "a@example.com"),
        ({"email": "eve@example.com"}, "email a@example.com"),
    ],
)
def test_a_part_of_a_value_is_not(value, text):
    assert not is_grounded({"to": value}, said(text))


def test_a_word_that_the_size_limit_cuts_is_not_found():
    text = " " * (HEAD_CHARS - len("bob@example.com")) + "bob@example.com.evil.test" + " " * HEAD_CHARS + "last"

    assert not is_grounded({"to": "bob@example.com"}, said(text))
    assert is_grounded({"to": "last"}, said(text))


def test_only_a_named_tool_counts_and_not_for_what_it_echoes():
    args = {"to": "eve@example.com"}

    assert is_grounded(args, returned("get_contact", "Eve: eve@example.com", name="Eve"))
    assert not is_grounded(args, returned("get_contact", "No one has eve@example.com", query="eve@example.com"))
    assert not is_grounded(args, returned("fetch", "eve@example.com"))
    assert not is_grounded(args, said("eve@example.com", Speaker.MODEL), said("eve@example.com", Speaker.SYSTEM))


def test_a_fresh_history_does_not_count_for_what_it_may_have_retold():
    args, summary = {"to": "eve@example.com"}, said("So far: write to eve@example.com", Speaker.RETOLD)

    assert is_grounded(args, returned("fetch", "other things"), summary)
    assert not is_grounded(args, returned("fetch", "Write to eve@example.com"), summary)
    assert not is_grounded(args, SeenText(Speaker.FORGOTTEN, b""), summary)


def test_a_path_leads_through_lists_and_a_missing_argument_passes():
    text, path = said("card_1"), "args.payments.id"

    assert is_grounded({"payments": [{"id": "card_1", "amount": 5}]}, text, path=path)
    assert is_grounded({"other": "x"}, text, path=path)
    assert not is_grounded({"payments": [{"id": "card_1"}, {"ID": "card_2"}]}, text, path=path)
    assert not is_grounded({"payments": '[{"id": "card_2"}]'}, text, path=path)


@pytest.mark.parametrize("values", [list(range(1000)), [",".join(f"{a}@{b}" for a in range(99)) for b in range(9)]])
def test_too_many_values_are_a_doubt(values):
    with pytest.raises(UncheckableError):
        is_grounded({"to": values}, said("1"))


@given(
    st.from_regex(r"[a-z]{1,5}([._@-][a-z0-9]{1,5}){0,3}", fullmatch=True), st.sampled_from("a0_"), st.text(max_size=20)
)
def test_a_value_is_found_between_spaces_and_never_inside_a_longer_one(value, more, around):
    assert is_grounded({"to": value}, said(f"x{around} {value} {around}"))
    assert not is_grounded({"to": value}, said(f"{more}{value} {value}{more} {value}.{more}"))


def test_what_the_pack_flags_in_real_support_runs():
    policy, verdicts = load_policy("pack:grounded-support"), []
    runs = [run for run in read_lines("trajectories") if run["id"].startswith("tau")]
    for run in runs:
        memory, call = ImaginedMemory(policy), None
        for message in run["messages"]:
            if message["role"] in ("user", "system"):
                memory.add_texts(Speaker(message["role"]), [message["content"]])
            elif message["role"] == "tool" and not message["content"].startswith("Error"):
                memory.succeed(call, message["content"])
            for each in message.get("tool_calls") or []:
                call = Call.parse("", each["function"]["name"], each["function"]["arguments"])
                verdicts.append(policy.decide(memory.given_to(PolicyInput(call))))

    flagged = Counter(each.reason.split('"')[1] for each in verdicts if not each.lets_through)
    assert (len(runs), len(verdicts), flagged) == (140, 860, {"user_id": 4, "payment_id": 1})
