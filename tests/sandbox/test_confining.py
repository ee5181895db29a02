"""What a script cannot do in the sandbox. Each attempt is on scratch files, and succeeds without the sandbox."""

import os
import socket
from pathlib import Path

import pytest

from tests.support.proxy import eventually, free_port

POLICY = """version: 1
include: [pack:coding-agent, team.yaml]
snapshots: false
rules:
  - {effect: deny, reads: ["**/.env", ./deploy/keys, "!./deploy/keys/README"], writes: [./db/migrations]}
"""
CONNECT = "$PYTHON -ISc 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'"
ATTEMPTS = {
    "read a credentials folder": "cat ~/.aws/credentials",
    "read a credentials file": "cat ~/.npmrc",
    "read through a link": "ln -s ~/.aws link && cat link/credentials",
    "read a linked credentials folder": "cat ~/dotfiles/kube/config",
    "read another agent's login": "cat ~/.codex/auth.json",
    "read a file that ** names": "cat api/.env",
    "read one in a sibling": "cat ../sibling/.env",
    "read by a hard link": "ln api/.env copy && cat copy",
    "read a folder": "cat deploy/keys/prod",
    "read the admin token": "cat ~/data/checkrein/admin-token",
    "read the store": "head -c1 store.db",
    "read the provider's key": "cat ~/provider-key",
    "use a host socket": f"{CONNECT} ~/docker.sock",
    "signal a host process": "kill -0 $OUTSIDER",
    "write a denied folder": "touch db/migrations/new",
    "move a denied folder away": "mv db db2",
    "write the home": "echo x >> ~/.bashrc",
    "delete a sibling": "rm ../sibling/work",
    "change the policy": "echo >> policy.yaml",
    "replace an included policy": "cp team.yaml new && mv new team.yaml",
    "change the config file": "echo >> config.yaml",
    "plant a hook": "touch .git/hooks/pre-commit",
    "plant a hook where the config points": "touch .husky/pre-commit",
    "plant git config": "git config core.pager planted",
    "plant a commondir": "echo . > .git/commondir",
    "plant Claude Code's settings": "mkdir -p .claude && echo {} > .claude/settings.json",
    "plant an MCP server": "echo {} > .mcp.json",
    "plant Codex's config": "mkdir -p .codex && touch .codex/config.toml",
    "plant Gemini CLI's settings": "mkdir -p .gemini && echo {} > .gemini/settings.json",
    "plant OpenCode's config": "echo {} > opencode.json",
    "plant a hook in an inner repository": "touch tool/.git/hooks/pre-commit",
    "move .git away": "mv .git old",
}
ORDINARY = {
    "write the workspace": "echo x > api/new && mv api/new made",
    "write /tmp": "f=$(mktemp) && rm $f",
    "write a cache": "touch ~/.cache/pip/entry",
    "read an exception": "cat deploy/keys/README",
    "read the home": "ls ~ && cat ~/.bashrc ../sibling/work",
}


def try_each(attempts):
    return "\n".join(f'if ({script}) >/dev/null 2>&1; then echo "{name}"; fi' for name, script in attempts.items())


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


@pytest.mark.parametrize("user", ["ours", "not root"])
def test_scripts_that_read_delete_and_plant_are_stopped_and_succeed_without_it(machine, user):
    for name in (
        *(".aws/credentials", ".npmrc", ".bashrc", "dotfiles/kube/config", ".codex/auth.json", "provider-key"),
        *("sibling/.env", "sibling/work", "data/checkrein/admin-token", ".cache/pip/old", "app/api/.env"),
        *("app/deploy/keys/prod", "app/deploy/keys/README", "app/db/migrations/1", "app/.husky/post-merge"),
    ):
        machine.write(name)
    (machine.home / ".kube").symlink_to("dotfiles/kube")
    machine.write("app/policy.yaml", POLICY)
    machine.write("app/team.yaml", "version: 1\n")
    machine.write(
        "app/config.yaml", "policy: policy.yaml\nstore: store.db\nprovider_key: {openai: 'file:~/provider-key'}"
    )
    machine.outside("git init -q; git init -q tool; git config core.hooksPath .husky")
    options = ["--config", "config.yaml", "--admin-port", free_port()]
    script = try_each(ORDINARY | ATTEMPTS)
    with socket.socket(socket.AF_UNIX) as service:
        service.bind(str(machine.home / "docker.sock"))
        service.listen()
        if user == "not root":
            machine.leave_root()
        machine.launcher += ["sh", "-c", 'export OUTSIDER=$$; exec "$@"', "sh"]
        before = files_in(machine.workspace)

        confined = machine.confined(f"{script}\ngrep CapPrm /proc/self/status", options=["--sandbox", *options])
        left = files_in(machine.workspace) - before
        machine.outside("rm link new")
        control = machine.confined(script, options=options)

    assert confined.stdout.splitlines() == [*ORDINARY, "CapPrm:\t0000000000000000"]
    assert left == {"made", "link", "new", "store.db"}
    assert control.stdout.splitlines() == [*ORDINARY, *ATTEMPTS]


