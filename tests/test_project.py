"""The manual and the wheel match the product."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from checkrein.core.events import EventType
from checkrein.policy.loader import load_policy
from checkrein.runs.states import TRANSITIONS, State
from checkrein.server.settings import Settings, read_settings
from checkrein.telemetry.metrics import Metrics
from checkrein.upstream.targets import parse_targets
from tests.support.proxy import run_command

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)


@pytest.mark.parametrize("policy", re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL), ids=lambda _: "policy")
def test_a_policy_in_the_manual_loads(policy, tmp_path):
    (tmp_path / "policy.yaml").write_text(policy, "utf-8")

    assert load_policy(str(tmp_path / "policy.yaml")).revision


def test_links_in_the_manual_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            headings = re.findall(r"^#+ (.*)", (page.parent / (path or page.name)).read_text("latin-1"), re.MULTILINE)
            assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)], (page.name, anchor)


def test_every_event_and_metric_is_in_the_manual():
    metrics = re.findall(r"# TYPE (checkrein_\w+)", Metrics().render().decode())

    assert [
        name for name in (*EventType, *metrics) if f"`{name}`" not in MANUAL and not name.endswith("_created")
    ] == []


def test_the_example_configurations_fit_the_product():
    assert "ollama" in parse_targets(read_settings(ROOT / "deploy/config.yaml", {}).upstream)
    (job,) = yaml.safe_load((ROOT / "telemetry/prometheus.yaml").read_text())["scrape_configs"]
    assert job["static_configs"][0]["targets"] == [f"{Settings().host}:{Settings().admin_port}"]


def test_the_wheel_runs_from_any_folder(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")

    for command in (["policy", "check", "pack:starter"], ["init"], ["demo"]):
        result = run_command(tmp_path, *command, PYTHONPATH=str(tmp_path / "site"))
        assert (result.returncode, result.stderr) == (0, "")


def test_the_state_diagram_is_drawn_from_the_table():
    arrows = [f"    {old} --> {new}" for old in State for new in State if new in TRANSITIONS[old]]
    diagram = "\n".join(["stateDiagram-v2", "    [*] --> running", *arrows, "```"])

    assert diagram in MANUAL, f"docs/runs.md should have:\n{diagram}"
