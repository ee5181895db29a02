"""What must go on working in the sandbox, for a user who is not root."""

import io
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tarfile
import zipfile
from contextlib import contextmanager

import pytest


def test_git_works_and_never_sees_a_mask_or_a_placeholder(machine, serve):
    machine.use(serve("default: allow\nrules: [{effect: deny, reads: '**/.env'}]"))
    machine.write("app/.env")
    machine.write("app/src/main.py")
    machine.outside("git init -q; git add src; git commit -qm one; git worktree add -q ../linked")
    machine.leave_root()

    machine.confined("""
        echo a > a; git add -A; git commit -qm two; git checkout -qb side; git mv a src/b; git commit -qam three
        echo c > c; git stash -qu; git clean -fdq; git stash pop -q; rm c; git gc -q
        test -z "$(git status --porcelain)"
    """)
    machine.workspace = machine.home / "linked"
    machine.confined("""
        echo d > d; git add -A; git commit -qm four
        if touch ../app/e || touch ../app/.git/hooks/e || echo >> .git || echo >> $(git rev-parse --git-dir)/commondir
        then exit 1; fi
    """)

    assert machine.outside("git ls-tree -r --name-only side; git ls-files; git status --porcelain").split() == [
        *("src/b", "src/main.py", "d", "src/main.py")
    ]


def test_a_repository_that_the_agent_starts_gets_no_placeholders(machine, serve):
    machine.use(serve())

    assert machine.confined("git init -q; echo a > a; git add -A; git ls-files").stdout == "a\n"


def wheel():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("tiny.py", "")
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    return packed.getvalue()


def npm_package():
    manifest = b'{"name": "tiny", "version": "1.0.0"}'
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        (entry := tarfile.TarInfo("package/package.json")).size = len(manifest)
        archive.addfile(entry, io.BytesIO(manifest))
    return packed.getvalue()


@pytest.mark.parametrize("tool", ["pip", "npm", "git"])
def test_packages_come_through_the_forward_proxy(machine, serve, site, tool):
    if not shutil.which(tool) and tool != "pip":
        pytest.skip(f"needs {tool}")
    proxy = machine.use(serve(f"default: deny\nrules: [{{effect: allow, hosts: '127.0.0.1:{site.port}'}}]"))
    url, file = f"http://127.0.0.1:{site.port}", "tiny-1-py3-none-any.whl"
    version = {"name": "tiny", "version": "1.0.0", "dist": {"tarball": f"{url}/tiny.tgz"}}
    site.pages |= {"/tiny/": f'<a href="/{file}">{file}</a>'.encode(), f"/{file}": wheel(), "/tiny.tgz": npm_package()}
    site.pages["/tiny"] = json.dumps({"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}).encode()
    machine.outside("git init -q ~/origin; cd ~/origin; touch a; git add a; git commit -qm a; git update-server-info")
    served = machine.home / "origin/.git"
    site.pages |= {f"/r/{path.relative_to(served)}": path.read_bytes() for path in served.rglob("*") if path.is_file()}
    site.pages["/r/info/refs?service=git-upload-pack"] = site.pages["/r/info/refs"]
    script, made = {
        "pip": (f"$PYTHON -m pip install -q --disable-pip-version-check -i {url} -t lib tiny", "lib/tiny.py"),
        "npm": (f"echo {{}} > package.json; npm i --no-audit --registry {url} tiny", "node_modules/tiny/package.json"),
        "git": (f"git clone -q {url}/r", "r/a"),
    }[tool]
    machine.leave_root()

    machine.confined(f"unset NO_PROXY no_proxy; {script}")  # The mock is on loopback, which is not proxied otherwise.

    assert (machine.workspace / made).exists()
    assert {event["verdict"] for event in proxy.events("call.decided")} == {"allow"}


def test_a_dev_server_and_a_sandbox_of_the_agents_own_work(machine, serve):
    machine.use(serve())
    machine.write("app/index.html", "mine")
    machine.leave_root()

    done = machine.confined("""
        $PYTHON -m http.server -b 127.0.0.1 3000 2>/dev/null >&2 &
        until curl -s http://localhost:3000/; do sleep 0.05; done
        bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --bind . "$PWD" sh -c 'echo " nested" | tee a'
    """)

    assert done.stdout == "mine nested\n"


@pytest.mark.parametrize(
    ("agent", "code"), [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -9 $$"], 137), (["no-such-agent"], 127)]
)
def test_the_exit_code_is_the_agents(machine, serve, agent, code):
    machine.use(serve())

    assert machine.exec(*agent).returncode == code


def test_the_agent_gets_our_sigterm_and_may_handle_it(machine, serve):
    machine.use(serve())

    with machine.started("trap 'echo tidied; exit 5' TERM; echo ready; while :; do sleep 0.05; done") as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGTERM)

        assert (process.communicate(timeout=20)[0], process.returncode) == ("tidied\n", 5)


IN_A_TERMINAL = """
import fcntl, os, signal, termios, time
terminal = os.open("/dev/tty", os.O_RDWR)
try:
    fcntl.ioctl(terminal, termios.TIOCSTI, b" ")
except OSError as error:
    print("typing:", error.strerror)
signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b"resized to %d\\n" % os.get_terminal_size().columns))
try:
    print("hello", input("name? "))
    time.sleep(60)
except KeyboardInterrupt:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    print("interrupted")
time.sleep(60)
"""


@contextmanager
def terminal_running(machine, *agent):
    ours, theirs = os.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    # A shell starts a background job with Ctrl-C ignored, and the tests may be one.
    command = ["env", "--default-signal=INT", "setsid", "--ctty", *machine.command(*agent)]
    with subprocess.Popen(command, cwd=machine.workspace, env=machine.environment, **streams) as process:
        try:
            yield process, ours
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def read_until(terminal, words):
    shown = b""
    while words not in shown:
        assert select.select([terminal], [], [], 20)[0], shown
        shown += os.read(terminal, 1000)
    return shown


def test_the_terminal_and_ctrl_c_work_but_nothing_can_be_typed_into_it(machine, serve):
    import termios

    machine.use(serve())
    machine.leave_root()

    with terminal_running(machine, sys.executable, "-c", IN_A_TERMINAL) as (process, terminal):
        assert b"typing: Operation not permitted" in read_until(terminal, b"name? ")
        os.write(terminal, b"Ann\n")
        read_until(terminal, b"hello Ann\r\n")
        termios.tcsetwinsize(terminal, (30, 91))
        read_until(terminal, b"resized to 91\r\n")
        os.write(terminal, b"\x03")
        read_until(terminal, b"interrupted")
        os.write(terminal, b"\x03")

        assert process.wait(20) == 130


def test_a_missing_agent_is_not_said_to_have_run_unguarded(machine, serve):
    machine.use(serve())

    assert machine.exec("no-such-agent").stderr == "Cannot run no-such-agent: No such file or directory.\n"


def test_a_python_that_was_built_for_old_systems_can_make_a_sandbox(machine, serve):
    machine.use(serve())
    patch = machine.write("site/sitecustomize.py", "import os\nvars(os).pop('memfd_create', None)\n")
    machine.environment["PYTHONPATH"] = str(patch.parent)

    assert machine.confined("echo inside").stdout == "inside\n"
