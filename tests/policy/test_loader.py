import jsonschema
import pytest
import yaml

from checkrein.core.calls import Call
from checkrein.core.yamlfile import Document, FileError
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.loader import load_policy, packs_folder
from checkrein.policy.packs import all_packs
from checkrein.policy.schema import PolicyFile, json_schema

CLEAN = """version: 1
default: allow
rules:
  - id: no-rm
    effect: deny
    tools: [rm]
    reason: Café closed.
limits:
  run: {tokens: 5000000}
  idle: 90m
"""
HEAD = "version: 1\ndefault: allow\n"
RULE = HEAD + "rules:\n  - id: r\n    effect: deny\n"


def meaning(policy):
    verdicts = [policy.decide(PolicyInput(Call("", name, {}))) for name in ("rm", "r", "ls")]
    return [(each.effect, each.rules, each.reason) for each in verdicts], policy.settings.limits.model_dump()


AS_PEOPLE_SAVE_IT = {
    "a BOM": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "capitals": CLEAN.replace("deny", "Deny").replace("default: allow", "Default: ALLOW"),
    "one name for a list": CLEAN.replace("[rm]", "rm"),
    "a quoted version": CLEAN.replace("version: 1", 'version: "1"'),
    "underscores": CLEAN.replace("5000000", "5_000_000"),
    "commas": CLEAN.replace("{tokens: 5000000}", "\n    tokens: 5,000,000"),
    "a duration in words": CLEAN.replace("90m", "1 hour 30 minutes"),
    "an empty section": CLEAN + "outputs:\n  # max_chars: 100\n",
    "document markers": f"---\n{CLEAN}...\n",
}


@pytest.mark.parametrize("saved", AS_PEOPLE_SAVE_IT.values(), ids=AS_PEOPLE_SAVE_IT)
def test_a_file_means_what_the_clean_one_does_with(saved, load):
    assert meaning(load(saved)) == meaning(load(CLEAN))


MISTAKES = [
    (RULE.replace("effect", "efect") + "    tools: rm", 5, 'rule "r": unknown key "efect". Did you mean "effect"?'),
    (RULE.replace("deny", "deni") + "    tools: rm", 5, 'Did you mean "deny"?'),
    (HEAD + "limits:\n  run: {turn: 3}", 4, 'Did you mean "turns"?'),
    (HEAD + "outputs:\n  tools:\n    Read: {maxchars: 300}", 5, 'Did you mean "max_chars"?'),
    (HEAD + "zzz: 1", 3, "Expected one of: version, include"),
    (HEAD + "rules: [{effect: deny, tools: rm, reason: No (not now, nor later)}]", 3, "put the whole value in quotes"),
    (HEAD + "default: deny", 3, 'the key "default" is repeated; it is first on line 2'),
    (HEAD + "Default: deny", 1, 'the key "default" is repeated'),
    (RULE + "    tools: a\n    tools: b", 7, "repeated"),
    (RULE + "    tools: a\n  - {id: r, effect: allow, tools: b}", 7, "same id"),
    (RULE + "    when: arg.amount > 1", 6, 'Did you mean "args"?'),
    (RULE + "    when: run.trns > 1", 6, 'Did you mean "run.turns"?'),
    (RULE + "    when: tool.startswith('a')", 6, 'Did you mean "startsWith"?'),
    (RULE + "    when: args.a > 1 and args.b", 6, "not valid CEL"),
    (RULE + "    when: tool", 6, "true or false"),
    (RULE + "    when:", 6, "one CEL expression"),
    (RULE + "    when: ! has(args.a)", 6, "must be in quotes"),
    (RULE + "    tools: *", 6, "in quotes"),
    (RULE + "    tools: rm, mv", 6, "not one name"),
    (RULE + "    tools: [\u201crm\u201d]", 6, "not one name"),
    (RULE + "    tools: [rm\u200b]", 6, "not one name"),
    (HEAD.replace(": ", ":\u00a0", 1), 2, "non-breaking spaces"),
    (RULE + "    tools: []", 4, "does not say what it covers"),
    (RULE, 4, "does not say what it covers"),
    (RULE + "    tools: [rm\n\n\nmode: report", 6, "flow sequence"),
    (HEAD + "limits:\n\tidle: 1m", 4, "not tabs"),
    (HEAD + "limits: {idle: 30}", 3, "Give it a unit"),
    (HEAD + "limits: {run: {turns: -1}}", 3, '"turns" should be greater than or equal to 0'),
    (HEAD + "limits: {run: {turns: true}}", 3, "not a number"),
    (HEAD + "include: [pack:startr]", 3, 'Did you mean "starter"?'),
    (HEAD + "include: [absent.yaml]", 3, "No such file"),
    (HEAD + "include: [policy.yaml]", 3, "includes itself"),
    (HEAD + "---\nmode: report", 3, "one document"),
    ((HEAD + "# café").encode("cp1252"), 3, "Save the file as UTF-8"),
    (f"```yaml\n{HEAD}```", 1, "Remove the lines of backticks"),
    ("version: 2\ndefault: allow", 1, "reads version 1"),
    ("version: 1", 1, '"default" is missing'),
    ("", 1, '"version" is missing'),
    ("- a list", 1, '"key: value" lines'),
    ("a: &a [*a]", 1, "too large or too deep"),
    ("a: " + "[" * 5000, 1, "too deeply"),
    ("#" * 1_000_001, 1, "larger than"),
]


