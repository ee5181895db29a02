"""`checkrein doctor`. Every port and upstream that it is given is one of the test's own, on loopback."""

import json
import os
import socket
import sqlite3
import threading
from contextlib import closing
from datetime import date
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from checkrein.cli import main
from checkrein.cli.doctor import examination, network, prices, setup
from checkrein.cli.doctor.findings import ok
from checkrein.cli.exec.redirection import base_urls, redirected_environment
from checkrein.upstream.prices import Prices
from tests.support.provider import Raw
from tests.support.proxy import ALLOW_ALL, TOKEN, clean_environment, eventually, free_port, run_command
from tests.support.sandbox import Site, skip_without_a_sandbox

SECRET = "plain-words-of-no-known-shape"


class Report:
    def __init__(self, result):
        self.code, self.text, self.items = result.exit_code, result.output, json.loads(result.stdout)["items"]
        assert self.code == int(any(each["level"] == "problem" for each in self.items))

    def __call__(self, level, subject=None):
        return "\n".join(
            each["message"] for each in self.items if each["level"] == level and subject in (None, each["subject"])
        )


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    """Runs only the checks that are named, with the ports of `proxy` or else with free ones."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(examination, "TIME_LIMIT", 60)
    checks, ports = examination.CHECKS, {"CHECKREIN_PORT": str(free_port()), "CHECKREIN_ADMIN_PORT": str(free_port())}

    def run(subjects, *arguments, proxy=None, **variables):
        monkeypatch.setattr(examination, "CHECKS", {name: checks[name] for name in subjects.split() or checks})
        own = {"CHECKREIN_ADMIN_PORT": port_of(proxy.admin_url), "CHECKREIN_ADMIN_TOKEN": TOKEN} if proxy else ports
        environment = dict.fromkeys(os.environ) | clean_environment(tmp_path, **own | variables)
        command = ["doctor", "--json", *map(str, arguments)]
        return Report(CliRunner().invoke(main, command, env=environment, catch_exceptions=False))

    run.port = ports["CHECKREIN_PORT"]
    return run


@pytest.fixture
def silent(monkeypatch):
    """A port that takes connections and never answers."""
    monkeypatch.setattr(network, "TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def port_of(url):
    return url.rpartition(":")[2]


def write(name, text):
    with open(name, "w") as file:  # noqa: PTH123
        file.write(text)
    return name


def policy(text):
    return write("policy.yaml", f"version: 1\n{text}\n")


def program(folder, name, script):
    (path := folder / "bin" / name).parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path.parent)


def test_a_sound_set_up_passes_and_nothing_is_made_or_sent(tmp_path):
    with Site() as upstream:
        flags = ["--port", free_port(), "--admin-port", free_port(), "--provider-key", "openai=env:HELD"]
        url = f"http://127.0.0.1:{upstream.port}/v1?key={SECRET}"

        result = run_command(tmp_path, "doctor", *flags, "--upstream", url, HELD=SECRET, OPENAI_API_KEY=SECRET)

    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    *lines, _, total = result.stdout.splitlines()
    assert {line.split()[1] for line in lines} == set(examination.CHECKS)
    assert total.startswith("0 problems")
    assert [path for path, _ in upstream.requests] == ["/healthz"]
    assert SECRET not in result.stdout + repr(upstream.requests)
    assert list(tmp_path.iterdir()) == []


def test_an_upstream_that_is_left_at_its_default_is_not_tried_and_not_called_ok(doctor, monkeypatch):
    tried = []
    monkeypatch.setattr(network, "_probe", tried.append)

    report = doctor("upstream")

    assert "openai, anthropic, gemini, bedrock, ollama" in report("unchecked")
    assert (report("ok"), report.code, tried) == ("", 0, [])


def test_each_mistake_in_a_file_is_a_finding_with_its_line(doctor):
    config = write("config.yaml", "routes: {gpt-*: opnai}\nprovider_key: {openai: 'file:absent'}\n")
    rules = policy("default: allow\nrules:\n  - {id: a, efect: deny, tools: x}")

    found = doctor("config policy", "--config", config, "--policy", rules, "--sso-header", "X-User")("problem")
    unreadable = doctor("", "--config", write("config.yaml", "prot: 1"))

    for words in ("config.yaml:1:", "config.yaml:2:", "policy.yaml:4:", 'Did you mean "effect"', "--sso-proxy"):
        assert words in found
    assert "at most" in doctor("config", "--workers", 1000)("problem")
    assert "CA file" in doctor("config", SSL_CERT_FILE="absent.pem")("problem")
    assert "Use otlp" in doctor("config", OTEL_TRACES_EXPORTER="jaeger")("problem")
    assert "more than there are cores" in doctor("config", "--workers", os.cpu_count() + 1)("warning")
    assert "--relay" in doctor("config", "--relay", "/*")("problem")
    assert 'Did you mean "port"' in unreadable("problem")
    assert "Nothing else" in unreadable("unchecked")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("default: allow\nmode: report", "report mode"),
        ("default: allow\nrules: [{id: a, effect: deny, tools: ['delete_.*']}]", "can match nothing"),
    ],
)
def test_a_policy_that_loads_and_does_less_than_it_seems_is_not_ok(doctor, text, words):
    report = doctor("policy", "--policy", policy(text))

    assert words in report("warning")
    assert report("ok") == ""


def test_a_proxy_that_is_serving_is_asked_about_itself(doctor, serve):
    proxy = serve()
    report = doctor("policy ports store", proxy=proxy)
    assert (report.code, report("warning"), report("unchecked")) == (0, "", "")
    assert proxy.url in report("ok", "ports")
    assert str(proxy.policy_path) in report("ok", "policy")

    assert doctor("policy", "--policy", proxy.policy_path, proxy=proxy).code == 0
    assert "another policy" in doctor("policy", "--policy", policy("default: deny"), proxy=proxy)("problem")
    refused = doctor("policy", proxy=proxy, CHECKREIN_ADMIN_TOKEN="wrong")
    assert ("refused the admin token" in refused("unchecked"), refused("ok")) == (True, "")

    proxy.admin("/api/pause", "POST").raise_for_status()
    proxy.write_policy("default: alow")
    eventually(lambda: proxy.admin("/api/policy").json()["error"])
    report = doctor("policy store", proxy=proxy)
    assert "the latest edit does not load" in report("problem")
    assert "checkrein resume" in report("warning")


def test_a_taken_port_is_said_to_be_whose_it_is(doctor, serve, provider, silent, monkeypatch):
    assert "does not answer" in doctor("ports", "--port", silent)("problem")
    monkeypatch.setattr(network, "TIMEOUT", 30)
    proxy = serve(relay=["/healthz"])
    agent, admin = port_of(proxy.url), port_of(proxy.admin_url)

    swapped = doctor("ports", "--port", admin, "--admin-port", agent)("problem")
    with Site() as other:
        foreign = doctor("", "--admin-port", other.port, CHECKREIN_ADMIN_TOKEN=TOKEN)("problem")

    assert f"--port {admin} is taken by the admin port of a checkrein" in swapped
    assert f"--admin-port {agent} is taken by the agent port of a checkrein" in swapped
    assert f"whose agent port is {agent}" in doctor("ports", "--admin-port", admin)("problem")
    assert f"--admin-port {other.port} is taken by another program" in foreign
    assert TOKEN not in repr(other.requests)
    assert provider.requests == []
    assert "must differ" in doctor("ports", "--admin-port", doctor.port)("problem")


def test_a_store_is_read_and_left_as_it_is(doctor, tmp_path):
    with closing(sqlite3.connect(tmp_path / "foreign.db")) as db:
        db.execute("CREATE TABLE orders (id)")
    (tmp_path / "text.db").write_text("This is no database at all.")
    (tmp_path / "empty.db").touch()
    before = {path: path.read_bytes() for path in tmp_path.glob("*.db*")}

    for store in ("foreign.db", "text.db", "text.db/below.db", "work"):
        assert "choose another --store" in doctor("store", "--store", tmp_path / store)("problem")
    for store in ("empty.db", "new/new.db"):
        assert "can be made" in doctor("store", "--store", tmp_path / store)("ok")

    assert {path: path.read_bytes() for path in tmp_path.glob("*.db*")} == before
    assert not (tmp_path / "new").exists()


def test_postgres_is_not_called_writable_unless_a_proxy_shows_it(doctor, postgres):
    report = doctor("store", "--store", postgres.new_database())

    assert "no store yet" in report("ok")
    assert "takes writes" in report("unchecked")


def test_an_upstream_that_cannot_work_is_a_problem(doctor, serve, silent, monkeypatch):
    assert "did not answer in time" in doctor("upstream", "--upstream", f"http://127.0.0.1:{silent}")("problem")
    monkeypatch.setattr(network, "TIMEOUT", 30)
    other, closed = serve(), f"http://127.0.0.1:{free_port()}"
    upstreams = {
        "down": closed,
        "loop": f"http://localhost:{doctor.port}/v1",
        "admin": other.admin_url,
        "chain": other.url,
        "plain": other.admin_url.replace("http:", "https:").replace("127.0.0.1", "localhost"),
        "translated": f"litellm:hosted_vllm/small?api_base={closed}",
    }

    report = doctor("upstream", *(f"--upstream={name}={url}" for name, url in upstreams.items()))

    down, loop, admin, plain, translated = report("problem").splitlines()
    assert "could not be reached" in down
    assert "is the proxy itself" in loop
    assert "admin port" in admin
    assert "start its address with http://" in plain
    assert "hosted_vllm/small" in translated
    assert "another checkrein" in report("warning")
    assert report("ok") == ""
    assert "NO_PROXY" in doctor("upstream", "--upstream", other.url, HTTP_PROXY=closed)("problem")


def test_an_upstream_that_answers_with_an_error_or_a_redirect_is_not_ok(doctor, provider):
    provider.replies(Raw(b"", status=503), Raw(b"", status=308, headers={"location": "https://127.0.0.1/healthz"}))

    assert "HTTP 503" in doctor("upstream", "--upstream", provider.url)("warning")
    assert "Write https://" in doctor("upstream", "--upstream", provider.url)("problem")


def test_a_key_that_cannot_be_read_is_a_problem(doctor):
    report = doctor("upstream", "--provider-key=openai=file:absent", "--provider-key=anthropic=env:UNSET")

    assert "Put it in absent" in report("problem")
    assert "key for anthropic is not set" in report("problem")
    lent = doctor("upstream", "--provider-key=openai=env:HELD", "--host=192.0.2.7", "--admin-port=0", HELD=SECRET)
    assert "anyone could spend" in lent("problem")


def test_a_secret_in_the_wrong_place_is_not_printed(doctor):
    closed = f"127.0.0.1:{free_port()}"
    for flag, value in [
        ("--provider-key", f"openai={SECRET}"),
        ("--provider-key", f"openai=env:{SECRET}"),
        ("--upstream", f"{closed}/v1?key={SECRET}"),
        ("--upstream", f"http://ann:{SECRET}@{closed}"),
        ("--store", f"postgresql://ann:{SECRET}@{closed}/runs"),
        ("--sidecar", f"http://ann:{SECRET}@{closed}/{SECRET}"),
        ("--webhook", f"{closed}/{SECRET}"),
    ]:
        report = doctor("config policy store upstream", "--policy", policy(ALLOW_ALL), flag, value)
        assert (report.code, SECRET in report.text) == (1, False), report.text
    assert SECRET not in doctor("upstream", "--upstream", SECRET, OPENAI_API_KEY=SECRET).text
    assert SECRET not in doctor("agent", OPENAI_BASE_URL=f"http://ann:{SECRET}@{closed}/{SECRET}").text


def test_a_budget_in_dollars_needs_a_price_for_each_model_in_use(doctor, serve, provider):
    proxy, budget = serve(), "default: allow\nlimits: {run: {usd: 1}}"
    assert "no recent run" in doctor("prices", "--policy", policy(budget))("unchecked")
    provider.always(Raw(b'{"choices": [{"message": {"role": "assistant", "content": "Hi."}}]}'))
    proxy.post("/v1/chat/completions", {"model": "home-made", "messages": []}).raise_for_status()

    def check(text, *more):
        return doctor("prices", "--store", proxy.store, "--policy", policy(text), *more)

    priced = "\nprices: {home-*: {input: 0, output: 0}}"
    assert 'refuses "home-made"' in check(budget)("problem")
    assert "each model in use: home-made" in check(budget + priced)("ok")
    assert check(ALLOW_ALL).code == 0
    baseline = write("baseline.yaml", f"version: 1\n{budget}")
    assert "in the baseline" in check(ALLOW_ALL + priced, "--baseline", baseline)("problem")
    teams = write("config.yaml", "teams: {support: {usd: 5}}\nupstream: litellm:hosted_vllm/small")
    assert 'team "support" refuses "small"' in check(ALLOW_ALL, "--config", teams)("problem")


def test_a_price_table_is_as_old_as_its_newest_model(doctor, monkeypatch):
    table = Prices(b'{"a-2024-05-13": {}, "b-20240620-v1": {}, "c-2099-01-01": {}, "d-2024-13-45": {}}')
    monkeypatch.setattr(prices.Prices, "load", lambda: table)

    assert table.newest_model_date(date(2025, 1, 1)) == date(2024, 6, 20)
    assert "no model dated after 2024-06-20" in doctor("prices", "--policy", policy(ALLOW_ALL))("warning")


def test_a_missing_program_is_a_problem_only_if_it_is_needed(doctor, tmp_path):
    def check(text, *flags, path=str(tmp_path)):
        return doctor("sandbox snapshots", "--policy", policy(text), *flags, PATH=path)

    assert (check(ALLOW_ALL).code, len(check(ALLOW_ALL)("warning").splitlines())) == (0, 2)
    assert "cannot run" in check(ALLOW_ALL, "--sandbox")("problem", "sandbox")
    assert "cannot run" in check("default: allow\nsandbox: {}")("problem", "sandbox")
    assert "need git" in check("default: allow\nsnapshots: true")("problem", "snapshots")


def test_bubblewrap_is_tried_unless_an_agent_could_have_written_it(doctor, tmp_path):
    skip_without_a_sandbox()
    broken = program(tmp_path, "bwrap", "echo 'bwrap: Unknown option --perms' >&2; exit 1")
    planted = program(tmp_path / "work", "bwrap", ": > ran")

    assert "can make a sandbox" in doctor("sandbox", "--sandbox")("ok")
    assert "Install bubblewrap 0.5" in doctor("sandbox", "--sandbox", PATH=broken)("problem")
    assert "where an agent can write" in doctor("sandbox", "--sandbox", PATH=planted)("problem")
    assert not (tmp_path / "work/ran").exists()


def test_base_urls_are_judged_as_their_clients_would_use_them(doctor, serve):
    proxy = serve()
    here, closed = proxy.url, f"http://127.0.0.1:{free_port()}"
    of_exec = redirected_environment({"HTTP_PROXY": closed}, base_urls(f"{here}/session/s", ""), "127.0.0.1")

    report = doctor("agent", proxy=proxy, **of_exec)

    assert (len(report("ok").splitlines()), report.code, report("warning")) == (10, 0, "")
    for level, words, variables in [
        ("ok", "points at the proxy", {"OPENAI_BASE_URL": f"http://localhost:{port_of(here)}/run/x/v1/"}),
        ("ok", "points at the proxy", {"OLLAMA_HOST": f"0.0.0.0:{port_of(here)}"}),
        ("problem", "admin port", {"OPENAI_BASE_URL": f"{proxy.admin_url}/v1"}),
        ("problem", f"Set it to {here}/v1", {"OPENAI_API_BASE": f"{closed}/v1"}),
        ("problem", "does not come through", {"ANTHROPIC_BASE_URL": f"http://127.0.0.2:{port_of(here)}"}),
        ("problem", "ends in /v1", {"ANTHROPIC_BASE_URL": f"{here}/v1"}),
        ("problem", "ends in /v1beta", {"GOOGLE_GEMINI_BASE_URL": f"{here}/v1beta/"}),
        ("problem", "ends in /completions", {"OPENAI_BASE_URL": f"{here}/v1/chat/completions"}),
        ("problem", "plain HTTP", {"ANTHROPIC_BASE_URL": here.replace("http", "https")}),
        ("problem", "not a URL", {"ANTHROPIC_BASE_URL": here.removeprefix("http://")}),
        ("problem", "not a URL", {"ANTHROPIC_BASE_URL": f"{here}\r"}),
        ("problem", "NO_PROXY", {"ANTHROPIC_BASE_URL": here, "HTTP_PROXY": closed, "NO_PROXY": "localhost"}),
        ("problem", "ALL_PROXY", {"ANTHROPIC_BASE_URL": here, "all_proxy": closed}),
        ("warning", "404", {"OPENAI_BASE_URL": here}),
        ("warning", "ANTHROPIC_BASE_URL is not", {"OPENAI_BASE_URL": f"{here}/v1", "ANTHROPIC_API_KEY": "k"}),
        ("unchecked", '"groq"', {"OPENAI_BASE_URL": f"{here}/to/groq/v1"}),
        ("unchecked", "No base URL", {}),
    ]:
        assert words in doctor("agent", proxy=proxy, **variables)(level), variables
    assert "no proxy was found" in doctor("agent", ANTHROPIC_BASE_URL=f"http://127.0.0.1:{doctor.port}")("warning")


def test_a_check_that_hangs_or_fails_keeps_what_the_others_found(clock, monkeypatch):
    released = threading.Event()

    def hangs(_):
        yield ok("So far.")
        released.wait()

    monkeypatch.setattr(examination, "TIME_LIMIT", 3)
    monkeypatch.setattr(examination, "Setup", lambda *arguments: SimpleNamespace(background=[]))
    monkeypatch.setattr(examination, "CHECKS", {"a": hangs, "b": lambda _: 1 / 0, "c": lambda _: [ok("\x1b")]})

    findings, is_stuck = examination.examine(None, {}, False)
    released.set()

    assert [each.level for each in findings] == ["ok", "problem", "problem", "ok"]
    assert (findings[-1].message, is_stuck) == (r"\x1b", True)


def test_work_that_no_check_needed_is_not_left_running_unnoticed(monkeypatch):
    """At exit, such a thread aborted the process."""
    released = threading.Event()
    monkeypatch.setattr(examination, "TIME_LIMIT", 2)
    monkeypatch.setattr(examination, "CHECKS", {})
    monkeypatch.setattr(setup, "load_policy", lambda *arguments, **more: released.wait())

    findings, is_stuck = examination.examine(None, {"port": 0, "admin_port": 0}, False)
    released.set()

    assert is_stuck
    assert findings == []
