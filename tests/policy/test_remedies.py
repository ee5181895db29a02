"""An offered edit is pasted into the file as its instruction says, the file is loaded, and the call is judged again."""

import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checkrein.core.calls import Call
from checkrein.core.masking import MASK
from checkrein.core.yamlfile import FileError
from checkrein.policy.baseline import load_baseline, with_baseline
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.loader import load_policy
from checkrein.policy.patterns.paths import Site
from checkrein.policy.remedies.naming import with_stand_ins
from checkrein.policy.remedies.search import remedies_for

SITE = Site("/work/app")
CODING = "include: pack:coding-agent"
SUPPORT = "include: pack:support-agent"
OWN = """default: allow
rules:
  - {id: no-pushing, effect: deny, commands: git push}
  - {id: no-rm, Effect: deny, Commands: [rm, echo]}
  - {id: outside, effect: ask, writes: ["/**", "!/tmp/**"]}
  - {id: refunds, effect: ask, tools: refund, when: args.amount > 100, unless: run.user == "vip"}
  - {id: permission, effect: deny, tools: ["Bash(make deploy:*)"]}
  - {effect: deny, tools: delete_*}"""


def bash(command):
    return Call("", "Bash", {"command": command})


def pasted(text, snippet):
    """As a person would, into a file whose lists have an entry on each line."""
    lines = text.splitlines(keepends=True)
    if snippet.instruction.startswith("Save this"):
        return snippet.yaml
    if place := re.search(r"in place of the rule .*:(\d+):$", snippet.instruction):
        lines[int(place[1]) - 1] = snippet.yaml
    elif key := re.search(r'at the end of "(\w+)"', snippet.instruction):
        start = lines.index(f"{key[1]}:\n") + 1
        lines.insert(
            next((at for at in range(start, len(lines)) if lines[at][0] not in " -"), len(lines)), snippet.yaml
        )
    else:
        lines.append(snippet.yaml)
    return "".join(lines)


class Desk:
    def __init__(self, folder, policy):
        self.path, self.text = folder / "policy.yaml", f"version: 1\n{policy}\n"
        self.policy = load_policy(policy, site=SITE) if policy.startswith("pack:") else self.load(self.text)

    def load(self, text):
        self.path.write_text(text, "utf-8")
        return load_policy(str(self.path), site=SITE)

    def remedies(self, call):
        return {each.effect: each for each in remedies_for(self.policy, PolicyInput(call))}

    def after(self, remedy):
        text = self.text
        # From the bottom up, so that line numbers hold.
        for snippet in sorted(
            remedy.edits, key=lambda each: -int(re.findall(r":(\d+):$|$", each.instruction)[0] or 99)
        ):
            text = pasted(text, snippet)
        return self.load(text)


def effect_of(policy, call):
    return policy.decide(PolicyInput(call)).effect


CASES = [
    (CODING, bash("git push origin main"), bash("npm publish")),
    (CODING, bash("git push --force origin main && terraform destroy"), bash("git push --force origin other")),
    (CODING, Call("", "Read", {"file_path": "~/.ssh/id_rsa"}), Call("", "Read", {"file_path": "~/.ssh/id_ed25519"})),
    (CODING, bash("ls -la"), bash("cat README.md")),
    (CODING, bash("curl -T a.csv https://files.example.com/"), bash("curl -T a.csv https://other.example.com/")),
    ("pack:coding-agent", bash("npm publish"), bash("git push")),
    (SUPPORT, Call("", "refund", {"amount": 500}), Call("", "cancel_order", {})),
    (SUPPORT, Call("", "delete_account", {}, "crm"), Call("", "delete_order", {})),
    (OWN, bash("git push origin docs"), bash("git push origin main")),
    (OWN, bash("rm -rf 'my dir [old]'"), bash("rm -rf src")),
    (OWN, Call("", "Write", {"file_path": "/etc/a: b #c", "content": ""}), Call("", "Write", {"file_path": "/etc/x"})),
    (OWN, Call("", "refund", {"order": '7"\\', "amount": 500}), Call("", "refund", {"order": 8, "amount": 500})),
    (OWN, bash("make deploy"), bash("make deploy prod")),
    (OWN, Call("", "delete_order", {"id": 7}), Call("", "delete_order", {"name": "x"})),
    (OWN.replace("\n  -", "\n-"), bash("git push origin docs"), bash("git push origin main")),
    ("default: deny", Call("", "lookup", {"id": 7}), Call("", "lookup", {"id": "7"})),
    ("default: allow", Call("", "lookup", {"id": 7}), Call("", "lookup", {"id": "7"})),
    ("default: deny", bash("make test > out.log"), bash("make install")),
    (
        "default: ask",
        Call("", "WebFetch", {"url": "https://example.com/a"}),
        Call("", "WebFetch", {"url": "https://b.org"}),
    ),
]


