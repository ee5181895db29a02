import json

from hypothesis import given, settings
from hypothesis import strategies as st

from checkrein.runs.caps import cut

LIMITS = st.integers(40, 3000)
LONG_TEXT = st.builds(lambda piece, times: piece * times, st.text(max_size=8), st.integers(0, 300))
JSON = st.recursive(
    st.none() | st.integers() | LONG_TEXT,
    lambda inner: (
        st.builds(lambda rows, times: rows * times, st.lists(inner, max_size=3), st.integers(1, 20))
        | st.dictionaries(st.text(max_size=12), inner, max_size=8)
    ),
    max_leaves=10,
)


@given(texts=st.lists(LONG_TEXT, min_size=1, max_size=30), limit=LIMITS)
def test_no_result_is_longer_than_its_cap_and_a_short_one_is_untouched(texts, limit):
    shorter = cut(texts, limit)

    assert sum(map(len, shorter)) <= limit
    assert shorter == texts or sum(map(len, texts)) > limit


@settings(max_examples=200)
@given(value=st.lists(JSON, max_size=5) | st.dictionaries(st.text(max_size=12), JSON), limit=LIMITS)
def test_json_stays_json(value, limit):
    (shorter,) = cut([json.dumps(value)], limit)

    assert len(shorter) <= limit
    assert type(json.loads(shorter)) in (type(value), str)


# Conversations in progress are cut again on every request, so these exact forms must never change.


def test_text_keeps_its_head_and_tail():
    marker = "\n[checkrein cut 1881 of 2000 characters here. Ask for less at a time to see them.]\n"

    assert cut(["a" * 1000 + "z" * 1000], 202) == ["a" * 72 + marker + "z" * 47]


def test_rows_become_the_first_rows_and_a_count_of_the_rest():
    rows = [{"id": id} for id in range(400)]
    marker = "[checkrein cut 378 more items, of 400 in all. Ask for less at a time to see them.]"

    assert cut([json.dumps(rows)], 300) == [json.dumps([*rows[:22], marker], separators=(",", ":"))]


def test_json_inside_a_json_string_stays_json_too():
    (shorter,) = cut([json.dumps({"status": "ok", "body": json.dumps(list(range(5000)))})], 500)

    assert json.loads(shorter)["status"] == "ok"
    assert json.loads(json.loads(shorter)["body"])[:3] == [0, 1, 2]


def test_a_wide_object_keeps_its_first_keys():
    kept = json.loads(cut([json.dumps({f"key{n}": n for n in range(1000)})], 400)[0])

    assert kept["key0"] == 0
    assert f"cut {1001 - len(kept)} more keys" in kept["checkrein"]


def test_json_too_deep_to_parse_is_cut_as_text():
    assert len(cut(["[" * 100_000], 300)[0]) <= 300
