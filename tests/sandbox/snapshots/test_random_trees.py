"""Random trees come back exactly. Set SNAPSHOT_ROUNDS for a longer run."""

import os
import subprocess
import sys

import pytest

from tests.sandbox.snapshots.workspace import BOUND_BY_PERMISSIONS

ROUNDS = int(os.environ.get("SNAPSHOT_ROUNDS", "1"))
SEEDS = {"undo_and_redo": 6, "forced_undo": 10, "applied_diff": 6, "killed_snapshots": 3, "killed_undos": 2}


@pytest.mark.parametrize("scenario", SEEDS)
def test_random_trees_are_restored_exactly(scenario, tmp_path, pytestconfig):
    seeds = map(str, range(SEEDS[scenario] * ROUNDS))
    program = [sys.executable, "-m", "tests.sandbox.snapshots.random_trees", tmp_path, scenario, *seeds]

    result = subprocess.run(
        [*BOUND_BY_PERMISSIONS, *program], cwd=pytestconfig.rootpath, capture_output=True, text=True
    )

    assert result.returncode == 0, result.stderr
