"""The shapes of history that a summary has to leave valid."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checkrein.core.policy_keys import Context
from checkrein.runs.shown_facts import MAX_FACTS_CHARS, list_facts
from checkrein.wire.chat import CHAT
from checkrein.wire.messages import MESSAGES
from checkrein.wire.responses import RESPONSES
from checkrein.wire.summaries.history import removable_turns, with_summary


def read(dialect, entries):
    return dialect.request(json.dumps({"messages": entries, "input": entries}).encode(), "")


def message(role, *blocks):
    return {"role": role, "content": list(blocks)}


def words(text):
    return {"type": "text", "text": text}


def use(id, name="get_order", **more):
    return {"type": "tool_use", "id": id, "name": name, "input": {}} | more


def result(id, content="ok"):
    return {"type": "tool_result", "tool_use_id": id, "content": content}


def blocks_in(entries, kind, key):
    return [block[key] for entry in entries for block in entry["content"] if block["type"] == kind]


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans(), st.booleans()), min_size=3, max_size=12))
def test_the_sides_alternate_each_call_keeps_its_result_and_the_user_loses_no_word(turns):
    entries = [message("user", words("user 0"))]
    for at, (calls, user_speaks, is_kept) in enumerate(turns, 1):
        ids = [f"{at}-{number}" for number in range(calls)]
        entries.append(message("assistant", words("reply"), *(use(id, "kept" if is_kept else "other") for id in ids)))
        said = [words(f"user {at}")] if user_speaks or not calls else []
        entries.append(message("user", *map(result, ids), *said))
    request = read(MESSAGES, entries)
    removed = removable_turns(request.prompt, 0, len(turns) - 1, ["kept"])

    edited = with_summary(request, removed, "the summary", MESSAGES.steering)

    assert [each["role"] for each in edited] == ["user", "assistant"] * (len(edited) // 2) + ["user"]
    for reply, answer in pairwise(edited):
        assert blocks_in([reply], "tool_use", "id") == blocks_in([answer], "tool_result", "tool_use_id")
    before, after = (blocks_in(each, "text", "text") for each in (entries, edited))
    assert [each for each in after if each.startswith("user")] == [each for each in before if each.startswith("user")]
    assert (after.count("reply"), after.count("the summary")) == (len(turns) - len(removed), int(bool(removed)))
    assert request.entries == entries


@pytest.mark.parametrize(
    ("first", "its_answer", "second", "removable"),
    [
        ([use("a")], [result("a")], [], [0, 1]),
        ([use("a")], [result("a", [{"type": "tool_reference", "tool_name": "refund"}])], [], [1]),
        ([use("a", caller={"type": "code_execution_20250825"})], [result("a")], [], [1]),
        ([{"type": "compaction", "content": "Before."}, use("a")], [result("a")], [], [1]),
        (
            [{"type": "server_tool_use", "id": "s", "name": "web_search"}, use("a")],
            [result("a")],
            [{"type": "web_search_tool_result", "tool_use_id": "s"}],
            [],
        ),
    ],
    ids=["plain", "loads-a-tool", "called-by-code", "compaction", "hosted-result-comes-later"],
)
def test_a_turn_that_another_depends_on_stays(first, its_answer, second, removable):
    entries = [message("user", words("Go.")), message("assistant", *first), message("user", *its_answer)]
    entries += [message("assistant", *second, use("b")), message("user", result("b"))]
    entries += [message("assistant", use("c")), message("user", result("c"))]

    assert removable_turns(read(MESSAGES, entries).prompt, 0, 2, []) == removable


def test_a_result_that_comes_turns_after_its_call_keeps_both_turns():
    def asked(id):
        return {"type": "function_call", "call_id": id, "name": "get_order", "arguments": "{}"}

    def answered(id):
        return {"type": "function_call_output", "call_id": id, "output": "ok"}

    entries = [{"role": "user", "content": "Go."}, asked("slow"), asked("a"), answered("a"), asked("b"), answered("b")]
    entries += [asked("c"), answered("c"), answered("slow"), asked("d"), answered("d")]

    assert removable_turns(read(RESPONSES, entries).prompt, 0, 3, []) == [1]


def test_instructions_in_the_middle_stay():
    said = [("system", "First."), ("user", "Go."), ("assistant", "A."), ("developer", "Later."), ("user", "More.")]
    said += [("assistant", "B."), ("user", "Last.")]
    request = read(CHAT, [{"role": role, "content": content} for role, content in said])

    edited = with_summary(request, [0], "the summary", CHAT.steering)

    assert [each["content"] for each in edited if each["role"] in ("system", "developer")] == ["First.", "Later."]


def test_a_crowded_fact_keeps_its_newest_entries_and_leaves_room_for_the_others():
    totals = [{"fact": "total", "key": str(id), "value": "x" * 100} for id in range(500)]

    listed = list_facts([{"fact": "refunded", "key": "1", "value": 5}, *totals])

    assert [each in listed for each in ('refunded["1"] = 5', '["499"]', '["0"]', "more did not fit")] == [
        *(True, True, False, True)
    ]
    assert (len(listed) < MAX_FACTS_CHARS + 500, list_facts([])) == (True, "")


def test_a_summary_model_needs_its_upstream():
    with pytest.raises(ValueError, match="UPSTREAM/MODEL"):
        Context(summarize_above=1000, summary_model="gpt-4o-mini")
