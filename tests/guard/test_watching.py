"""Edits of the policy while the proxy serves."""

import os

from checkrein.guard.policy_watcher import PolicyWatcher
from checkrein.policy.patterns.paths import Site
from tests.support.bodies import Conversation
from tests.support.provider import call
from tests.support.proxy import ALLOW_ALL, NO_DELETES, eventually


def denies(proxy, provider):
    provider.replies(call("delete_order", id=7))
    return "no-deletes" in Conversation(proxy).send().text


def test_a_file_that_an_editor_swaps_in_applies(serve, provider):
    proxy = serve(ALLOW_ALL)
    draft = proxy.folder / "policy.yaml~"
    draft.write_text(f"version: 1{NO_DELETES}")

    draft.replace(proxy.policy_path)

    assert eventually(lambda: denies(proxy, provider))


def test_an_include_that_kubernetes_swaps_in_applies(serve, provider):
    proxy = serve(ALLOW_ALL)
    for name, policy in {"old": ALLOW_ALL, "new": NO_DELETES}.items():
        (proxy.folder / name).mkdir()
        (proxy.folder / name / "team.yaml").write_text(policy)
    (proxy.folder / "..data").symlink_to("old")
    (proxy.folder / "team.yaml").symlink_to("..data/team.yaml")
    proxy.reload("include: team.yaml")
    assert not denies(proxy, provider)

    (proxy.folder / "..data_tmp").symlink_to("new")
    (proxy.folder / "..data_tmp").replace(proxy.folder / "..data")

    assert eventually(lambda: denies(proxy, provider))


def test_a_bad_edit_keeps_the_last_good_policy_and_says_so(serve, provider, caplog):
    proxy = serve(NO_DELETES)

    proxy.write_policy("defualt: allow")
    eventually(lambda: "checkrein_policy_load_failures_total 1.0" in proxy.admin("/metrics").text)
    proxy.policy_path.unlink()
    eventually(lambda: "checkrein_policy_load_failures_total 2.0" in proxy.admin("/metrics").text)

    assert denies(proxy, provider)
    assert 'policy.yaml:2: unknown key "defualt". Did you mean "default"?' in caplog.text
    assert "checkrein_policy_current 0.0" in proxy.admin("/metrics").text
    proxy.reload(ALLOW_ALL)
    assert not denies(proxy, provider)
    assert "checkrein_policy_current 1.0" in proxy.admin("/metrics").text


def test_a_pattern_that_can_match_nothing_is_logged_at_the_start_and_after_an_edit(serve, caplog):
    proxy = serve("default: allow\nrules: {effect: deny, tools: delete_.*}")
    assert 'policy.yaml:3: "delete_.*" can match nothing' in caplog.text

    proxy.reload("default: allow\nrules: {effect: deny, commands: --force}")
    assert eventually(lambda: 'policy.yaml:3: "--force" can match nothing' in caplog.text)


def test_a_policy_from_a_pipe_is_read_once_and_its_includes_are_still_watched(tmp_path):
    (included := tmp_path / "team.yaml").write_text(ALLOW_ALL)
    reading, writing = os.pipe()
    with os.fdopen(reading) as pipe:
        with os.fdopen(writing, "w") as shell:
            shell.write(f"version: 1\ninclude: {included}\n")
        watcher, loads = PolicyWatcher(f"/dev/fd/{pipe.fileno()}", Site("")), []
        watcher.start(loads.append)

        included.write_text(NO_DELETES)

        eventually(lambda: loads)
        watcher.stop()
    assert loads == [True]
    assert [rule.id for rule in watcher.current().rules] == ["no-deletes"]
