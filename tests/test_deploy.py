"""Each deployment's own commands and settings, run as plain processes on loopback. No container is built."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.bodies import opening
from tests.support.postgres import PASSWORD
from tests.support.provider import call
from tests.support.proxy import clean_environment, eventually, free_port, run_command

ROOT = Path(__file__).parent.parent
DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
CONSTRAINTS = (DEPLOY / "constraints.txt").read_text().splitlines()
BIN = Path(sys.executable).parent


def output_of(program, *arguments, folder=DEPLOY):
    command = [shutil.which(program) or pytest.skip(f"{program} is not installed"), *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Host:
    """Stands in for the containers, with loopback for their addresses and a folder for their files."""

    def __init__(self, folder, provider):
        self.folder, self.provider, self.processes = folder, provider, []
        self.ports = {port: str(free_port()) for port in ("4100", "4101", "8181")}
        self.places = {"/etc/checkrein": str(folder / "etc"), "/var/lib": str(folder), "/opt/checkrein/bin": str(BIN)}
        self.places |= {"0.0.0.0": "127.0.0.1", "//sidecar": "//127.0.0.1", **self.ports}
        (folder / "etc").mkdir()

    def here(self, text):
        return re.sub("|".join(map(re.escape, self.places)), lambda found: self.places[found[0]], text)

    def environment(self, given):
        ports = {"CHECKREIN_PORT": "4100", "CHECKREIN_ADMIN_PORT": "4101"}
        moved = {name: self.here(value) for name, value in (ports | given).items() if value and name != "PATH"}
        return moved | {"CHECKREIN_UPSTREAM": self.provider.url}

    def start(self, command, environment):
        environment = clean_environment(self.folder, **self.environment(environment))
        self.processes.append(subprocess.Popen(list(map(self.here, command)), env=environment, cwd=self.folder))

    def await_probe(self, command):
        probe = [sys.executable, *map(self.here, command[1:])]
        eventually(lambda: subprocess.run(probe, env={}, capture_output=True).returncode == 0, within=60)

    def await_path(self, path):
        def answers():
            with suppress(httpx.TransportError):
                return httpx.get(self.here(f"http://127.0.0.1:4101{path}"), trust_env=False).is_success

        eventually(answers, within=60)

    def ask_for(self, command, key="none", tool="Bash"):
        self.provider.replies(call(tool, command=command))
        path, body = opening("chat")
        url = self.here(f"http://127.0.0.1:4100{path}")
        return httpx.post(url, json=body, headers={"authorization": f"Bearer {key}"}, trust_env=False)

    def check_it_guards(self, environment, needs_a_key):
        assert self.ask_for("ls").status_code == (401 if needs_a_key else 200)
        self.provider.reset()
        key = run_command(self.folder, "keys", "create", "team", **self.environment(environment)).stdout.strip()
        assert "tool_calls" in self.ask_for("ls", key).text
        assert "Denied" in self.ask_for("rm -rf /", key).text

    def check_it_has_teams(self, environment):
        made = run_command(self.folder, "keys", "create", "bot", "--team", "support", **self.environment(environment))
        assert "tool_calls" in self.ask_for("", made.stdout.strip(), "get_order").text
        assert "Denied" in self.ask_for("ls", made.stdout.strip()).text
        assert "keep-customers" in self.ask_for("", made.stdout.strip(), "delete_customer").text


@pytest.fixture
def host(tmp_path, provider):
    host = Host(tmp_path, provider)
    yield host
    for process in host.processes:
        process.kill()
        process.wait()


def image():
    """Its entry point and environment."""
    (program,) = json.loads(re.search("^ENTRYPOINT (.*)", DOCKERFILE, re.MULTILINE)[1])
    settings = re.search("^ENV (.*)", DOCKERFILE, re.MULTILINE)[1].split()
    return f"/opt/checkrein/bin/{program}", dict(each.split("=") for each in settings)


def test_the_image_is_given_all_that_the_wheel_needs_and_is_not_root(tmp_path):
    for line in re.findall(r"^COPY ([^-].*) \S+$", DOCKERFILE, re.MULTILINE):
        for name in line.split():
            assert f"!{name}\n" in (DEPLOY / "Dockerfile.dockerignore").read_text()
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / Path(name).name)

    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=tmp_path, check=True)

    assert (tmp_path / re.search(r"--constraint (\S+)", DOCKERFILE)[1]).read_text().splitlines() == CONSTRAINTS
    assert int(re.search(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[1]) > 0


def test_the_constraints_are_versions_and_name_no_host():
    name_version_and_marker = re.compile(r"[\w.-]+==[\w.!+]+( ; [\w .'*<>=!()]+)?")

    assert [line for line in CONSTRAINTS if not name_version_and_marker.fullmatch(line)] == []


def test_the_constraints_fit_what_the_image_installs():
    python = re.search(r"^FROM python:([\d.]+)", DOCKERFILE, re.MULTILINE)[1]
    platform = {"python_version": python, "python_full_version": f"{python}.0", "sys_platform": "linux"}

    def in_the_image(lines):
        return [each for each in map(Requirement, lines) if not each.marker or each.marker.evaluate(platform)]

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extra = re.search(r"'\.\[(\w+)\]'", DOCKERFILE)[1]
    pinned = {each.name: str(each.specifier).removeprefix("==") for each in in_the_image(CONSTRAINTS)}

    for needed in in_the_image(project["dependencies"] + project["optional-dependencies"][extra]):
        version = pinned.get(canonicalize_name(needed.name))
        assert version, f"{needed.name} has no version. Run `make constraints`."
        assert version in needed.specifier, f"{version} does not fit {needed}. Run `make constraints`."


def test_compose(host, postgres, collector):
    services = json.loads(output_of("docker-compose", "config", "--format", "json"))["services"]
    (program, of_the_image), proxy = image(), services["proxy"]
    mounts = [each for service in services.values() for each in service.get("volumes", []) if each["type"] == "bind"]
    assert all(Path(each["source"]).exists() for each in mounts)
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    for mount in proxy["volumes"][:2]:
        shutil.copytree(mount["source"], host.here(mount["target"]), dirs_exist_ok=True)
    host.places["postgres:5432/checkrein"] = postgres.new_database().partition("@")[2]
    host.places["http://jaeger:4318"] = collector.url
    environment = of_the_image | proxy["environment"] | {"PGPASSWORD": PASSWORD, "OTEL_BSP_SCHEDULE_DELAY": "20"}

    host.start([program, *services["sidecar"]["command"]], of_the_image)
    host.await_probe(["python", "-c", "import socket; socket.create_connection(('127.0.0.1', 8181))"])
    host.start([program, *proxy["command"]], environment)
    host.await_probe(proxy["healthcheck"]["test"][1:])

    host.check_it_guards(environment, needs_a_key=True)
    host.check_it_has_teams(environment)
    eventually(lambda: collector.requests)
    scraping = Path(services["prometheus"]["command"][1]).name
    assert "SUCCESS" in output_of("promtool", "check", "config", scraping, folder=ROOT / "telemetry")


def test_kubernetes(host, postgres):
    objects = {each["kind"]: each for each in yaml.safe_load_all(output_of("kustomize", "build", "kubernetes"))}
    (program, of_the_image), pod = image(), objects["Deployment"]["spec"]["template"]
    (sidecar,), (proxy,) = pod["spec"]["initContainers"], pod["spec"]["containers"]
    assert objects["Service"]["spec"]["selector"] == pod["metadata"]["labels"]
    assert pod["spec"]["volumes"][0]["configMap"]["name"] == objects["ConfigMap"]["metadata"]["name"]
    for name, text in objects["ConfigMap"]["data"].items():
        Path(host.here(proxy["volumeMounts"][0]["mountPath"]), name).write_text(text)
    host.places["DATABASE"] = postgres.new_database()
    secret = {"CHECKREIN_STORE": "DATABASE", "CHECKREIN_ADMIN_TOKEN": "token"}
    environment = of_the_image | {each["name"]: each.get("value") or secret[each["name"]] for each in proxy["env"]}

    host.start([program, *sidecar["args"]], of_the_image)
    host.await_probe(sidecar["startupProbe"]["exec"]["command"])
    host.start([program, *proxy["args"]], environment)
    for probe in ("livenessProbe", "readinessProbe"):
        host.await_path(proxy[probe]["httpGet"]["path"])

    host.check_it_guards(environment, needs_a_key=True)
    host.check_it_has_teams(environment)
    assert not (host.folder / "checkrein").exists(), "the pod's file system is read-only"


def test_systemd(host):
    unit = (DEPLOY / "checkrein.service").read_text()
    service = dict(re.findall(r"^(\w+)=(.*)", unit, re.MULTILINE))
    environment = dict([service["Environment"].split("=")])
    shutil.copy(DEPLOY / "config.yaml", host.here("/etc/checkrein"))

    host.start(shlex.split(service["ExecStart"]), environment)
    host.await_path("/readyz")

    host.check_it_guards(environment, needs_a_key=False)
    assert (host.folder / service["StateDirectory"] / "checkrein.db").exists()
    assert service["User"] != "root"
    (host.folder / "checkrein.service").write_text(host.here(unit))
    assert output_of("systemd-analyze", "verify", host.folder / "checkrein.service") == ""
