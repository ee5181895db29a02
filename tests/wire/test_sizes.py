import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checkrein.wire.sizes import BodySize, most_memory

TEXT = st.text('a,[{"\\', max_size=8)
JSON = st.recursive(TEXT | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=15)


def measured(raw, step):
    size = BodySize()
    for start in range(0, len(raw), step):
        size.add(raw[start : start + step])
    return size


def values_in(value):
    if not isinstance(value, list | dict):
        return 0
    return max(1, len(value)) + sum(map(values_in, value.values() if isinstance(value, dict) else value))


@given(JSON, st.integers(1, 20))
def test_only_punctuation_outside_strings_counts_wherever_the_pieces_end(value, step):
    assert measured(json.dumps(value).encode(), step).values == values_in(value)
    assert measured(json.dumps(value).encode("utf-16"), step + 3).values >= values_in(value)


@given(JSON, st.text(), st.booleans(), st.sampled_from(["utf-8", "utf-16"]))
def test_the_quick_bounds_are_never_below_the_measure(value, text, escaped, encoding):
    raw = json.dumps([value, text * 50], ensure_ascii=escaped).encode(encoding)
    size, (values, memory) = measured(raw, 256), most_memory(raw)

    assert values >= size.values
    assert memory >= 0.99 * size.memory  # The measure counts an escape twice if a piece ends in it.


@pytest.mark.parametrize("escaped", [True, False])
@pytest.mark.parametrize(("character", "width"), [("a", 1), ("\u4e16", 2), ("\U0001f600", 4)])
def test_a_character_widens_only_its_own_string(character, width, escaped):
    text = "a" * 100_000
    within, beside = (
        measured(json.dumps(strings, ensure_ascii=escaped).encode(), 100).text_memory
        for strings in ([text + character], [text, character])
    )

    assert (round(within / len(text)), round(beside / len(text))) == (2 + 2 * width, 4)
