"""The policies that init writes."""

import json

import pytest

from checkrein.core.calls import Call
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.loader import load_policy, packs_folder
from tests.support.proxy import run_command


def test_the_first_policy_is_no_weaker_than_having_none(tmp_path):
    run_command(tmp_path, "init")
    written, starter = load_policy(str(tmp_path / "checkrein.yaml")), load_policy("pack:starter")

    for command in ("rm -rf ~/", "sudo rm -rf /*", "mkfs.ext4 /dev/sda", "reboot"):
        assert written.decide(PolicyInput(Call("", "Bash", {"command": command}))).denies
    ours, theirs = written.settings.limits, starter.settings.limits
    assert (ours.session, ours.provider_errors) == (theirs.session, theirs.provider_errors)
    assert ours.run.turns <= theirs.run.turns
    assert ours.run.tokens <= theirs.run.tokens


@pytest.mark.parametrize("pack", sorted(f"pack:{path.stem}" for path in packs_folder().glob("*.yaml")))
def test_a_named_pack_is_included_with_all_its_settings(tmp_path, pack):
    def meaning(policy):
        rules = [(each.id, each.effect, each.on_doubt, each.enforced) for each in policy.rules]
        settings = policy.settings.model_dump(exclude={"include", "rules", "tests"})
        return policy.default, rules, json.dumps(settings, default=lambda each: getattr(each, "source", repr(each)))

    assert run_command(tmp_path, "init", pack).returncode == 0

    assert not (tmp_path / pack).exists()
    assert meaning(load_policy(str(tmp_path / "checkrein.yaml"))) == meaning(load_policy(pack))


def test_a_pack_may_come_with_a_file_and_a_misspelt_one_writes_nothing(tmp_path):
    misspelt = run_command(tmp_path, "init", "pack:codng-agent", "a.yaml")
    assert (misspelt.returncode, (tmp_path / "a.yaml").exists()) == (1, False)
    assert 'Did you mean "coding-agent"?' in misspelt.stderr

    run_command(tmp_path, "init", "pack:read-only", "a.yaml")
    assert load_policy(str(tmp_path / "a.yaml")).default == "deny"
