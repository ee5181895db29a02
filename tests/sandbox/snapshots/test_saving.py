"""What a snapshot holds, what it leaves out, and what it vouches for."""

import os
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots import GitSnapshots, saving, walk
from checkrein.sandbox.snapshots.limits import SnapshotLimits
from checkrein.sandbox.snapshots.repository import locked_repository
from tests.sandbox.snapshots.workspace import BOUND_BY_PERMISSIONS, Workspace, commit_all, git, state_of, write


def test_no_setting_of_the_user_or_the_workspace_changes_a_byte_or_runs_a_program(workspace, tmp_path, monkeypatch):
    home, program = tmp_path / "home", tmp_path / "hooks/reference-transaction"
    write(tmp_path, {"hooks/reference-transaction": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    program.chmod(0o755)
    settings = (
        f"[core]\nautocrlf=true\nhooksPath={program.parent}\nfsmonitor={program}\n[filter 'x']\nclean={program}\n"
    )
    settings = settings.replace("'", '"')
    workspace.write({"dos.txt": "$Id$\r\n", "node_modules/a.js": "", "build/a": "", ".gitignore": "build"})
    commit_all(workspace.path)
    workspace.write({".gitattributes": "* text ident filter=x", ".git/config": settings})
    write(home, {".gitconfig": settings, ".config/git/ignore": "*"})
    for name, value in {
        "HOME": home,
        "GIT_CONFIG_SYSTEM": home / ".gitconfig",
        "GIT_DIR": workspace.path / ".git",
        "GIT_OBJECT_DIRECTORY": workspace.path / ".git/objects",
        "GIT_TRACE": tmp_path / "ran",
    }.items():
        monkeypatch.setenv(name, str(value))
    before = workspace.state()

    workspace.run({"dos.txt": None})
    workspace.undo()

    assert workspace.state() == before
    assert not (tmp_path / "ran").exists()


def test_editing_gitignore_or_planting_a_marker_takes_nothing_out_and_puts_nothing_in(workspace):
    workspace.write(
        {".gitignore": ".env\ndist/\n", ".env": "KEY=1", "dist/app.js": "", "build/make.sh": "", "src/a": ""}
    )
    git(workspace.path, "init", "-q")
    before = workspace.state()

    last = workspace.run({".gitignore": "build/\n", "src/pyvenv.cfg": ""}, {"build/make.sh": None, "src/a": None})
    workspace.undo()

    assert last.left_out == ["dist"]
    assert workspace.state() == before


def test_build_folders_are_left_out_unless_git_tracks_something_in_them(workspace):
    workspace.write({"build/kept.sh": "", "action/node_modules/kept.js": ""})
    commit_all(workspace.path)
    workspace.write({".gitignore": "build\ntarget\n", "target/a.o": "", "dist/notes.md": "", "node_modules/a.js": ""})
    workspace.write({"src/__pycache__/a.pyc": "", "any-name/pyvenv.cfg": ""})

    assert workspace.take().left_out == ["any-name", "node_modules", "target", "src/__pycache__"]


def test_what_is_tracked_is_known_in_a_linked_worktree_and_in_a_subfolder(tmp_path):
    write(tmp_path / "main", {"project/node_modules/kept.js": ""})
    commit_all(tmp_path / "main")
    git(tmp_path / "main", "worktree", "add", "-q", "../linked")
    workspace = Workspace(tmp_path / "linked")
    workspace.write({"other/node_modules/a.js": ""})

    assert workspace.take().left_out == ["other/node_modules"]


def test_files_of_nested_repositories_and_submodules_come_back(workspace, tmp_path):
    write(tmp_path / "library", {"lib.py": "1"})
    commit_all(tmp_path / "library")
    workspace.write({"nested/new.py": "no commit yet"})
    git(workspace.path / "nested", "init", "-q")
    git(workspace.path, "init", "-q")
    git(workspace.path, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "library", "sub")
    before = workspace.state()

    workspace.run({"nested/new.py": None, "sub/lib.py": "2"})
    workspace.undo()

    assert workspace.state() == before


def test_a_second_change_within_one_tick_of_the_clock_is_seen(workspace, monkeypatch):
    monkeypatch.setattr(saving, "_fingerprint", lambda status: (status.st_mode, status.st_ino, status.st_size, 0, 0))
    monkeypatch.setattr(saving, "_TICK_NS", 60 * 10**9)
    workspace.write({"a": "one"})

    workspace.run({"a": "two"})
    workspace.undo()

    assert workspace.read("a") == "one"


def test_only_changed_files_are_read_again_even_if_their_time_is_set_back(workspace, monkeypatch):
    monkeypatch.setattr(saving, "_is_settled", lambda status, now: True)
    workspace.write({f"file{number}": "one" for number in range(20)})
    first, file, read, content = workspace.take(), workspace.path / "file7", [], saving._content
    monkeypatch.setattr(
        saving, "_content", lambda folder, name, status: read.append(name) or content(folder, name, status)
    )
    old = file.stat()
    while file.stat().st_ctime_ns == old.st_ctime_ns:
        file.write_text("two")
    os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))

    last = workspace.take()

    assert read == [b"file7"]
    assert workspace.snapshots.changed_files(str(workspace.path), first.id, last.id) == 1


