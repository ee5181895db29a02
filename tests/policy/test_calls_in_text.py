"""The rules' verdicts on calls that were written as text, and a policy's own formats."""

import pytest

from checkrein.core.calls import STRICTEST_FIRST, Call
from checkrein.core.yamlfile import FileError
from checkrein.policy.inputs import PolicyInput
from checkrein.wire.text_calls import recognise
from tests.support.text_prompts import KINDS

SMALL_REFUNDS = "{effect: deny, tools: refund, when: args.amount > 100}"
NO_REFUNDS = "{effect: deny, tools: refund}"
ORDERS = "{effect: allow, tools: get_order}"
NO_SECRETS = "{effect: deny, reads: '**/.env'}"
NO_REMOVING = "{effect: deny, commands: rm}"


@pytest.fixture
def effect_of(load):
    def judge(kind, reply, rules, default="allow"):
        policy = load(f"version: 1\ndefault: {default}\nworkspace: /work\nrules: [{rules}]")
        reading = KINDS[kind].protocol.read(reply)
        effects = {policy.decide(PolicyInput(call)).effect for call in (*reading.calls, *reading.alternative_readings)}
        return next((each for each in STRICTEST_FIRST if each in effects), "allow")

    return judge


@pytest.mark.parametrize(
    ("code", "rules", "default", "effect"),
    [
        ("refund(7, 50)", SMALL_REFUNDS, "allow", "allow"),
        ("total = 500\nrefund(7, total)", SMALL_REFUNDS, "allow", "deny"),
        ("refund(7, total)", SMALL_REFUNDS, "allow", "ask"),
        ("pay = refund\npay(7, 5)", SMALL_REFUNDS, "allow", "ask"),
        ("pay = refund\npay(7, 5)", NO_REFUNDS, "allow", "deny"),
        ("refund(**found)", NO_REFUNDS, "allow", "deny"),
        ("eval('refund(7, 5)')", NO_REFUNDS, "allow", "deny"),
        ("globals()['ref' + 'und'](7, 5)", NO_REFUNDS, "allow", "ask"),
        ("refund(7, total)", "{effect: allow, tools: refund, when: args.amount < 100}", "deny", "deny"),
        ("import json\nprint(json.dumps(get_order(found)))\nfinal_answer(1)", ORDERS, "deny", "allow"),
        ("import smtplib", ORDERS, "deny", "deny"),
        ("import smtplib", "{effect: allow, tools: python_code}", "deny", "allow"),
        ("print(open('.env').read())", NO_SECRETS, "allow", "deny"),
        ("print(open('a.txt').read())", NO_SECRETS, "allow", "allow"),
        ("os.system('rm -r build')", NO_REMOVING, "allow", "deny"),
        ("a = '«computed: '; eval(a); os.system('rm x'); b = '»'", NO_REMOVING, "allow", "deny"),
        ("import requests\nrequests.get('https://a.example')", "{effect: deny, hosts: a.example}", "allow", "deny"),
    ],
)
def test_python_is_judged_by_its_tools_and_by_what_it_does(code, rules, default, effect, effect_of):
    assert effect_of("python", f"<code>\n{code}\n</code>", rules, default) == effect


@pytest.mark.parametrize(
    ("kind", "reply", "rules"),
    [
        ("a shell", "```bash\nls && rm -r build\n```", NO_REMOVING),
        ("a shell", "```sh\ncat .env\n```", NO_SECRETS),
        ("an executor", "```python\nimport subprocess\nsubprocess.run(['rm', 'a'])\n```", NO_REMOVING),
        ("a tag for each tool", "<execute_command><command>rm a</command></execute_command>", NO_REMOVING),
        ("react", "Action: terminal\nAction Input: rm a", NO_REMOVING),
        ("react", "Action: read_file\nAction Input: .env", NO_SECRETS),
        ("react", "Action: search\nAction Input: salaries", "{effect: deny, when: args.input.contains('salar')}"),
        *((kind, KINDS[kind].reply, "{effect: deny, writes: '**/a.py'}") for kind in ("edits", "diffs", "whole files")),
    ],
)
def test_rules_on_actions_and_input_apply(kind, reply, rules, effect_of):
    assert effect_of(kind, reply, rules) == "deny"
    assert effect_of(kind, reply, "{effect: deny, commands: git push}") == "allow"


def test_only_code_has_computed_arguments(load):
    """A native call cannot turn a denial into a question by looking like one."""
    policy = load(f"version: 1\ndefault: allow\nrules: [{SMALL_REFUNDS}]")

    assert policy.decide(PolicyInput(Call("", "refund", {"amount": 500, "note": "«computed: x»"}))).effect == "deny"


@pytest.mark.parametrize(("written", "is_off"), [("off", True), ("'off'", True), ("OFF", True), ("auto", False)])
def test_text_calls_is_auto_or_off(written, is_off, load):
    assert load(f"version: 1\ndefault: allow\ntext_calls: {written}").settings.text_calls.is_off is is_off


@pytest.mark.parametrize(
    ("written", "reply"),
    [
        ("{family: lines, call: '>>', tools: {pay: [id]}}", "So.\n>> pay(7)"),
        ("{family: lines, call: 'Faire:', input: 'Avec:'}", 'Faire: pay\nAvec: {"id": 7}'),
        ("{family: json, call: '%%', name_key: op, input: avec}", '%% {"op": "pay", "avec": {"id": 7}}'),
        ("{family: tags, call: <faire>, input: <avec>}", '<faire>pay</faire><avec>{"id": 7}</avec>'),
        ("{family: python, call: BEGIN, end: END, tools: {pay: id}}", "BEGIN\nprint(pay(7))\nEND"),
    ],
)
def test_a_policys_own_format_applies_where_its_signs_are(written, reply, load):
    own = written.replace("{", "{signs: [Acme, v2], answer: 'Fin: {answer}', ", 1)
    formats = load(f"version: 1\ndefault: allow\ntext_calls: {{formats: [{own}]}}").settings.text_calls.formats

    protocol = recognise(["The Acme loop."], ["v2"], [], False, formats)

    assert [(call.name, call.args) for call in protocol.read(reply).calls] == [("pay", {"id": 7})]
    assert protocol.notice("", "No.") == "Fin: No."
    assert recognise(["The Acme loop."], ["v1"], [], False, formats) is None


@pytest.mark.parametrize(
    ("written", "error"),
    [
        ("maybe", "auto"),
        ("[{family: json}]", 'under "formats"'),
        ("{formats: {family: yaml}}", "lines"),
        ("{formats: {family: lines}}", 'needs "call"'),
        ("{formats: {family: json}}", 'needs "signs"'),
        ("{formats: {family: tags, call: 'Tool:'}}", "is one tag"),
        ("{formats: {family: lines, call: 'Do:', answer: Done}}", "where the text goes"),
        ("{formats: {family: lines, call: 'Do:', inptu: 'With:'}}", 'Did you mean "input"'),
        ("{mode: off, formats: {family: lines, call: 'Do:'}}", "would not be used"),
    ],
)
def test_a_format_that_cannot_work_is_refused(written, error, load):
    with pytest.raises(FileError, match=f"policy.yaml:3.*{error}"):
        load(f"version: 1\ndefault: allow\ntext_calls: {written}")