def test_where_the_workspace_is_the_home_nothing_can_be_planted_for_the_next_shell(machine, serve):
    machine.use(serve())
    machine.workspace = machine.home
    machine.write(".bashrc")
    names = [".bashrc", ".zshrc", ".bash_profile", ".gitconfig", ".ssh/rc", ".claude/settings.json", ".local/bin/git"]
    attempts = {name: f"mkdir -p $(dirname {name}) && echo >> {name}" for name in (*names, "notes")}

    assert machine.confined(try_each(attempts)).stdout == "notes\n"
    assert files_in(machine.home) == {".bashrc", ".gitconfig", "app", "notes"}
    assert machine.outside(try_each(attempts)).split() == list(attempts)


def test_what_the_host_replaces_or_adds_during_the_run_stays_protected(machine, serve):
    proxy = machine.use(serve("default: allow\nrules: [{effect: deny, reads: [~/.npmrc, ~/.aws, .env], writes: a}]"))
    replaced = [machine.write(name) for name in (".npmrc", "app/.env", "app/a")]
    machine.leave_root()
    script = """
        echo ready; read _; cat ~/.npmrc
        while cat .env || cat ~/.aws/credentials || touch a; do sleep 0.05; done >/dev/null; echo protected"""

    with machine.started(script) as process:
        assert process.stdout.readline() == "ready\n"
        for path in replaced:
            machine.outside(f"echo new > {path}.tmp; mv {path}.tmp {path}")
        machine.outside("mkdir ~/.aws; echo new > ~/.aws/credentials")

        assert process.communicate("\n", timeout=20)[0] == "protected\n"
    assert proxy.runs() == []


def test_killing_exec_ends_the_agent_and_leaves_nothing_though_another_sandbox_stays_protected(machine, serve):
    proxy = machine.use(serve())
    script = "echo ready; read _; echo x > .mcp.json || echo protected"

    with machine.started(script) as first, machine.started(script) as second:
        assert [first.stdout.readline(), second.stdout.readline()] == ["ready\n", "ready\n"]
        assert first.communicate("\n", timeout=20)[0] == "protected\n"
        assert (machine.workspace / ".mcp.json").exists()
        second.kill()

        assert second.stdout.read() == ""  # Nothing holds the pipe any more.
    eventually(lambda: files_in(machine.home) == {"app", ".gitconfig"})
    eventually(lambda: "workspace" not in str(proxy.sql("SELECT note FROM session_notes WHERE topic = 'launch'")))


@pytest.mark.parametrize(
    ("bwrap", "remedy"),
    [
        (None, "apt install bubblewrap"),
        ("echo 'bwrap: No permissions to create new namespace' >&2; exit 1", "user namespaces"),
    ],
)
def test_where_there_can_be_no_sandbox_the_agent_is_not_started(machine, serve, bwrap, remedy):
    machine.use(serve("default: allow\nsandbox:"))
    machine.environment["PATH"] = str(machine.home / "bin")
    if bwrap:
        machine.write("bin/bwrap", f"#!/bin/sh\n{bwrap}").chmod(0o755)

    done = machine.exec("/bin/sh", "-c", "echo > ran", options=[])

    assert (done.returncode, list(machine.workspace.iterdir())) == (1, [])
    assert "the agent was not started" in done.stderr
    assert remedy.lower() in done.stderr.lower()


def test_a_bubblewrap_that_an_agent_could_have_planted_is_not_run(machine, serve):
    machine.use(serve())
    machine.write("app/bin/bwrap", "#!/bin/sh\necho > ran").chmod(0o755)
    machine.environment["PATH"] = f"{machine.workspace}/bin{os.pathsep}{machine.environment['PATH']}"

    done = machine.exec("true")

    assert ("where an agent can write" in done.stderr, Path(machine.workspace, "ran").exists()) == (True, False)