def test_what_changes_between_the_walk_and_the_reading_is_never_followed_or_waited_for(
    workspace, tmp_path, monkeypatch
):
    write(tmp_path, {"outside/secret": "not for the snapshot"})
    workspace.write({"vanishes": "", "becomes-link": "", "becomes-pipe": "", "folder/secret": "", "stays": "1"})
    run = walk.WorkspaceWalk.run

    def run_and_then_change(self):
        listing = run(self)
        workspace.write(dict.fromkeys(["vanishes", "becomes-link", "becomes-pipe", "folder"]))
        (workspace.path / "becomes-link").symlink_to(tmp_path / "outside/secret")
        (workspace.path / "folder").symlink_to(tmp_path / "outside")
        os.mkfifo(workspace.path / "becomes-pipe")
        return listing

    monkeypatch.setattr(walk.WorkspaceWalk, "run", run_and_then_change)

    snapshot = workspace.take()

    assert snapshot.left_out == ["becomes-pipe", "folder/secret"]
    assert set(snapshot.manifest.files) == {b"becomes-link", b"folder", b"stays"}
    [repository] = workspace.folder.iterdir()
    assert b"not for the snapshot" not in git(repository, "cat-file", "--batch-all-objects", "--batch")


def test_a_file_that_never_holds_still_is_left_out(workspace, monkeypatch):
    workspace.write({"log": ""})
    content = saving._content

    def read_and_append(*arguments):
        workspace.write({"log": workspace.read("log") + "more"})
        return content(*arguments)

    monkeypatch.setattr(saving, "_content", read_and_append)

    assert workspace.take().left_out == ["log"]


def test_what_could_not_be_read_is_not_deleted_once_it_can(workspace):
    workspace.write({"secret": "1", "closed/file": "2"})
    for name in ("secret", "closed"):
        (workspace.path / name).chmod(0)
    script = (
        "import sys; from checkrein.sandbox.snapshots import *; print(GitSnapshots(sys.argv[1]).take(sys.argv[2]).id)"
    )
    command = [*BOUND_BY_PERMISSIONS, sys.executable, "-c", script, workspace.folder, workspace.path]
    workspace.events = [
        {"type": "snapshot.taken", "snapshot": subprocess.check_output(command, text=True).strip(), "turn": 1}
    ]
    for name in ("secret", "closed"):
        (workspace.path / name).chmod(0o700)
    workspace.take()

    undo = workspace.undo(force=True)

    assert (workspace.read("secret"), workspace.read("closed/file")) == ("1", "2")
    assert set(undo.changes.left_out) == {b"secret", b"closed"}