@pytest.mark.parametrize(("policy", "line", "words"), MISTAKES, ids=[words for *_, words in MISTAKES])
def test_a_mistake_is_reported_once_with_its_line_and_cause(policy, line, words, load):
    with pytest.raises(FileError) as raised:
        load(policy)

    (problem,) = str(raised.value).splitlines()
    assert problem.startswith(f"policy.yaml:{line}: ")
    assert words in problem


def test_a_mistake_in_an_include_names_that_file(load):
    with pytest.raises(FileError, match=r"^team\.yaml:2: "):
        load(HEAD + "include: ./team.yaml", team="\nrule: []")


def test_words_that_yaml_once_took_for_booleans_are_tool_names(load):
    assert load(RULE + "    tools: [on, no]").decide(PolicyInput(Call("", "no", {}))).denies


def test_rules_add_up_and_the_top_files_settings_win(load):
    policy = load(
        "version: 1\ninclude: [strict.yaml, lax.yaml]\nlimits: {run: {turns: 3}}\noutputs: {tools: {b: 200}}",
        strict="default: deny\ninclude: lax.yaml\nlimits: {run: {turns: 9, tokens: 7}}\noutputs: {tools: {a: 100}}",
        lax="default: allow\nrules: [{effect: allow, tools: ls}]",
    )

    assert (policy.default, [rule.id for rule in policy.rules]) == ("deny", ["lax-1"])
    assert (policy.settings.limits.run.turns, policy.settings.limits.run.tokens) == (3, 7)
    assert [policy.settings.outputs.cap_for(tool) for tool in "abc"] == [100, 200, 30_000]


def test_what_is_not_written_has_its_default(load):
    policy = load(HEAD)

    assert (
        policy.settings.limits.idle,
        policy.settings.repeats.warn,
        policy.settings.repeats.stop,
        policy.settings.outputs.max_chars,
    ) == (
        1800,
        3,
        5,
        30_000,
    )
    assert (
        policy.settings.limits.run.turns,
        policy.settings.limits.run.tokens,
        policy.settings.on_deny,
        policy.settings.record,
    ) == (
        None,
        None,
        "stop",
        "calls",
    )


@pytest.mark.parametrize("path", sorted(packs_folder().glob("*.yaml")), ids=lambda path: path.stem)
def test_a_pack_loads_and_fits_the_schema(path):
    assert load_policy(f"pack:{path.stem}").enforced
    jsonschema.validate(yaml.safe_load(path.read_text("utf-8")), json_schema())


@pytest.mark.parametrize("path", all_packs().values(), ids=list(all_packs()))
def test_a_pack_reads_as_a_users_copy_of_it_would(path):
    assert Document.parse("", path.read_bytes(), is_own=True) == Document.parse("", path.read_bytes())


def test_the_schema_catches_a_misspelt_key():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"version": 1, "rules": [{"effect": "deny", "tool": "rm"}]}, json_schema())


def test_the_json_schema_describes_keys_for_editors():
    schema = PolicyFile.model_json_schema()

    assert "description" in schema["$defs"]["Rule"]["properties"]["commands"]
    assert "description" in schema["properties"]["on_doubt"]
    assert schema["$defs"]["Except"]["properties"]["commands"] == schema["$defs"]["Rule"]["properties"]["commands"]
    assert schema["$defs"]["Override"]["properties"]["except"]["description"].startswith("What the rule no longer")
