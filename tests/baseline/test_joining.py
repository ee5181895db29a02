"""A baseline and a key's policy as one, with no proxy."""

import itertools
import json
import random
import sys

import pytest

from checkrein.core.calls import STRICTEST_FIRST, Call, Effect
from checkrein.guard.launches.destinations import Destinations, Endpoint
from checkrein.policy.baseline_settings import CHOICES
from checkrein.policy.conditions import RunFacts
from checkrein.policy.connections import connection_call
from checkrein.policy.inputs import PolicyInput, SessionHistory
from checkrein.policy.loader import load_policy
from checkrein.policy.memory.imagined import ImaginedMemory
from checkrein.policy.patterns.paths import Site
from checkrein.policy.schema import PolicyFile
from checkrein.sandbox.plan import AgentCommand, plan_sandbox
from checkrein.sandbox.terms import Terms
from tests.support.proxy import ALLOW_ALL, run_command
from tests.support.sandbox import Machine

TOOLS = ["get_order", "refund", "fetch", "send", "wipe", "bash"]
SCOPES = [
    *({"tools": [each]} for each in (*TOOLS, "*")),
    {"commands": ["git push"]},
    {"writes": ["./data/**"]},
    {"deletes": ["**"]},
    {"hosts": ["*.test"]},
    {"tools": ["refund"], "when": "args.amount > 100"},
    {"tools": ["refund"], "when": 'fact("sum") + double(args.amount) > 300.0'},
    {"tools": ["refund"], "unless": 'double(args.amount) <= fact("total")'},
    {"tools": ["send", "wipe"], "labelled": ["seen"]},
]
CALLS = [
    *(Call("", "refund", {"amount": amount}) for amount in (5, 150, 900)),
    *(Call("", "bash", {"command": each}) for each in ("ls", "git push", "rm data/a", "$X", "curl a.test")),
    Call("", "get_order", {}),
    Call("", "fetch", {"url": "https://a.test/"}),
    Call("", "send", {}),
    Call("", "wipe", {"path": "data/a"}),
]


def random_policy(choose):
    """Any two share the ids of their rules and the names of their labels and facts, with other meanings."""
    outcomes = [{"effect": each} for each in ("allow", "allow", "ask", "deny")] + [{"simulate": "ok"}]
    outcomes += [{"once": True}, {"requires": ["get_order"]}]
    rules = [{"id": f"r{at}", **choose.choice(SCOPES), **choose.choice(outcomes)} for at in range(choose.randint(0, 6))]
    return {
        "default": choose.choice(["allow", "allow", "allow", "ask", "deny"]),
        "mode": choose.choice(["enforce", "report"]),
        "on_doubt": choose.choice(["allow", "ask", "deny"]),
        "workspace": choose.choice(["/work", "/elsewhere"]),
        "infer_arguments": choose.random() < 0.5,
        "tools": choose.choice(
            [{}, {"wipe": {"deletes": "path"}}, {"wipe": {"reads": "path"}, "bash": {"reads": "x"}}]
        ),
        "facts": {
            "sum": {"tools": ["refund"], "add": choose.choice(["args.amount", "0"])},
            "total": {"tools": [choose.choice(TOOLS)], "value": choose.choice(["100", "1000"])},
        },
        "rules": [*rules, {"tools": [choose.choice(TOOLS)], "label": "seen"}],
    }


def as_yaml(policy):
    return "\n".join(f"{key}: {json.dumps(value)}" for key, value in policy.items())


class Imagined:
    def __init__(self, policy):
        self._policy, self._history, self._memory = policy, SessionHistory(), ImaginedMemory(policy)

    def judge(self, call):
        self._input = self._memory.given_to(self._history.input_for(call, RunFacts("run")))
        self._verdict = self._policy.decide(self._input)
        return self._verdict.effect if self._verdict.enforced else Effect.ALLOW

    def release(self, call):
        self._history.release(call, "run", self._verdict)
        self._history.answer(call, "run", failed=False)
        self._memory.add(self._input)
        self._memory.succeed(call, "ok")


def test_the_verdict_is_the_stricter_of_the_two_alone_whatever_they_say(join, tmp_path):
    deciders = set()
    for seed in range(60):
        choose = random.Random(seed)
        baseline, own = random_policy(choose), random_policy(choose)
        together = Imagined(join(as_yaml(baseline), as_yaml(own)))
        (tmp_path / "alone.yaml").write_text("version: 1\n" + as_yaml(baseline | {"mode": "enforce"}))
        alone = [Imagined(load_policy(str(tmp_path / name))) for name in ("alone.yaml", "team.yaml")]
        for call in choose.choices(CALLS, k=25):
            effects = [each.judge(call) for each in alone]

            effect = together.judge(call)

            assert effect is min(effects, key=STRICTEST_FIRST.index), (seed, call)

            deciders.add((effect, effects.index(effect)))
            for each in (together, *alone) if effect in (Effect.ALLOW, Effect.ASK) else ():
                each.release(call)
    assert deciders == set(itertools.product(Effect, (0, 1))) - {(Effect.ALLOW, 1)}


def test_every_key_of_a_policy_has_a_meaning_in_a_baseline():
    def check(model, choices):
        assert set(choices) == set(model.model_fields)
        for name, choice in choices.items():
            if isinstance(choice, dict):
                check(model.model_fields[name].annotation, choice)

    check(PolicyFile, CHOICES)


