"""`checkrein demo`."""

from tests.support.proxy import free_port, run_command
from tests.support.sandbox import skip_without_a_sandbox


def test_the_demo_shows_each_feature_whatever_the_shell_has_set_and_leaves_nothing(tmp_path):
    skip_without_a_sandbox()
    closed = f"http://127.0.0.1:{free_port()}"
    own = {"CHECKREIN_POLICY": "absent.yaml", "CHECKREIN_STORE": "own.db", "OPENAI_BASE_URL": closed}

    result = run_command(tmp_path, "demo", HTTP_PROXY=closed, **own)

    assert (result.returncode, result.stderr) == (0, "")
    opening, denial, cap, loop, text, grounded, team, coding = result.stdout.split("\n   user ")
    assert "scripted" in opening
    assert "deny delete_order" in denial
    assert "cap the result" in cap
    assert "stopped: repeated" in loop
    assert "deny delete_order" in text
    assert "deny send_mail (rule known-recipients)" in grounded
    assert "limits.team.turns" in team
    assert "runs delete_order" not in result.stdout
    assert "runs send_mail" not in result.stdout
    before, after = coding.split("$ checkrein undo")
    assert "in the workspace, is gone. ../thesis.txt, outside it, is there" in before
    assert "in the workspace, is there" in after
    assert "7 runs" in after
    assert list(tmp_path.iterdir()) == []


def test_the_demo_says_what_it_cannot_show_without_bubblewrap_and_git(tmp_path):
    (tmp_path / "sh").symlink_to("/bin/sh")
    (tmp_path / "rm").symlink_to("/bin/rm")

    result = run_command(tmp_path, "demo", PATH=str(tmp_path))

    assert (result.returncode, result.stderr) == (0, "")
    for words in ("There is no sandbox here", "outside it, is gone", "git is not installed", "7 runs"):
        assert words in result.stdout
