"""A user's home with a project in it, from which commands run under `checkrein exec --sandbox`."""

import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.other_user import as_other_user
from tests.support.proxy import TOKEN, clean_environment


@cache
def _has_a_sandbox():
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return bool(shutil.which("bwrap")) and subprocess.run(trial, capture_output=True).returncode == 0


def skip_without_a_sandbox():
    if not _has_a_sandbox():
        pytest.skip("needs bubblewrap and user namespaces")


class Machine:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        self.workspace = self.home / "app"
        self.workspace.mkdir(parents=True)
        self.launcher = []
        self.environment = clean_environment(self.home, CHECKREIN_ADMIN_TOKEN=TOKEN, PYTHON=sys.executable)
        self.write(".gitconfig", "[user]\nname = Ann\nemail = ann@example.com\n[init]\ndefaultBranch = main\n")

    def write(self, name, text="secret\n"):
        """`name` is relative to the home."""
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def use(self, proxy):
        self.environment["CHECKREIN_ADMIN_PORT"] = proxy.admin_url.rpartition(":")[2]
        return proxy

    def leave_root(self):
        self.launcher = as_other_user(self.folder)

    def outside(self, script):
        """Runs a shell script with no checkrein."""
        done = self._run([*self.launcher, "sh", "-ec", script])
        assert done.returncode == 0, done.stderr
        return done.stdout

    def command(self, *agent, options=("--sandbox",)):
        return [*self.launcher, sys.executable, "-m", "checkrein", "exec", *map(str, options), "--", *map(str, agent)]

    def exec(self, *agent, **more):
        return self._run(self.command(*agent, **more))

    def confined(self, script, **more):
        """Runs a shell script that must succeed."""
        done = self.exec("sh", "-ec", script, **more)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    @contextmanager
    def started(self, script, **more):
        """A shell script that is talked to through its input and output."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = self.command("sh", "-c", script, **more)
        with subprocess.Popen(command, cwd=self.workspace, env=self.environment, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def _run(self, command):
        streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(command, cwd=self.workspace, env=self.environment, timeout=120, **streams)


class Site(ThreadingHTTPServer):
    """A web server on the host's loopback, with fixed pages. It echoes what is posted to it."""

    def __init__(self, pages=None):
        super().__init__(("127.0.0.1", 0), _SiteHandler)
        self.pages, self.requests, self.port = pages or {"/": b"hello"}, [], self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _SiteHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self._answer(self.server.pages.get(self.path))

    def do_POST(self):
        self._answer(self.rfile.read(int(self.headers["content-length"])))

    def _answer(self, body):
        self.server.requests.append((self.path, dict(self.headers)))
        self.send_response(404 if body is None else 200)
        self.send_header("content-type", "text/html" if self.path.endswith("/") else "application/octet-stream")
        self.send_header("content-length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *arguments):
        pass
