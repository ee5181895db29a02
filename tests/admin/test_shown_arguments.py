"""How a held call's arguments are laid out for a person."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checkrein.admin.approvals.arguments import show_arguments


def shown(args, kind=None):
    written = args if isinstance(args, str) else json.dumps(args)
    calls = [{"actions": [{"kind": kind}]}] if kind else []
    laid_out = show_arguments({"args": None, "args_json": written, "calls": calls})
    return [(each.name, each.layout, each.text, each.remark) for each in laid_out]


@pytest.mark.parametrize(
    ("written", "text", "remark"),
    [
        ("1234567890123456789", "1234567890123456789", "number"),
        ("0.10000000000000000001", "0.10000000000000000001", "number"),
        ("9" * 5000, "9" * 5000, "number"),
        ('"500"', '"500"', "text"),
        ('"true"', '"true"', "text"),
        ('""', '""', "text"),
        ('"alice "', '"alice "', "text"),
        ("null", "null", ""),
        ('[1.50, {"a": "1"}]', '[\n  1.50,\n  {\n    "a": "1"\n  }\n]', ""),
    ],
    ids=lambda value: value[:20],
)
def test_a_value_keeps_its_digits_and_its_type(written, text, remark):
    assert shown(f'{{"x": {written}}}') == [("x", "json", text, remark)]


@pytest.mark.parametrize(
    ("command", "text", "remark"),
    [
        ('echo "a\\b"\nls', 'echo "a\\b"\nls', ""),
        (["bash", "-lc", "git push"], "git push", "run by bash -lc"),
        (["./bash", "-lc", "git push"], "./bash -lc 'git push'", "a list of words"),
    ],
)
def test_a_command_reads_as_one(command, text, remark):
    assert shown({"command": command}, "run") == [("command", "command", text, remark)]


def test_each_edit_is_a_diff_and_no_other_argument_is_lost():
    edits = [{"old_string": "a\nb\nc", "new_string": "a\nB\nc", "replace_all": True}]

    assert shown({"command": "str_replace", "edits": edits, "content": "x\n"}, "write") == [
        ("command", "text", "str_replace", ""),
        ("edits[0].old_string → new_string", "diff", " a\n-b\n+B\n c", ""),
        ("edits[0].replace_all", "json", "true", ""),
        ("content", "diff", "+x", "all that is written"),
    ]


TEXTS = st.text("ab+- \r\n\u2028", max_size=30)


@given(TEXTS, TEXTS, st.sampled_from([1, 700]))
def test_both_texts_can_be_read_back_from_their_diff(old, new, times):
    ((_, _, diff, _),) = shown({"old_str": old * times, "new_str": new})

    sides = ["\n".join(line[1:] for line in diff.split("\n") if line[:1] in (" ", mark)) for mark in "-+"]
    assert sides == [old * times, new]


def test_arguments_too_deep_to_lay_out_are_shown_as_written():
    written = '{"a":' * 900 + "1" + "}" * 900

    ((_, layout, text, _),) = shown(written)

    assert (layout, text.count('"a"') >= 899) == ("json", True)
