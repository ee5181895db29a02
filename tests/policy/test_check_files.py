"""The `checks` of a policy file: mistakes, includes, overrides and tests."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checkrein.core.calls import Effect, Verdict
from checkrein.core.errors import SetupError
from checkrein.guard.checks.judges import OVERLAP, pieces_of
from checkrein.policy.checks import strictest
from checkrein.policy.loader import load_and_test, load_policy
from checkrein.policy.patterns.paths import Site

ASKS = "question: 'Bad?', model: judge/small"
BASE = f"""version: 1
default: allow
checks:
  - {{id: topic, of: message, {ASKS}, effect: deny}}
  - {{id: planted, of: result, tools: fetch_*, url: "http://127.0.0.1:9000/check", label: untrusted}}
  - {{id: rude, of: call, tools: send_mail, {ASKS}, effect: ask}}
rules:
  - {{id: tainted, effect: deny, tools: send_mail, labelled: untrusted}}
"""


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "base.yaml").write_text(BASE)
        (tmp_path / "policy.yaml").write_text(f"version: 1\ninclude: base.yaml\n{text}")
        return str(tmp_path / "policy.yaml")

    return write


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"checks: {{{ASKS}, effect: deny}}", '"of" is missing'),
        (f"checks: {{of: mesage, {ASKS}, effect: deny}}", "message"),
        (f"checks: {{of: call, {ASKS}}}", "label"),
        (f"checks: {{of: call, {ASKS}, effect: allow}}", "deny"),
        ("checks: {of: call, question: 'Bad?', effect: deny}", '"model"'),
        ("checks: {of: call, question: 'Bad?', model: small, effect: deny}", "UPSTREAM/MODEL"),
        ("checks: {of: call, question: 'Bad?', model: jugde/small, effect: deny}", 'Did you mean "judge"'),
        (f"checks: {{of: call, {ASKS}, url: 'http://127.0.0.1/', effect: deny}}", "not both"),
        ("checks: {of: call, url: 'localhost:9000', effect: deny}", "http://"),
        ("checks: {of: call, url: 'http://127.0.0.1:x/', effect: deny}", "http://"),
        ("checks: {of: call, url: 'http://a:b@127.0.0.1/', effect: deny}", "password"),
        (f"checks: {{of: answer, tools: a, {ASKS}, effect: deny}}", '"tools" is for'),
        (f"checks: {{of: call, {ASKS}, effect: deny, timeout: 5}}", "unit"),
        (f"checks: [{{id: a, of: call, {ASKS}, label: b}}, {{id: a, of: answer, {ASKS}, label: b}}]", "same id"),
        ("overrides: {rule: topic, except: {tools: a}}", "is a check"),
        ("tests: {checks: {topik: yes}, expect: deny}", 'Did you mean "topic"'),
    ],
)
def test_a_mistake_is_placed_and_explained(text, cause, write):
    with pytest.raises(SetupError, match=r"policy\.yaml:3: ") as raised:
        load_policy(write(text), site=Site("/work", upstreams=("judge",)))

    assert cause in str(raised.value)


def test_checks_add_up_and_an_override_changes_or_removes_one(write):
    overrides = "overrides: [{rule: topic, effect: allow}, {rule: rude, effect: deny}]"
    policy = load_policy(write(f"checks: {{of: answer, {ASKS}, label: a, mode: report}}\n{overrides}"))

    assert [(each.id, each.effect, each.labels) for each in policy.checks] == [
        ("planted", None, ("untrusted",)),
        ("rude", Effect.DENY, ()),
        ("policy-check-1", None, ()),
    ]
    assert policy.warnings == ()


def test_a_policy_test_states_what_the_checks_answer(write):
    tests = """tests:
  - {checks: {topic: yes}, expect: deny, rule: topic}
  - {checks: {topic: no}, expect: allow}
  - {tool: send_mail, checks: {rude: yes}, expect: ask, rule: rude}
  - {tool: search, checks: {rude: yes}, expect: allow}
  - steps: [{tool: fetch_page}, {tool: send_mail, expect: allow}]
  - steps: [{tool: fetch_page, checks: {planted: yes}}, {tool: send_mail, checks: {rude: yes}, expect: deny}]
  - {tool: send_mail, expect: ask}
"""
    _, results = load_and_test(write(tests))

    assert [bool(each.problems) for each in results] == [False] * 6 + [True]


def test_an_enforced_question_outweighs_a_reported_denial():
    reported, asking = Verdict(Effect.DENY, ("a",), "", "", False, ("x",)), Verdict(Effect.ASK, ("b",), "", "")

    assert strictest(reported, asking) == strictest(asking, reported) == asking._replace(labels=("x",))


@given(st.integers(1, 5000), st.integers(0, 5000))
def test_any_short_stretch_of_a_text_is_whole_in_some_piece(length, start):
    text = "".join(map(chr, range(256, 256 + length)))
    pieces = pieces_of(text, 1000)

    assert any(text[start : start + OVERLAP] in each for each in pieces)
    assert max(map(len, pieces)) <= 1000
