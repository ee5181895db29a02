"""The dashboard and the alerts, against a real Prometheus."""

import json
import math
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.bodies import CHAT, Conversation, opening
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


@contextmanager
def prometheus_scraping(proxy, tmp_path):
    """Gives a function from a query to its values."""
    config = yaml.safe_load((TELEMETRY / "prometheus.yaml").read_text()) | {
        "rule_files": [str(TELEMETRY / "alerts.yaml")]
    }
    config["scrape_configs"][0] |= {"scrape_interval": "500ms", "static_configs": [{"targets": [proxy.admin_url[7:]]}]}
    (tmp_path / "prometheus.yaml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"

    def values(query):
        try:
            result = proxy.http.get(f"http://{address}/api/v1/query", params={"query": query})
        except httpx.TransportError:
            return []
        return [float(each["value"][1]) for each in result.json()["data"]["result"]] if result.is_success else []

    command = [
        "prometheus",
        "--config.file=prometheus.yaml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as prometheus:
        try:
            yield values
        finally:
            prometheus.kill()


def test_increase_sees_the_first_event_of_a_new_series(serve, provider, tmp_path):
    proxy = serve("default: allow\nrules: [{id: no-deletes, effect: deny, tools: delete_*}]")
    provider.replies(call("delete_order"))
    firsts = {
        'checkrein_verdicts_total{rule="no-deletes"}': 1,
        'checkrein_tokens_total{model="gpt-4o",direction="input"}': 100,
        'checkrein_runs_total{stop_reason="denied"}': 1,
        'checkrein_turn_duration_seconds_bucket{le="+Inf"}': 1,
    }
    with prometheus_scraping(proxy, tmp_path) as values:
        eventually(lambda: values("up") == [1], within=60)

        Conversation(proxy).send()

        eventually(lambda: all(values(series) == [count] for series, count in firsts.items()))
        for series, count in firsts.items():
            eventually(lambda series=series: values(f"increase({series}[5m])"))  # It takes two samples.
            assert sum(values(f"increase({series}[5m])")) >= count, series


def test_every_query_of_the_dashboard_returns_data(serve, provider, meanwhile, tmp_path):
    policy = ASK_ABOUT_REFUNDS + "  - {effect: deny, tools: delete_*}\noutputs: {max_chars: 50}"
    proxy = serve(policy, teams={"support": {"turns": 10_000}})
    proxy.http.headers["x-api-key"] = proxy.new_key("bot", team="support", turns=10_000)
    panels = json.loads((TELEMETRY / "dashboard.json").read_text())["panels"]
    queries = {
        each["expr"].replace("$__rate_interval", "1m").replace("$__range", "5m").replace("$team", "support")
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
        for model in ("claude-opus-99", "home-made"):
            proxy.post(*opening("messages", model=model))

    def all_answered():
        one_of_everything()
        queries.difference_update([each for each in queries if any(map(math.isfinite, values(each)))])
        return not queries

    with prometheus_scraping(proxy, tmp_path) as values:
        try:
            assert len(queries) > 20
            eventually(all_answered, within=60)
        finally:
            print("Queries with no data:", queries)
