"""The manual matches the product: its policies load, its commands run, and its links lead somewhere."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from checkrein.core.events import EventType
from checkrein.policy.loader import load_policy
from checkrein.policy.schema import PolicyFile
from checkrein.runs.states import TRANSITIONS, State
from checkrein.server.settings import Settings, read_settings
from checkrein.telemetry.metrics import Metrics
from checkrein.upstream.targets import parse_targets
from tests.support.bodies import Conversation
from tests.support.provider import call
from tests.support.proxy import ASK_ABOUT_REFUNDS, TOKEN, clean_environment, eventually, free_port

ROOT = Path(__file__).parent.parent
README, TUTORIAL = ROOT / "README.md", ROOT / "docs/tutorial.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)


def commands_in(language, block):
    """An `sh` block has only commands. A `console` block has them after a prompt, each followed by its output."""
    if language == "console":
        return re.findall(r"^\$ (.*)", block, re.MULTILINE)
    return [line.partition("  #")[0].strip() for line in block.replace("\\\n", " ").splitlines()]


# tests/teams/test_guide.py runs that guide, whose commands build on each other.
COMMANDS = [
    command
    for page in PAGES
    if page != ROOT / "docs/guides/team.md"
    for language, block in re.findall(r"```(sh|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    for command in commands_in(language, block)
]
# The output of these has no ids or times in it, so it can be compared.
TRANSCRIPTS = re.findall(r"^\$ (checkrein (?:demo|policy).*?)\n(.*?)^(?=\$ |```)", MANUAL, re.MULTILINE | re.DOTALL)
# These change the machine or need an engine. tests/test_deploy.py runs what they would start.
NOT_RUN = ("docker ", "kubectl ", "useradd ", "install ", "systemctl ", "python3 -m venv /opt")
SERVERS = [each for each in COMMANDS if re.search(r"checkrein (policy )?serve|^opa run", each)]
OTHERS = [each for each in dict.fromkeys(COMMANDS) if each not in SERVERS and not each.startswith(NOT_RUN)]
AN_AGENT = re.search(r"```python\n(.*?)```", TUTORIAL.read_text("utf-8"), re.DOTALL)[1]
CLAUDE_SETTINGS = re.search(r'```json\n({"permissions".*?)```', MANUAL, re.DOTALL)[1]


@pytest.mark.parametrize("policy", re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL), ids=lambda _: "policy")
def test_a_policy_in_the_manual_loads(policy, tmp_path):
    (tmp_path / "policy.yaml").write_text(policy, "utf-8")

    assert load_policy(str(tmp_path / "policy.yaml")).revision


def test_links_in_the_manual_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            headings = re.findall(r"^#+ (.*)", (page.parent / (path or page.name)).read_text("latin-1"), re.MULTILINE)
            assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)], (page.name, anchor)


def test_the_readme_links_to_every_page():
    readme = README.read_text("utf-8")

    assert [page for page in PAGES[1:] if f"]({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_every_event_and_metric_is_in_the_manual():
    metrics = re.findall(r"# TYPE (checkrein_\w+)", Metrics().render().decode())

    assert [
        name for name in (*EventType, *metrics) if f"`{name}`" not in MANUAL and not name.endswith("_created")
    ] == []


def test_every_key_of_a_policy_is_in_the_manual():
    schema = PolicyFile.model_json_schema()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section.get("properties", ())}
    code = " ".join(re.findall(r"```.*?```|`.*?`", MANUAL, re.DOTALL))

    assert keys - set(re.findall(r"\w+", code)) == set()


def test_the_guide_lists_every_rule_of_the_coding_pack(tmp_path):
    (tmp_path / "policy.yaml").write_text("{version: 1, include: pack:coding-agent, approvals: {in_chat: true}}")
    guide = (ROOT / "docs/guides/coding-agent.md").read_text("utf-8")

    assert [rule.id for rule in load_policy(str(tmp_path / "policy.yaml")).rules if f"`{rule.id}`" not in guide] == []


def test_the_architecture_names_every_package():
    source, page = ROOT / "proxy/checkrein", (ROOT / "docs/architecture.md").read_text("utf-8")
    packages = [each.parent.relative_to(source).as_posix() for each in source.glob("*/**/__init__.py")]

    assert [package for package in packages if f"`{package}`" not in page] == []


def test_the_state_diagram_is_drawn_from_the_table():
    arrows = [f"    {old} --> {new}" for old in State for new in State if new in TRANSITIONS[old]]
    diagram = "\n".join(["stateDiagram-v2", "    [*] --> running", *arrows, "```"])

    assert diagram in MANUAL, f"docs/reference/runs.md should have:\n{diagram}"


@pytest.mark.parametrize("config", re.findall(r"```yml\n(.*?)```", MANUAL, re.DOTALL), ids=lambda _: "config")
def test_a_config_file_in_the_manual_loads(config, tmp_path):
    (tmp_path / "config.yaml").write_text(config, "utf-8")
    settings = read_settings(tmp_path / "config.yaml", {})

    assert set(settings.routes.values()) <= parse_targets(settings.upstream).keys()


def test_every_flag_of_serve_is_in_the_manual():
    assert [name for name in Settings.model_fields if f"`--{name.replace('_', '-')}" not in MANUAL] == [
        "teams",
        "routes",
    ]


@pytest.fixture
def reader(tmp_path):
    """Types into a shell, with the manual's ports moved to free ones."""
    ports, started = {"8181": str(free_port()), "4101": "0"}, []
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    (tmp_path / "my_agent.py").write_text(AN_AGENT)
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.json").write_text(CLAUDE_SETTINGS)
    stand_in = tmp_path / "bin/claude"  # The real one is run in tests/agents, where it has no network.
    stand_in.parent.mkdir()
    stand_in.write_text("#!/bin/sh\nexec python my_agent.py Hello.\n")
    stand_in.chmod(0o755)

    def start(command, **variables):
        environment = clean_environment(tmp_path, CHECKREIN_PORT="0", CHECKREIN_ADMIN_PORT=ports["4101"], **variables)
        environment["PATH"] = os.pathsep.join(
            [str(stand_in.parent), str(Path(sys.executable).parent), environment["PATH"]]
        )
        command = command.replace("policy serve", "policy serve --port 8181")
        command = re.sub("8181|4101", lambda port: ports[port[0]], command)
        with (tmp_path / "output").open("w") as output:
            shell = ["bash", "-c", command]
            started.append(
                subprocess.Popen(shell, cwd=tmp_path, env=environment, stdout=output, stderr=output, process_group=0)
            )
        return started[-1]

    start.ports, start.output = ports, (tmp_path / "output").read_text
    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def skip_without_its_program(command):
    if (program := command.split()[0]) in ("opa", "curl", "make") and not shutil.which(program):
        pytest.skip(f"{program} is not installed")


