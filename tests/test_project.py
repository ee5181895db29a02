"""The samples and the wheel match the product."""

import subprocess
import sys
import zipfile
from pathlib import Path

import yaml

from checkrein.server.settings import Settings, read_settings
from checkrein.upstream.targets import parse_targets
from tests.support.proxy import run_command

ROOT = Path(__file__).parent.parent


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
