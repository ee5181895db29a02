from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checkrein.core.calls import Call, Effect
from checkrein.core.errors import SetupError
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.loader import load_policy
from checkrein.policy.memory.facts import summed

SUMS = """
default: allow
facts:
  total: {tools: get_order, key: args.id, value: result.total}
  refunded: {tools: refund, key: args.id, add: args.amount}
rules:
  - {id: within, effect: deny, tools: refund,
     unless: 'fact("refunded", args.id) + double(args.amount) <= fact("total", args.id)'}
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "policy.yaml").write_text(f"version: 1\n{text}")
        return load_policy(str(tmp_path / "policy.yaml"))

    return load


@pytest.mark.parametrize(
    ("args", "rule"),
    [
        ({"id": 1, "amount": 20}, "default"),
        ({"id": "1", "amount": "19.50"}, "default"),
        ({"id": 1.0, "amount": 0}, "default"),
        ({"id": 1, "amount": 20.01}, "within"),
        ({"id": 2, "amount": 1}, "within"),
        *(({"id": 1, "amount": each}, "facts") for each in (-1, "-1", "1e1", "NaN", True, None, [1], 1e30, "\u0663")),
        ({"id": 1}, "facts"),
        ({"id": [1], "amount": 1}, "facts"),
    ],
)
def test_the_verdict_on_an_amount(load, args, rule):
    verdict = load(SUMS).decide(PolicyInput(Call("", "refund", args), facts={("total", "1"): "20"}))

    assert verdict.rules == (rule,)


def test_where_the_facts_are_not_at_hand_no_sum_is_taken_for_zero(load):
    policy = load(SUMS.replace('fact("total", args.id)', "20.0"))
    refund = PolicyInput(Call("", "refund", {"id": 1, "amount": 1}))

    assert policy.decide(refund).effect is Effect.ALLOW
    assert policy.decide(refund._replace(facts=None)).effect is Effect.DENY


def test_the_calls_in_a_script_add_up(load):
    def verdict(*amounts):
        script = "".join(f"await tools.refund({{id: 1, amount: {each}}});" for each in amounts)
        return load(SUMS).decide(PolicyInput(Call("", "exec", {"input": script}), facts={("total", "1"): "20"})).effect

    assert (verdict(8, 12), verdict(8, 13)) == (Effect.ALLOW, Effect.DENY)


@given(st.lists(st.decimals(min_value=0, max_value=10**17, places=12), min_size=1))
def test_sums_are_exact(amounts):
    total = None
    for amount in amounts:
        total = summed(total, f"{amount:f}")
    for amount in amounts[1:]:
        total = summed(total, f"{amount:f}", take_back=True)

    assert Decimal(total) == amounts[0]


@pytest.mark.parametrize(
    "result", ["{total: 20}", "'{\"total\": 20}'", "{output: {total: 20}}", "{result: '{\"total\": 20}'}"]
)
def test_a_test_can_set_a_result(load, result):
    steps = f"""
tests:
  - steps:
      - {{tool: get_order, args: {{id: 1}}, result: {result}}}
      - {{tool: refund, args: {{id: 1, amount: 15}}, result: error, expect: allow}}
      - {{tool: refund, args: {{id: 1, amount: 15}}, expect: allow}}
      - {{tool: refund, args: {{id: 1, amount: 15}}, expect: deny}}
      - {{tool: get_order, args: {{id: 1}}, result: It is gone}}
      - {{tool: refund, args: {{id: 1, amount: 1}}, expect: deny}}
"""
    assert load(SUMS + steps).revision
    with pytest.raises(SetupError, match="expected allow"):
        load(SUMS + steps.replace("20", "10"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('fact("total"', 'fact("totl"', r':9: .*no fact "totl". Did you mean "total"'),
        ("value: result.total", "value: reslt.total", r':5: .*unknown name "reslt". Did you mean "result"'),
        ("value: result.total", "show: true", 'either "value" or "add"'),
        ("add: args.amount", "add: result.amount", 'unknown name "result"'),
        ("key: args.id, add", "key: result.id, add", 'cannot use "result"'),
        ('fact("total", args.id)', "100", "Write 100.0"),
        ("rules:", "requests: [{effect: deny, when: 'fact(\"total\") > 1.0'}]\nrules:", "only in a rule on calls"),
        ("effect: deny,", "grounded: {args: [id]},", '"in" is missing'),
    ],
)
def test_a_mistake_is_named(load, old, new, message):
    with pytest.raises(SetupError, match=message):
        load(SUMS.replace(old, new))