@pytest.mark.parametrize("command", SERVERS)
def test_a_server_in_the_manual_starts(command, reader):
    skip_without_its_program(command)
    if "checkrein.yaml" in command:
        assert reader("checkrein init").wait(60) == 0

    server = reader(command, ANTHROPIC_API_KEY="dummy")

    eventually(lambda: re.search("is serving|Initializing server", reader.output()) or server.poll() is not None, 60)
    assert server.poll() is None, reader.output()


@pytest.mark.parametrize(("command", "shown"), TRANSCRIPTS, ids=[command for command, _ in TRANSCRIPTS])
def test_a_command_prints_what_the_manual_shows(command, shown, reader):
    if "checkrein.yaml" in command:
        assert reader("checkrein init").wait(60) == 0

    assert reader(command).wait(60) == 0

    pattern = ".*".join(map(re.escape, re.split(r"^\.\.\.\n", shown, flags=re.MULTILINE)))
    assert re.fullmatch(pattern, reader.output(), re.DOTALL), reader.output()


@pytest.mark.parametrize("command", [each for each in OTHERS if re.search(r"\bmake ", each)])
def test_a_make_target_in_the_manual_exists(command):
    skip_without_its_program("make")
    target = re.search(r"make (\S+)", command)[1]

    assert subprocess.run(["make", "--dry-run", target], cwd=ROOT, capture_output=True).returncode == 0


def test_the_other_commands_in_the_manual_succeed_in_order(reader, serve, provider, tmp_path):
    skip_without_its_program("curl")
    proxy = serve(ASK_ABOUT_REFUNDS + "approvals: {wait: 0s}")
    refunds = [call("refund", amount=amount) for amount, each in enumerate(OTHERS) if re.search(r"\bID\b", each)]
    provider.replies("Done.", "Done.", *refunds)
    for session in ("before", "after", *range(len(refunds))):
        Conversation(proxy, prefix=f"/session/{session}").send()
    reader.ports["4101"] = proxy.admin_url.rpartition(":")[2]
    reader("checkrein policy serve")
    eventually(lambda: "is serving" in reader.output(), 60)
    variables = {"CHECKREIN_ADMIN_TOKEN": TOKEN, "CHECKREIN_UPSTREAM": provider.url, "OPENAI_API_KEY": "dummy"}
    # `policy suggest` drafts from runs in report mode.
    (tmp_path / "report.yaml").write_text("{version: 1, default: allow, mode: report}")
    provider.replies(call("refund", id=7, amount=5), "Done.")
    assert reader("checkrein exec --policy report.yaml -- claude", **variables).wait(60) == 0, reader.output()

    for command in (each for each in OTHERS if not re.search(r"\bmake |^source ", each)):
        command = re.sub(r"\bID\b", lambda _: proxy.approvals()[0]["id"], command).replace("curl ", "curl --fail ")
        command = re.sub(r"\bRUN\b", lambda _: proxy.runs()[0]["id"], command)
        process = reader(command, **variables)
        assert process.wait(60) == 0, (command, reader.output())
