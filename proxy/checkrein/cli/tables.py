"""Tables for the terminal."""

from datetime import datetime
from typing import Any

from checkrein.core.text import printable
from checkrein.runs.costs import cost_in_words


def runs_table(found: list[dict[str, Any]]) -> str:
    rows = [_run_row(run) for run in found]
    return as_table([list(rows[0]), *(list(row.values()) for row in rows)]) if rows else ""


def _run_row(run: dict[str, Any]) -> dict[str, str]:
    """A proxy of an older release may be serving, so the newer fields may be missing."""
    return {
        "RUN": run["id"],
        "STARTED": local_time(run["started_at"], "%m-%d %H:%M"),
        "NAME": run["name"] or "-",
        "STATE": state_in_words(run) + (" (unguarded)" if run.get("unguarded") else ""),
        "STOP REASON": run["stop_reason"] or "-",
        "TURNS": str(run["turns"]),
        "CALLS": str(run["tool_calls"]),
        "TOKENS": tokens_in_words(run),
        "USD": cost_in_words(run["usd"], run.get("priced", "exact" if run["usd"] else "unknown"), unit=""),
        "DENIALS": str(run["denials"]),
        "AGENT": run["agent"] or "-",
        "WORKSPACE": run.get("workspace") or "-",
    } | ({"MATCH": _match_in_words(run["match"])} if run.get("match") else {})


def _match_in_words(match: dict[str, Any]) -> str:
    verdict = match["verdict"] if match["enforced"] or match["verdict"] == "allow" else f"would {match['verdict']}"
    what = f"{match['tool']} {match['text']}".strip() if match["tool"] else f"a request for {match['model']}"
    return f"{verdict} {what}" + (f" (and {match['count'] - 1:,} more)" if match["count"] > 1 else "")


def state_in_words(run: dict[str, Any]) -> str:
    return "orphaned" if run.get("orphaned") else str(run["state"])


def tokens_in_words(counted: dict[str, Any]) -> str:
    return f"{'~' if counted['estimated'] else ''}{counted['input_tokens'] + counted['output_tokens']:,}"


def local_time(timestamp: str, format: str) -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime(format)


def as_table(rows: list[list[str]]) -> str:
    rows = [[printable(cell, 300) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
