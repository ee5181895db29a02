"""`checkrein eval` with the coding agents, whose side requests and replies must not be taken for the answer."""

import json
import sys

import pytest

from tests.support.proxy import TOKEN

pytestmark = pytest.mark.agents


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini-cli", "opencode-anthropic"], indirect=True)
def test_a_coding_agent_is_judged_on_its_final_answer_and_does_not_drift_by_itself(client, model, serve):
    proxy, tasks, baseline = serve("default: allow\nrecord: none"), client.home / "t.yaml", client.home / "b.json"
    task = {"id": "sum", "prompt": "Add 40 and 2.", "accept": 'answer == "42" && size(run.succeeded) > 0'}
    tasks.write_text(json.dumps({"tasks": [task]}))
    admin = {"CHECKREIN_ADMIN_PORT": proxy.admin_url.rpartition(":")[2], "CHECKREIN_ADMIN_TOKEN": TOKEN}

    def evaluate(flag, answer):
        model.replies(client.shell("expr 40 + 2"), answer)
        command = [sys.executable, "-m", "checkrein", "eval", tasks, flag, baseline, "--", *client.command("{prompt}")]
        return client.spawn(command, admin)

    right, wrong = evaluate("--save", "42"), evaluate("--against", "41")

    assert (right.code, wrong.code) == (0, 1)
    assert "the answer was: 41" in wrong.shown
    assert "drift" not in wrong.shown
