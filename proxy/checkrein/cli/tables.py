"""Tables for the terminal."""

from datetime import datetime
from typing import Any

from checkrein.core.text import printable
from checkrein.runs.costs import cost_in_words


def runs_table(found: list[dict[str, Any]]) -> str:
    rows = [["RUN", "STARTED", "NAME", "STATE", "STOP REASON", "TURNS", "CALLS", "TOKENS", "USD"]]
    for run in found:
        tokens = f"{'~' if run['estimated'] else ''}{run['input_tokens'] + run['output_tokens']:,}"
        outcome = [state_in_words(run), run["stop_reason"] or "-"]
        figures = [str(run["turns"]), str(run["tool_calls"]), tokens, cost_in_words(run["usd"], run["priced"], unit="")]
        rows.append([run["id"], local_time(run["started_at"], "%m-%d %H:%M"), run["name"] or "-", *outcome, *figures])
    return as_table(rows)


def state_in_words(run: dict[str, Any]) -> str:
    return "orphaned" if run.get("orphaned") else str(run["state"])


def local_time(timestamp: str, format: str) -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime(format)


def as_table(rows: list[list[str]]) -> str:
    rows = [[printable(cell, 300) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
