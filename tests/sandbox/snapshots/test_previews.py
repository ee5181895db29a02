"""The diffs that a run's page shows."""

import random
import subprocess

import pytest

from checkrein.core.masking import MASK, Masker
from checkrein.sandbox.snapshots import GitSnapshots, previews
from checkrein.sandbox.snapshots.timeline import SnapshotSpan


@pytest.fixture
def compare(tmp_path):
    """From two sets of files to their previews, by path."""
    snapshots, root = GitSnapshots(tmp_path / "snapshots"), tmp_path / "work"
    root.mkdir()

    def save(files):
        for path in root.iterdir():
            path.unlink()
        for name, content in files.items():
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return snapshots.take(str(root)).id

    def compare(before, after):
        span = SnapshotSpan(1, save(before), save(after))
        with snapshots.history(str(root)) as history:
            files = previews.preview(history.repository, history.changes_in([span]).changes, Masker())
        return {file.path: file for file in files}

    return compare


def test_each_diff_turns_the_old_text_into_the_new(compare, tmp_path):
    chance = random.Random(7)
    lines = ["a\n", "b\r\n", "\n", "@@ -1 +1 @@\n", "-- é\n", "\\ x\n", "\x0c\u2028\n", "+++ c\n"]
    before = {f"{number}.txt": chance.choices(lines, k=chance.randrange(1, 40)) for number in range(25)}
    after = {
        name: [chance.choice(lines) if chance.random() < 0.1 else line for line in text] + ["end"]
        for name, text in before.items()
    }
    before, after = ({name: "".join(text) for name, text in side.items()} for side in (before, after))

    files = compare(before, after)

    (folder := tmp_path / "patched").mkdir()
    for name, text in before.items():
        (folder / name).write_bytes(text.encode())
    patch = "".join(f"--- a/{name}\n+++ b/{name}\n{file.diff}\n" for name, file in files.items())
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch.encode(), cwd=folder, check=True)
    assert {path.name: path.read_bytes().decode() for path in folder.iterdir()} == after


def test_a_line_from_the_middle_of_a_private_key_is_masked(compare):
    body = [f"{'Qk9EWQ' * 10}{number:04}" for number in range(20)]

    def key(lines):
        return "\n".join(["-----BEGIN PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----\n"])

    (file,) = compare({"key": key(body)}, {"key": key([*body[:10], body[10][::-1], *body[11:]])}).values()

    assert {line[1:] for line in file.diff.split("\n")[1:]} == {MASK}
    assert (file.added, file.removed) == (1, 1)


def test_what_is_left_out_is_said(compare):
    after = {
        "empty": "",
        "huge": "x" * (previews.MOST_BYTES_OF_A_FILE + 1),
        "image": b"\x89PNG\0",
        "latin": b"caf\xe9\n",
        "wide": "x" * 5000,
        **{f"z{number}": "line\n" * 1500 for number in range(7)},
    }

    files = compare({"gone": "a\nb\n"}, after)

    assert (files["gone"].status, files["gone"].diff) == ("deleted", "@@ -1,2 +0,0 @@\n-a\n-b")
    assert (files["empty"].status, files["latin"].diff) == ("added", "@@ -0,0 +1,1 @@\n+caf\ufffd")
    for name, told in (
        ("huge", "too large"),
        ("image", "not text"),
        ("wide", "a part"),
        ("z0", "a part"),
        ("z6", "no room"),
    ):
        assert told in files[name].note
    assert files["z0"].added == 1500
    assert sum(len(file.diff.splitlines()) for file in files.values()) == previews.MOST_LINES
