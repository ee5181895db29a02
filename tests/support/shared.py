"""Recorded traffic and real runs, which are kept beside the repository and not in it."""

import json
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[3] / "shared"


def read_lines(folder):
    paths = sorted((SHARED / folder).rglob("*.jsonl"))
    if not paths:
        pytest.skip(f"../shared/{folder} is not here")
    return [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]


def shell_commands():
    """To be judged, and never executed."""
    calls = (
        call["function"]
        for run in read_lines("trajectories")
        for message in run["messages"]
        for call in message.get("tool_calls") or []
    )
    return [json.loads(call["arguments"])["command"] for call in calls if call["name"] == "bash"]
