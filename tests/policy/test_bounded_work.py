"""Input that once kept a reader busy for minutes gets a verdict or a doubt."""

import json
import random

import pytest
from jsonschema import Draft7Validator, Draft202012Validator

from checkrein.core.calls import Call
from checkrein.policy.conditions import RunFacts
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.json_schemas import Schema

BACKTRACKING, TRAP = r"^(\w+\s?)*$", "a" * 60 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
UNION = {"anyOf": [{"properties": {"inner": {"$ref": "#"}, "kind": {"const": kind}}} for kind in "abc"]}
RECURSIVE = {"$schema": DRAFT_7, "properties": {"inner": {"$ref": "#"}, "name": {"pattern": BACKTRACKING}}}
ROWS = [{"id": number} for number in range(20_000)]


def nested(depth):
    return {"inner": nested(depth - 1), "kind": "c"} if depth else {"kind": "c"}


SCHEMAS = {
    "a deep union": (UNION, nested(16), "ask"),
    "a shallow union": (UNION, nested(4), "allow"),
    "patternProperties": ({"patternProperties": {BACKTRACKING: False}}, {TRAP: 1}, "allow"),
    "beside it": ({"additionalProperties": False, "patternProperties": {BACKTRACKING: {}}}, {TRAP: 1}, "deny"),
    "unevaluated": ({"unevaluatedProperties": False, "patternProperties": {BACKTRACKING: {}}}, {TRAP: 1}, "ask"),
    "propertyNames": ({"propertyNames": {"pattern": BACKTRACKING}}, {TRAP: 1}, "deny"),
    "behind $ref": (RECURSIVE, {"inner": {"name": TRAP}}, "deny"),
    "a format": ({"properties": {"a": {"format": "regex"}}}, {"a": "(" * 5000}, "allow"),
    "unique rows": ({"properties": {"a": {"uniqueItems": True}}}, {"a": ROWS}, "allow"),
    "a repeated row": ({"properties": {"a": {"uniqueItems": True}}}, {"a": [*ROWS, {"id": 1999.0}]}, "deny"),
    "a large schema": ({"properties": {f"p{n}": {"type": "string"} for n in range(3000)}}, {"p2999": 1}, "deny"),
}  # fmt: skip


@pytest.mark.parametrize(("schema", "args", "expected"), SCHEMAS.values(), ids=SCHEMAS)
def test_arguments_are_checked_in_a_bounded_number_of_steps(load, schema, args, expected):
    policy = load("version: 1\ndefault: allow\nrules: {valid_args: true}")

    assert policy.decide(PolicyInput(Call("", "a", args), schema=schema)).effect == expected


def test_an_answer_is_checked_in_a_bounded_number_of_steps(load):
    policy = load(f"version: 1\ndefault: allow\nanswer: {{json_schema: {json.dumps(UNION)}}}")

    assert "too many steps" in policy.answer_fault(json.dumps(nested(16)), RunFacts(), [], [], {})[1]


@pytest.mark.parametrize("dialect", [Draft7Validator, Draft202012Validator])
def test_the_bounded_validator_agrees_with_the_library(dialect):
    chance = random.Random(5)

    def value(depth):
        leaves = [1, 1.0, 2.5, None, "a", "xb", "1"]
        if not depth:
            return chance.choice(leaves)
        members = [value(depth - 1) for _ in range(chance.randint(0, 3))]
        return chance.choice([value(0), members, dict(zip(["a", "xb", "c"], members, strict=False))])

    def schema(depth):
        if not depth:
            return chance.choice([True, False, {"type": "integer"}, {"type": "string"}, {"pattern": "^x"}])
        inner = schema(depth - 1)
        keywords = {
            **dict.fromkeys(["items", "not", "additionalProperties", "unevaluatedProperties", "propertyNames"], inner),
            "properties": {"a": schema(depth - 1)},
            "patternProperties": {"^x": schema(depth - 1)},
            "oneOf": [inner, schema(depth - 1)],
            "uniqueItems": True,
        }
        return dict(chance.sample(sorted(keywords.items()), 3))

    for _ in range(60):
        written = {"$schema": dialect.META_SCHEMA["$schema"], **schema(2)}
        ours = Schema(written)
        for each in (value(2) for _ in range(15)):
            assert (not ours.fault_in(each)) == dialect(written).is_valid(each), (written, each)


@pytest.mark.parametrize(
    ("condition", "small", "large"),
    [
        ("args.a.exists(x, x in args.b)", {"a": [1], "b": [2]}, {"a": [1] * 9000, "b": [2] * 100_000}),
        ("args.a.contains(args.b)", {"a": "a", "b": "b"}, {"a": "a" * 1_000_000, "b": "a" * 400_000 + "b"}),
        ("args.a.replace('a', args.b) == ''", {"a": "a", "b": "b"}, {"a": "a" * 20_000, "b": "b" * 20_000}),
    ],
)
def test_a_condition_whose_work_is_the_product_of_two_large_values_is_not_evaluated(load, condition, small, large):
    policy = load(f'version: 1\ndefault: allow\nrules: {{effect: deny, when: "{condition}"}}')

    assert policy.decide(PolicyInput(Call("", "a", small | {"unread": "a" * 1_000_000}))).effect == "allow"
    assert "could not be evaluated" in policy.decide(PolicyInput(Call("", "a", large))).reason


@pytest.mark.parametrize(
    ("tool", "args", "cause"),
    [
        ("exec", {"input": "diff --git a/ " * 13_000}, "too long to parse"),
        ("exec", {"input": "[a] b c: " * 20_000}, "too long to parse"),
        ("Grep", {"glob": ["a"] * 1000, "path": ["a"] * 20_000}, "too many actions"),
        ("Read", {"file_path": ["a"] * 1001 + ["/secret/a"]}, "too many actions"),
    ],
)
def test_a_script_or_a_list_that_is_too_much_to_read_is_a_doubt(load, tool, args, cause):
    policy = load("version: 1\ndefault: allow\nrules: {effect: deny, reads: /secret}")

    assert cause in policy.decide(PolicyInput(Call("", tool, args))).reason


def test_a_long_sound_script_is_still_read(judge):
    script = "if (a) { text(await f([1, 'b', {c: d + 1}], `x${a}`)) }\n" * 500 + "tools.drop()"

    assert judge("{effect: deny, tools: drop}")("exec", {"input": script}) == "deny"
