"""What a snapshot costs, in a git repository of 10,000 files with a node_modules beside them."""

import random
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from checkrein.sandbox.snapshots import GitSnapshots

from .tables import table

FILES = 10_000
ROUNDS = 15


def make_workspace(workspace):
    chance = random.Random(0)
    files = [workspace / f"package{number // 500}/module{number // 10}/file{number}.py" for number in range(FILES)]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(chance.randbytes(chance.randrange(4000)).hex("\n", 40))
    for command in (["init", "-q"], ["add", "-A"]):
        subprocess.run(["git", *command], cwd=workspace, check=True)
    (workspace / "node_modules").mkdir()
    time.sleep(2)  # A file that has only just changed is read again by the next snapshot.
    return files


def report():
    with tempfile.TemporaryDirectory() as temporary:
        workspace, folder = Path(temporary, "workspace"), Path(temporary, "snapshots")
        files = make_workspace(workspace)
        snapshots = GitSnapshots(folder)

        def take_ms(changed):
            for file in changed:
                file.write_text(f"{file.read_text()}\n# changed")
            started = time.perf_counter()
            snapshots.take(str(workspace))
            return 1000 * (time.perf_counter() - started)

        def stored_kb():
            return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1000

        rows = []
        for name, rounds in {
            "The first": [[]],
            "No file changed": [[]] * ROUNDS,
            "One file changed": [[file] for file in files[:ROUNDS]],
            "100 files changed": [files[start::100] for start in range(ROUNDS)],
        }.items():
            before = stored_kb()
            times = [take_ms(changed) for changed in rounds]
            rows.append([name, median(times), max(times), (stored_kb() - before) / len(rounds)])
    return table([f"A snapshot of {FILES:,} files", "Median, ms", "Slowest, ms", "Stored, kB"], rows)
