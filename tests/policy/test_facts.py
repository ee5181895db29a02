import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checkrein.core.calls import Call, Effect, ToolName
from checkrein.core.errors import SetupError
from checkrein.policy.conditions import OVER_A_CALL, Condition, RunFacts, Scope
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.loader import load_policy
from checkrein.policy.memory.facts import summed, values_of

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
        ({"id": 1, "amount": 0.00012345678901234567}, "default"),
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


@given(st.integers(0, 10**12), st.integers(0, 10**12))
def test_cents_beside_a_fact_add_up_exactly(first, second):
    kept = {"sum": first / 100, "total": (first + second) / 100}
    scope = Scope(RunFacts(), lambda: {"args": {"amount": second / 100}}, lambda name, _: kept[name])

    assert SPENT_IN_FULL.evaluate(scope)


SPENT_IN_FULL = Condition(
    'fact("sum") + double(args.amount) == fact("total") && args.amount == fact("total") - fact("sum")', OVER_A_CALL
)


@pytest.mark.parametrize(
    "source",
    [
        'fact("a") + 0.2 == 0.3 // a comment, with " and +',
        '-fact("a") - -0.2 * 2.0 + 1e-1 == 0.4',
        '(0.2 + fact("a", "x" + "+ )")) * 10.0 in [3.0]',
        '[0.2].all(x, run.turns == 0 ? fact("a") + x <= .3 : false)',
        'fact("name") + "-" + r"\\d" == "ann-\\\\d"',
        'int(fact("a")) + 1 == 1',
        'fact("a") + run.turns == 0.1 && run.turns - fact("a") == -0.1 && fact("a") + 5 > fact("a")',
    ],
)
def test_decimal_sums_keep_the_meaning_of_a_condition(source):
    scope = Scope(RunFacts(), dict, lambda name, _: {"a": 0.1, "name": "ann"}[name])

    assert Condition(source, OVER_A_CALL).evaluate(scope) is True


ORDER = '{"total": 20}'
PART = {"type": "text", "text": ORDER}


@pytest.mark.parametrize(
    ("texts", "value"),
    [
        (["{'total': 20, 'paid': True, 'note': None, 'at': datetime.date(2026, 1, 1)}"], "20"),
        (["Order(id=1, total=Decimal('20.50'))"], "20.5"),
        ([json.dumps(ORDER)], "20"),
        ([json.dumps(PART)], "20"),
        ([str([PART])], "20"),
        ([json.dumps({"result": {"content": [PART], "isError": False}})], "20"),
        ([json.dumps({"content": [], "structuredContent": {"total": 20}})], "20"),
        ([json.dumps({"output": f"<untrusted_context>\n{ORDER}\n</untrusted_context>"})], "20"),
        ([f"Wall time: 0.01 seconds\nOutput:\n{json.dumps([PART])}"], "20"),
        ([f"{ORDER}\n\n<system-reminder>Be brief.</system-reminder>"], "20"),
        (["Here is the order:", ORDER], "20"),
        (['{"tot', 'al": 20}'], "20"),
        ([ORDER, '{"total": 99}'], ""),
        ([f"No such order:\n{ORDER}"], ""),
        (['{"total": 20, "total": 99}'], ""),
        (["{'total': 20 + 79}"], "null"),
        ([json.dumps({"content": [PART], "isError": True})], ""),
        (["[" * 50_000], ""),
    ],
)
def test_a_result_is_read_as_frameworks_send_it(load, texts, value):
    entries = values_of(load(SUMS).settings.facts, ToolName("get_order"), {"id": 1}, texts)

    assert list(entries) == [("total", "1", value)]


def test_an_expression_may_name_a_wrapping(load):
    facts = load(SUMS.replace("result.total", "result.output.total")).settings.facts

    assert next(values_of(facts, ToolName("get_order"), {"id": 1}, [f'{{"output": {ORDER}}}'])).value == "20"


def test_a_long_id_is_not_taken_for_its_neighbour(load):
    policy, id = load(SUMS.partition("unless:")[0] + """unless: 'fact("total", args.id) == args.owner'}"""), 2**63 + 1
    kept = {("total", str(id)): str(2**53 + 1)}
    calls = [Call("", "refund", {"id": id, "amount": 1, "owner": owner}) for owner in (2**53 + 1, 2**53)]

    assert [policy.decide(PolicyInput(each, facts=kept)).effect for each in calls] == [Effect.ALLOW, Effect.DENY]


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [('fact("refunded", args.id)', 'fact("refunded")', "has a key"), ("key: args.id, add", "add", "has no key")],
)
def test_a_sum_that_is_read_by_the_wrong_key_is_not_zero(load, old, new, warning):
    policy = load(SUMS.replace(old, new))
    refund = PolicyInput(Call("", "refund", {"id": 1, "amount": 1}), facts={("total", "1"): "20"})

    assert policy.decide(refund).effect is Effect.DENY
    assert warning in policy.warnings[0]


@pytest.mark.parametrize(
    "policy",
    [
        SUMS.replace("tools: refund, key", "tools: '^refund$', key"),
        SUMS + "  - {grounded: {args: to, in: ['^get_.+']}}",
        SUMS + "  - {grounded: {args: to, in: [user_message]}}",
    ],
)
def test_a_name_that_can_match_nothing_is_warned_of(load, policy):
    (warning,) = load(policy).warnings

    assert "can match nothing" in warning