def test_a_database_is_left_out_whole_if_its_log_is_too_large(tmp_path):
    workspace = Workspace(tmp_path, limits=SnapshotLimits(file_bytes=50_000))
    with closing(sqlite3.connect(workspace.path / "app.db", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t AS SELECT zeroblob(100000)")

        assert workspace.take().left_out == ["app.db", "app.db-shm", "app.db-wal"]


def test_the_store_and_the_data_folder_are_never_saved_or_restored(tmp_path):
    data, store = tmp_path / "project/data", tmp_path / "project/runs.db"
    workspace = Workspace(tmp_path)
    workspace.snapshots = GitSnapshots(data / "snapshots", [data, store])
    workspace.write({"runs.db": "1", "data/admin-token": "1", "a": "1"})

    last = workspace.run({"runs.db": "2", "runs.db-wal": "2", "data/admin-token": "2", "a": "2"})
    workspace.undo(force=True)

    assert last.left_out == ["data", "runs.db", "runs.db-wal"]
    assert list(map(workspace.read, ["a", "runs.db", "runs.db-wal", "data/admin-token"])) == ["1", "2", "2", "2"]


def test_the_sandboxs_placeholders_count_as_absent(workspace):
    workspace.write({".mcp.json": "{}", ".claude/settings.json": "{}", ".gemini/notes.md": "the agent's"})
    for name, mode in {
        ".mcp.json": 0o1600,
        ".claude/settings.json": 0o1600,
        ".claude": 0o1700,
        ".gemini": 0o1700,
    }.items():
        (workspace.path / name).chmod(mode)

    assert set(workspace.take().manifest.files) == {b".gemini", b".gemini/notes.md"}


@pytest.mark.parametrize(
    ("path", "covered", "tracked_files_covered"),
    [
        *[(path, True, True) for path in ("docs", "src/a.py", "src/absent.py", "link-inside", "src/../docs")],
        *[(path, False, True) for path in ("src", "data")],
        *[(path, False, False) for path in (".", "media", "media/large.bin", "src/__pycache__/a.pyc", ".git/config")],
        *[(path, False, False) for path in ("..", "../project2", "link-outside", "link-outside/file", "made-later")],
    ],
)
def test_a_snapshot_covers_only_what_undo_could_bring_back(path, covered, tracked_files_covered, covering):
    workspace, snapshot = covering
    absolute = f"{workspace.path}/{path}"

    assert (snapshot.covers(absolute), snapshot.covers(absolute, tracked_only=True)) == (covered, tracked_files_covered)


@pytest.fixture(scope="module")
def covering(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("covering"), limits=SnapshotLimits(file_bytes=100))
    workspace.write({"docs/a.md": "", "src/a.py": "", "media/large.bin": bytes(101)})
    commit_all(workspace.path)
    workspace.write({"src/__pycache__/a.pyc": "", "data/large.bin": bytes(101), "docs/nested/.git/HEAD": ""})
    (workspace.path / "link-inside").symlink_to("docs")
    (workspace.path / "link-outside").symlink_to("..")
    snapshot = workspace.take()
    workspace.write({"made-later": ""})
    return workspace, snapshot


def test_with_an_unreadable_index_no_left_out_folder_is_taken_to_be_untracked(workspace):
    workspace.write({".git/index": "damaged, and long enough for git to read its signature", "node_modules/a.js": ""})

    assert not workspace.take().covers(str(workspace.path), tracked_only=True)


@pytest.mark.parametrize("folder", ["users/me", "users", "link", "/"])
def test_a_home_folder_gets_no_snapshot(folder, tmp_path, monkeypatch):
    write(tmp_path, {"users/me/.ssh/key": ""})
    (tmp_path / "link").symlink_to("users/me")
    monkeypatch.setenv("HOME", str(tmp_path / "users/me"))

    with pytest.raises(SnapshotError, match="whole home folder"):
        GitSnapshots(tmp_path / "snapshots").take(str(tmp_path / folder))

    assert not (tmp_path / "snapshots").exists()


@pytest.mark.parametrize(
    ("limits", "message"), [({"files": 2}, "more than 2 files"), ({"snapshot_bytes": 10**6}, "more than 1 MB")]
)
def test_a_workspace_that_is_too_large_gets_no_snapshot(limits, message, tmp_path):
    workspace = Workspace(tmp_path, limits=SnapshotLimits(**limits))
    workspace.write(dict.fromkeys(["a", "b/c", "b/d"], bytes(400_000)))

    with pytest.raises(SnapshotError, match=message):
        workspace.take()


def test_each_failure_says_what_is_wrong(workspace, tmp_path, monkeypatch):
    write(tmp_path, {"file": ""})
    with pytest.raises(SnapshotError, match="not a folder on this machine"):
        workspace.snapshots.take(str(tmp_path / "absent"))
    with pytest.raises(SnapshotError, match="file: File exists"):
        GitSnapshots(tmp_path / "file").take(str(workspace.path))
    workspace.write({"git": "#!/bin/sh"})
    (workspace.path / "git").chmod(0o755)
    monkeypatch.chdir(workspace.path)
    monkeypatch.setenv("PATH", ".")
    with pytest.raises(SnapshotError, match="need git"):
        workspace.take()


def test_only_the_owner_can_read_the_snapshots(workspace):
    workspace.write({".env": "KEY=1"})

    workspace.run({".env": None})
    workspace.undo()

    modes = {path: mode for path, (mode, _) in state_of(workspace.folder).items()} | {
        ".": workspace.folder.stat().st_mode
    }
    assert [path for path, mode in modes.items() if mode & (stat.S_IRWXG | stat.S_IRWXO)] == []


def test_snapshots_taken_at_once_are_all_whole(workspace):
    workspace.write({f"file{number}": str(number) for number in range(50)})

    def take(number):
        workspace.write({f"file{number}": "changed"})
        return GitSnapshots(workspace.folder).take(str(workspace.path))

    with ThreadPoolExecutor(8) as pool:
        snapshots = list(pool.map(take, range(8)))

    with workspace.snapshots.history(str(workspace.path)) as history:
        assert [history.manifest(each.id) for each in snapshots] == [each.manifest for each in snapshots]
        git(history.repository.folder, "fsck", "--full")


def test_a_lock_holds_while_its_process_lives_and_no_longer(workspace):
    workspace.take()
    [repository] = workspace.folder.iterdir()
    script = """import sys; from checkrein.sandbox.snapshots import *
with GitSnapshots(sys.argv[1]).history(sys.argv[2]): input("locked\\n")"""
    command = [sys.executable, "-c", script, workspace.folder, workspace.path]

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(SnapshotError, match="Another checkrein process"), locked_repository(repository, 0):
            pass
        holder.kill()

    assert workspace.take().id
