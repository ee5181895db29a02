"""The command line, as real processes in an empty folder."""

import json
import socket
import stat

import jsonschema
import pytest
import yaml

from checkrein.server.settings import read_settings
from tests.support.bodies import Conversation
from tests.support.provider import Raw, call
from tests.support.proxy import NO_DELETES, TOKEN, eventually, run_command


def test_init_writes_a_policy_that_passes_check_and_its_schema_and_overwrites_nothing(tmp_path):
    assert run_command(tmp_path, "init").returncode == 0
    policy = tmp_path / "checkrein.yaml"
    jsonschema.validate(
        yaml.safe_load(policy.read_text()), json.loads((tmp_path / "checkrein.schema.json").read_text())
    )
    assert (
        run_command(tmp_path, "policy", "check", policy.name).stdout == "checkrein.yaml: ok, 6 rules, default allow\n"
    )
    policy.write_text("version: 1\ndefault: alow")

    again, check = run_command(tmp_path, "init"), run_command(tmp_path, "policy", "check", policy.name)

    assert (again.returncode, check.returncode) == (1, 1)
    assert check.stderr == 'checkrein.yaml:2: "default" cannot be "alow". Did you mean "allow"?\n'


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@pytest.mark.parametrize(
    ("arguments", "environment", "cause"),
    [
        (["--port", "BUSY"], {}, "Address already in use. Choose another with --port"),
        ([], {"CHECKREIN_ADMIN_PORT": "BUSY"}, "--admin-port"),
        (["--store", "file/store.db"], {}, "Cannot use the store"),
        (["--store", "file"], {}, "not a database"),
        (["--policy", "absent.yaml"], {}, "absent.yaml: cannot read the file"),
        (["--config", "team.yaml"], {}, "looks like a policy. Give it with --policy"),
        (["team.yaml"], {}, "write: --policy team.yaml"),
        (["--config", "file"], {}, 'file:1: unknown key "prot". Did you mean "port"?'),
        ([], {"CHECKREIN_UPSTREAM": "http://127.0.0.1:1 mine=nonsense"}, '"nonsense", must be a URL'),
        ([], {"OTEL_TRACES_EXPORTER": "zipkin"}, "OTEL_TRACES_EXPORTER"),
    ],
)
def test_a_fault_at_start_is_one_clear_line(arguments, environment, cause, tmp_path, busy_port):
    (tmp_path / "file").write_text("prot: 1" + " " * 200)
    (tmp_path / "team.yaml").write_text("version: 1\ndefault: allow")
    environment = {"CHECKREIN_PORT": "0", "CHECKREIN_ADMIN_PORT": "0"} | environment

    result = run_command(
        tmp_path,
        "serve",
        *(each.replace("BUSY", str(busy_port)) for each in arguments),
        **{name: value.replace("BUSY", str(busy_port)) for name, value in environment.items()},
    )

    (line,) = result.stderr.splitlines()
    assert (result.returncode, cause in line) == (1, True), line


def test_a_flag_wins_over_the_config_file_whose_paths_are_relative_to_it(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("policy: team.yaml\nport: 1\nadmin-port: 2\nupstream:\n  groq: https://host.example")

    settings = read_settings(config, {"port": 0, "host": None, "upstream": ()})

    assert (settings.port, settings.admin_port, settings.host) == (0, 2, "127.0.0.1")
    assert (settings.policy, settings.upstream) == (str(tmp_path / "team.yaml"), ["groq=https://host.example"])


@pytest.mark.parametrize("spec", ["openai: file:key", "openai=file:key", "openai= file:key"])
def test_a_key_file_is_found_beside_the_config_file_and_counts_as_the_proxys_data(spec, tmp_path):
    (tmp_path / "config.yaml").write_text(f"provider_key:\n  - {spec}")

    assert str(tmp_path / "key") in read_settings(tmp_path / "config.yaml", {}).site.data


def test_runs_finds_the_token_that_serve_made_and_shows_text_as_text(serve, provider):
    provider.replies(call("delete_order", note="\x1b[2J\u202e"))
    proxy = serve(NO_DELETES, environment={"CHECKREIN_ADMIN_TOKEN": ""})
    run = Conversation(proxy).send().headers["x-checkrein-run"]

    def runs(*arguments, **environment):
        return run_command(proxy.folder, "runs", *arguments, CHECKREIN_ADMIN_PORT=proxy.admin_port, **environment)

    (token,) = proxy.folder.rglob("admin-token")
    assert stat.S_IMODE(token.stat().st_mode) == 0o600
    assert token.read_text() not in proxy.log
    row = runs("list").stdout.splitlines()[1].split()
    assert (row[0], row[4:7]) == (run, ["failed", "denied", "1"])
    shown = runs("show", run).stdout
    assert r'deny delete_order: note="\u001b[2J\u202e" (rule no-deletes) -> withheld: Ask a person.' in shown
    assert "call.decided" in runs("show", run, "--events").stdout
    assert shown.isascii()
    assert "\x1b" not in shown
    assert json.loads(runs("show", run, "--json").stdout)["events"][-1]["type"] == "run.stopped"
    assert "already ended" in runs("cancel", run).stderr
    assert "refused the admin token" in runs("list", CHECKREIN_ADMIN_TOKEN="wrong").stderr
    proxy.kill()
    assert "No proxy answers" in runs("list").stderr
    assert run in runs("list", CHECKREIN_STORE=proxy.store).stdout


def test_a_misspelt_upstream_and_a_wrong_path_can_be_told_from_the_log(serve, provider):
    provider.replies(Raw(b"{}", status=404, content_type="application/json"))
    proxy = serve(upstreams=[provider.url, f"opnai={provider.url}"], environment={})

    run = Conversation(proxy).send().headers["x-checkrein-run"]

    assert proxy.log.count("only for a base URL") == proxy.log.count("with /to/opnai") == 1
    eventually(lambda: f"{run} the provider answered HTTP 404. Check" in proxy.log)
    shown = run_command(
        proxy.folder, "runs", "show", run, CHECKREIN_ADMIN_PORT=proxy.admin_port, CHECKREIN_ADMIN_TOKEN=TOKEN
    )
    assert "HTTP 404" in shown.stdout