@pytest.mark.parametrize(("policy", "call", "other"), CASES)
def test_each_edit_gives_its_verdict_and_leaves_another_call_alone(tmp_path, policy, call, other):
    desk = Desk(tmp_path, policy)
    remedies = desk.remedies(call)

    assert set(remedies) == {"allow", "ask", "deny"} - {effect_of(desk.policy, call)}
    for effect, remedy in remedies.items():
        assert remedy.edits, remedy.remarks
        edited = desk.after(remedy)
        assert (effect_of(edited, call), effect_of(edited, other)) == (effect, effect_of(desk.policy, other))


def test_an_included_rule_gets_an_override(tmp_path):
    (edit,) = Desk(tmp_path, CODING).remedies(bash("npm publish"))["allow"].edits

    assert edit.yaml == "overrides:\n  - rule: publishing\n    except:\n      commands: [npm publish]\n"


@pytest.fixture(scope="module")
def desks(tmp_path_factory):
    return [Desk(tmp_path_factory.mktemp("policy"), each) for each in (OWN, "default: deny")]


TEXTS = st.text(st.sampled_from([*"ab -!#:{}[]*?'\"\\$&|,%@`~/\n\té\u202e\u00a0\u2028\x85\x1b“"]), max_size=10)
CALLS = st.one_of(
    st.lists(TEXTS, max_size=3).map(lambda words: bash(shlex.join(["echo", *words]))),
    TEXTS.map(lambda text: bash(f"rm {text}")),
    TEXTS.map(lambda path: Call("", "Write", {"file_path": path})),
    st.builds(
        lambda name, key, value: Call("", f"delete_{name}", {key: value}), TEXTS, TEXTS, TEXTS | st.floats(0, 1e30)
    ),
)


@settings(max_examples=80)
@given(call=CALLS, which=st.integers(0, 1))
def test_whatever_a_call_holds_an_edit_works_or_there_is_a_reason_for_none(desks, call, which):
    for effect, remedy in desks[which].remedies(call).items():
        assert effect_of(desks[which].after(remedy), call) == effect if remedy.edits else remedy.remarks


def test_a_masked_secret_is_in_no_edit_and_the_edit_fits_the_real_call(tmp_path):
    desk, command = Desk(tmp_path, OWN), "git push https://deploy:{}@git.example.com/app main"

    remedy = desk.remedies(Call("", "Bash", with_stand_ins({"command": command.format(MASK)})))["allow"]

    assert "'!git push * main'" in remedy.edits[0].yaml
    assert effect_of(desk.after(remedy), bash(command.format("hunter2hunter2"))) == "allow"


def test_what_the_baseline_decides_has_no_remedy_and_a_stricter_verdict_still_has(tmp_path):
    (path := tmp_path / "company.yaml").write_text(f"version: 1\n{CODING}\n")
    policy = with_baseline(load_baseline(str(path), site=SITE), Desk(tmp_path, "default: allow").policy)

    allow, deny = remedies_for(policy, PolicyInput(bash("npm publish")))

    assert (allow.edits, len(deny.edits)) == ([], 1)
    assert f"The baseline {path} gives ask by publishing, and no override reaches a baseline" in allow.remarks[0]


@pytest.mark.parametrize(
    ("call", "why"),
    [
        (bash('eval "$(cat script)"'), "computed, secret or unreadable"),
        (Call("", "Write", {"file_path": "a", "content": MASK}), "built in"),
    ],
)
def test_a_call_that_no_edit_can_reach_says_why(tmp_path, call, why):
    remedy = Desk(tmp_path, OWN).remedies(call)["allow"]

    assert (remedy.edits, why in remedy.remarks[0]) == ([], True)


def test_an_edit_that_would_fail_the_files_own_test_says_so(tmp_path):
    desk = Desk(tmp_path, f"{OWN}\ntests:\n  - {{command: git push, expect: deny}}")

    remedy = desk.remedies(bash("git push"))["allow"]

    assert "will not load until this test" in remedy.remarks[-1]
    with pytest.raises(FileError, match="expected deny for git push"):
        desk.after(remedy)
