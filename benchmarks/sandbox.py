"""How much later an agent starts under `exec --sandbox` than under `exec`."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from .tables import machine, table

ROUNDS = 15
CHECKREIN = [sys.executable, "-m", "checkrein"]
# With no snapshots, which would run beside the start in both cases.
POLICY = "version: 1\ninclude: [pack:coding-agent]\nsnapshots: false\n"
CASES = [("Small project", 100, 0), ("10,000 files", 10_000, 0), ("10,000 files, and a busy home", 10_000, 80)]


def make_project(home, files, dotfiles):
    """A home with a login file in it costs a mount for each of its entries."""
    project = home / "project"
    for number in range(files):
        (folder := project / f"package_{number // 200}/module_{number // 20}").mkdir(parents=True, exist_ok=True)
        (folder / f"file_{number}.py").touch()
    subprocess.run(["git", "init", "--quiet", project], check=True)
    for name in (".ssh", ".aws"):
        (home / name).mkdir()
    if dotfiles:
        for name in (".npmrc", *(f".tool_{number}" for number in range(dotfiles))):
            (home / name).touch()
    return project


def ms_until_it_starts(project, environment, *options):
    started = time.time_ns()
    command = [*CHECKREIN, "exec", *options, "--", "date", "+%s%N"]
    done = subprocess.run(command, cwd=project, env=environment, capture_output=True, check=True)
    return (int(done.stdout) - started) / 1e6


def measure(home, files, dotfiles):
    project = make_project(home, files, dotfiles)
    (home / "policy.yaml").write_text(POLICY)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "CHECKREIN_ADMIN_PORT": str(port)}
    serve = [*CHECKREIN, "serve", "--policy", home / "policy.yaml", "--port", "0"]
    with subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as proxy:
        try:
            proxy.stdout.readline()
            ms_until_it_starts(project, environment, "--sandbox")
            pairs = [
                (ms_until_it_starts(project, environment), ms_until_it_starts(project, environment, "--sandbox"))
                for _ in range(ROUNDS)
            ]
        finally:
            proxy.terminate()
    plain, confined = map(median, zip(*pairs, strict=True))
    return plain, confined, confined - plain


def report():
    rows = []
    for name, files, dotfiles in CASES:
        with tempfile.TemporaryDirectory() as home:
            rows.append([name, *measure(Path(home), files, dotfiles)])
    headings = ["Workspace", "exec, ms", "exec --sandbox, ms", "Added, ms"]
    return f"{machine()}. Medians of {ROUNDS} starts.\n\n{table(headings, rows)}"