@pytest.mark.parametrize(
    ("key", "baseline", "own", "expected"),
    [
        ("record", "calls", "none", "calls"),
        ("record", None, "none", "none"),
        ("on_deny", "stop", "steer", "stop"),
        ("on_deny", "steer", "error", "error"),
        ("on_deny", "steer", None, "steer"),
        ("snapshots", "true", "false", True),
        ("tool_timeout", "10s", "null", 10),
        ("approvals.wait", "30m", None, 1800),
        ("approvals.expires", "1m", "30d", 60),
        ("approvals.on_timeout", "stop", "steer", "stop"),
        ("approvals.in_chat", "false", "true", False),
        ("approvals.in_chat", "true", None, False),
        ("outputs.secrets", "[a+]", "[b+]", ["a+", "b+"]),
        ("notices.denied", "One.", "Two.", "Two."),
        ("notices.denied", "One.", None, "One."),
    ],
)
def test_a_setting_beside_a_baseline(join, key, baseline, own, expected):
    def policy(value):
        return ALLOW_ALL if value is None else f"{ALLOW_ALL}\n{key.replace('.', f':{chr(10)}  ')}: {value}"

    value = join(policy(baseline), policy(own)).settings
    for name in key.split("."):
        value = getattr(value, name)
    assert value == expected


def test_a_cap_holds_only_if_the_baseline_writes_it_and_then_for_every_tool(join):
    own = f"{ALLOW_ALL}\noutputs: {{max_chars: null, tools: {{read: 90000, log: 50}}}}"

    unwritten, written = (
        join(f"{ALLOW_ALL}\n{each}", own).settings.outputs for each in ("", "outputs: {max_chars: 99}")
    )

    assert [unwritten.cap_for(each) for each in ("read", "log", "other")] == [90000, 50, None]
    assert [written.cap_for(each) for each in ("read", "log", "other")] == [99, 50, 99]


def test_a_short_idle_time_does_not_renew_the_baselines_budget(join):
    own = f"{ALLOW_ALL}\nlimits: {{idle: 1s}}"

    assert join(ALLOW_ALL, own).settings.limits.idle == 1
    assert join(f"{ALLOW_ALL}\nlimits: {{run: {{turns: 5}}}}", own).settings.limits.idle == 1800


def test_either_file_protects_the_files_of_both(join, tmp_path):
    protecting = f"{ALLOW_ALL}\nrules: [{{effect: deny, writes: $CHECKREIN_POLICY}}]"
    for policy in (join(protecting, ALLOW_ALL), join(ALLOW_ALL, protecting)):
        for name, denied in (("company.yaml", True), ("team.yaml", True), ("other.yaml", False)):
            call = Call("", "bash", {"command": f"echo > {tmp_path / name}"})
            assert policy.decide(PolicyInput(call)).denies is denied


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
def test_a_keys_policy_opens_nothing_in_a_sandbox_that_the_baseline_closes(join, tmp_path):
    machine = Machine(tmp_path)
    names = (".ssh/id", "notes/a", "app/data/a", "cache/a")
    for name in names:
        machine.write(name)
    rules = "rules: [{effect: deny, reads: ~/.ssh, writes: ./data}, {effect: deny, hosts: 'localhost:5432'}]"
    own = f"{ALLOW_ALL}\nsandbox: {{readable: ~/.ssh/id, writable: [~/notes, ~/cache, ./data], ports: [5432, 6379]}}"

    def confined(baseline, own):
        policy = join(f"{ALLOW_ALL}\n{rules}\n{baseline}", own, Site(str(machine.workspace), str(machine.home)))
        terms = Terms.model_validate_json(Terms.of(policy).model_dump_json())
        plan = plan_sandbox(terms, AgentCommand(["sh"], "sh", str(machine.workspace), machine.environment))
        assert terms.is_required
        assert str(tmp_path / "company.yaml") in terms.policy_files
        return [plan.confinement.mount_at(str(machine.home / name)).access for name in names], terms.ports

    assert confined("", own) == (["hidden", "writable", "read-only", "writable"], [6379])
    listing = "sandbox: {writable: ~/cache}"
    for other in (own, f"{ALLOW_ALL}\nsandbox: false\nworkspace: {machine.home / 'notes'}"):
        assert confined(listing, other) == (["hidden", "read-only", "read-only", "writable"], [])


def test_a_way_around_the_proxy_has_to_be_named_by_both(join):
    naming = f"{ALLOW_ALL}\nrules: [{{effect: allow, hosts: [api.provider.test, localhost]}}]"
    provider, database = Endpoint("api.provider.test", 443), Endpoint("localhost", 5432)

    def is_open(baseline, target):
        destinations = Destinations(join(baseline, naming), PolicyInput(connection_call(*target)), [provider])
        return not destinations.permitted_addresses(target, ["127.0.0.1"] if target is database else [])[1]

    assert [is_open(each, provider) for each in (ALLOW_ALL, naming)] == [False, True]
    assert [is_open(each, database) for each in (ALLOW_ALL, f"{ALLOW_ALL}\nsandbox: true")] == [True, False]


def test_the_policy_commands_take_a_baseline(join, tmp_path):
    join(
        "default: allow\nmode: report\nrecord: calls\nrules: [{id: no-wipes, effect: deny, tools: wipe}]\n"
        "requests: [{id: on-trial, effect: deny, models: o3, mode: report}]",
        "default: allow\nrecord: none\ntests: [{tool: wipe, expect: allow}]",
    )

    check, test, explain = (
        run_command(tmp_path, "policy", *each, "--baseline", "company.yaml")
        for each in (["check", "team.yaml"], ["test", "team.yaml"], ["explain", "team.yaml", "wipe"])
    )

    assert "company.yaml:3: " in check.stdout
    assert "always enforced" in check.stdout
    assert 'company.yaml:6: request "on-trial": this is only reported' in check.stdout
    assert "team.yaml:3: " in check.stdout
    assert "the baseline overrules this" in check.stdout
    assert (test.returncode, "got deny" in test.stdout) == (1, True)
    assert explain.stdout.endswith("together: deny by no-wipes in company.yaml\n")
