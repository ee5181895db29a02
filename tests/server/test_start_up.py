"""What a start leaves out. The benchmark's `startup` part times it."""

import re
from concurrent.futures import ThreadPoolExecutor

from click.testing import CliRunner

from checkrein.cli import main
from tests.support.bodies import opening
from tests.support.provider import call
from tests.support.proxy import run_command

LIST_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}
ONLY_ON_DEMAND = {
    *("litellm", "sqlglot", "jsonschema", "psycopg", "botocore", "grpc", "opentelemetry", "requests", "aiohttp.web"),
    *("checkrein.admin.api.routes", "checkrein.policy.remedies", "checkrein.telemetry.story", "checkrein.sandbox.plan"),
    *("checkrein.sandbox.snapshots.history", "checkrein.server.agent_socket", "checkrein.cli.runs"),
}


def imported(log):
    return set(re.findall(r"^import time: .*\| +([\w.]+)$", log, re.MULTILINE))


def test_serving_imports_nothing_heavy_that_it_does_not_use(serve, provider):
    proxy = serve("include: pack:coding-agent", environment=LIST_IMPORTS)
    at_start = imported(proxy.log)
    provider.replies(call("Bash", command="grep -rn order src | head"))

    assert "grep -rn" in proxy.post(*opening("chat")).text
    for path in ("/healthz", "/readyz", "/metrics"):
        proxy.admin(path).raise_for_status()

    after_a_turn = imported(proxy.log)
    assert "aiohttp" in at_start
    assert after_a_turn & ONLY_ON_DEMAND == set()
    assert [name for name in after_a_turn - at_start if name.startswith("checkrein")] == []

    with ThreadPoolExecutor() as together:
        assert [len(runs) for runs in together.map(lambda _: proxy.runs(), range(4))] == [1] * 4
    assert "checkrein.admin.api.routes" in imported(proxy.log)


def test_help_lists_every_command_but_imports_no_part_of_the_server(tmp_path):
    finished = run_command(tmp_path, "--help", **LIST_IMPORTS)

    listed = re.findall(r"^  (\w+)  ", finished.stdout.partition("Commands:")[2], re.MULTILINE)
    assert (finished.returncode, listed) == (0, main.list_commands(None))
    assert imported(finished.stderr) & {"click", "pydantic", "yaml", "asyncio", "aiohttp", "starlette", "ssl"} == {
        "click"
    }


def test_a_misspelt_command_gets_a_suggestion():
    assert "'serve'" in CliRunner().invoke(main, ["serv"]).output
