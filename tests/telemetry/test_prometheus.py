"""The dashboard and the alerts, against a real Prometheus."""

import json
import math
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.bodies import CHAT, Conversation
from tests.support.provider import Raw, call
from tests.support.proxy import ASK_ABOUT_REFUNDS, eventually, free_port

TELEMETRY = Path(__file__).parents[2] / "telemetry"
pytestmark = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="Prometheus is not installed"
)


def test_promtool_passes_the_configuration_and_the_alerts():
    for arguments in (["check", "config", "prometheus.yaml"], ["test", "rules", "alerts.test.yaml"]):
        result = subprocess.run(["promtool", *arguments], cwd=TELEMETRY, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


def test_every_query_of_the_dashboard_returns_data(serve, provider, meanwhile, tmp_path):
    proxy = serve(ASK_ABOUT_REFUNDS + "  - {effect: deny, tools: delete_*}\noutputs: {max_chars: 50}")
    config = yaml.safe_load((TELEMETRY / "prometheus.yaml").read_text()) | {
        "rule_files": [str(TELEMETRY / "alerts.yaml")]
    }
    config["scrape_configs"][0] |= {"scrape_interval": "500ms", "static_configs": [{"targets": [proxy.admin_url[7:]]}]}
    (tmp_path / "prometheus.yaml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    panels = json.loads((TELEMETRY / "dashboard.json").read_text())["panels"]
    queries = {
        each["expr"].replace("$__rate_interval", "1m").replace("$__range", "5m")
        for panel in panels
        for each in panel["targets"]
    }
    prompts = iter(range(10**6))

    def one_of_everything():
        provider.replies(call("refund"), call("delete_order"), Raw(b"{}", status=500))
        conversation = Conversation(proxy)
        conversation.messages.insert(0, {"role": "system", "content": f"Version {next(prompts)}."})
        done = meanwhile(conversation.work, lambda: "long " * 100)
        proxy.decide("approve")
        done.result(30)
        proxy.post(CHAT, {"model": "gpt-4o", "messages": []})

    def has_data(query):
        try:
            result = proxy.http.get(f"http://{address}/api/v1/query", params={"query": query})
        except httpx.TransportError:
            return False
        return result.is_success and any(
            math.isfinite(float(each["value"][1])) for each in result.json()["data"]["result"]
        )

    def all_answered():
        one_of_everything()
        queries.difference_update([each for each in queries if has_data(each)])
        return not queries

    command = [
        "prometheus",
        "--config.file=prometheus.yaml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as prometheus:
        try:
            assert len(queries) > 20
            eventually(all_answered, within=60)
        finally:
            prometheus.kill()
            print("Queries with no data:", queries)
