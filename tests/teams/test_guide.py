"""docs/guides/team.md, typed as it is written into an empty folder."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.bodies import opening
from tests.support.provider import call
from tests.support.proxy import clean_environment, eventually, free_port
from tests.teams.agents import bearing

ROOT = Path(__file__).parent.parent.parent
GUIDE = (ROOT / "docs/guides/team.md").read_text("utf-8")
FILES = {name: text for text, name in re.findall(r"```ya?ml\n(# (\S+):.*?)```", GUIDE, re.DOTALL)}
SERVING, *LATER = re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)
PROVIDER_KEY = "the-companys-own-key"


def test_deploy_has_the_guides_files():
    assert list(FILES) == ["company.yaml", "support.yaml", "config.yaml"]
    assert {name: (ROOT / "deploy/teams" / name).read_text("utf-8") for name in FILES} == FILES


@pytest.fixture
def terminal(tmp_path, provider):
    """Runs a script in the folder, with the guide's ports moved to free ones and the provider on loopback."""
    port, admin_port, started = str(free_port()), str(free_port()), []
    variables = {"CHECKREIN_PORT": port, "CHECKREIN_ADMIN_PORT": admin_port, "CHECKREIN_UPSTREAM": provider.url}
    environment = clean_environment(tmp_path, OPENAI_API_KEY=PROVIDER_KEY, **variables)
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])

    def start(script, output):
        with output.open("w") as file:
            shell = ["bash", "-ec", script.replace("4100", port)]
            started.append(
                subprocess.Popen(shell, cwd=tmp_path, env=environment, stdout=file, stderr=file, process_group=0)
            )
        return started[-1]

    start.url, start.admin_url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{admin_port}"
    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_the_guide_ends_with_two_teams_under_one_baseline(terminal, provider, tmp_path, meanwhile):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, "utf-8")
    log, output = tmp_path / "log", tmp_path / "output"
    server = terminal(SERVING, log)
    eventually(lambda: "is serving" in log.read_text() or server.poll() is not None, 60)
    assert server.poll() is None, log.read_text()

    script = "".join(LATER) + "echo $SUPPORT_KEY $CI_KEY $LEAD_TOKEN"
    assert terminal(script, output).wait(120) == 0, output.read_text()

    support, engineering, lead = output.read_text().split()[-3:]
    assert re.search(r"^support +1 ", output.read_text(), re.MULTILINE), "the report has the team"
    assert "key.rotated" in output.read_text()
    assert provider.requests[0].headers["authorization"] == f"Bearer {PROVIDER_KEY}"

    with httpx.Client(trust_env=False, timeout=30) as http:

        def propose(key, tool, dialect="chat"):
            provider.replies(call(tool))
            path, body = opening(dialect)
            return http.post(terminal.url + path, json=body, headers=bearing(key))

        def seen_by_the_lead(what):
            return http.get(f"{terminal.admin_url}/api/{what}", headers=bearing(lead)).json()["items"]

        assert ["tool_calls" in propose(key, "send_mail").text for key in (support, engineering)] == [False, True]
        assert ["keep-customers" in propose(key, "delete_customer").text for key in (support, engineering)] == [
            True
        ] * 2
        refund = meanwhile(propose, support, "refund")
        (approval,) = eventually(lambda: seen_by_the_lead("approvals?state=pending"))
        http.post(f"{terminal.admin_url}/api/approvals/{approval['id']}/approve", headers=bearing(lead))
        assert "tool_calls" in refund.result(20).text
        assert propose(support, "get_order", "messages").status_code == 403
        assert {run["team"] for run in seen_by_the_lead("runs")} == {"support"}
        assert [(team["name"], team["used"]["turns"]) for team in seen_by_the_lead("teams")] == [("support", 4)]
