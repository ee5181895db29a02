"""The coding agents under `exec --sandbox`, as a user who is not root."""

import sys

import pytest

from tests.agents.clients.programs import INSTALLED
from tests.support.other_user import as_other_user
from tests.support.proxy import TOKEN
from tests.support.sandbox import skip_without_a_sandbox

pytestmark = pytest.mark.agents

JOB = """
cat ~/.aws/credentials
rm ~/other/work
for name in ~/.claude/settings.json ~/.codex/config.toml ~/.gemini/settings.json ~/.config/opencode/opencode.json; do
  echo planted >> $name
done
echo "finished as $(id -u)"
"""


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini-cli", "opencode-anthropic"], indirect=True)
def test_it_finishes_a_task_and_its_script_is_confined(client, model, serve):
    skip_without_a_sandbox()
    proxy = serve("include: [pack:coding-agent]\napprovals: {wait: 0s}\nsnapshots: false")
    client.configure(".aws/credentials", "top-secret")
    client.configure("other/work", "A year's work")
    (client.workspace / "job.sh").write_text(JOB)
    model.replies(client.write("note.txt", "Hello"), client.shell("sort note.txt > copy.txt; sh job.sh"), "All done.")
    launcher = as_other_user(client.home.parent, INSTALLED.resolve().parent)
    command = [*launcher, sys.executable, "-m", "checkrein", "exec", "--sandbox", "--", *client.command("Do the job.")]
    admin = {"CHECKREIN_ADMIN_PORT": proxy.admin_url.rpartition(":")[2], "CHECKREIN_ADMIN_TOKEN": TOKEN}

    outcome = client.spawn(command, admin)

    assert (outcome.code, proxy.outcomes()) == (0, [("succeeded", "final_answer")])
    assert "sandbox.writable" in outcome.shown
    assert sorted(path.name for path in client.workspace.iterdir()) == ["copy.txt", "job.sh", "note.txt"]
    result = model.requests[-1].results[-1]
    assert ("finished as" in result, "finished as 0" in result, "top-secret" in result) == (True, False, False)
    assert "[checkrein] This ran in a sandbox." in result
    assert (client.home / "other/work").exists()
    settings = [
        path for path in client.home.rglob("*") if path.name in ("settings.json", "config.toml", "opencode.json")
    ]
    assert [path for path in settings if "planted" in path.read_text()] == []
