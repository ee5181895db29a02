"""checkrein runs compare"""

import difflib
import json
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import click

from checkrein.cli import options
from checkrein.cli.admin_client import Json
from checkrein.cli.records import open_records, with_events
from checkrein.cli.tables import state_in_words
from checkrein.core.errors import SetupError
from checkrein.core.text import printable

DIFFERENT, UNUSABLE = 1, 2


@click.command(short_help="Show how two runs or sessions differ.")
@click.argument("a")
@click.argument("b")
@click.option(
    "--tolerance",
    default=25,
    type=options.int_range(0),
    show_default=True,
    metavar="PERCENT",
    help="How many more turns, tokens and dollars B may use.",
)
@click.option(
    "--calls",
    default="tools",
    type=click.Choice(["args", "tools", "ignore"]),
    show_default=True,
    help="What must be the same about the calls.",
)
@options.as_json
@options.records
@click.pass_context
def compare(
    context: click.Context, /, a: str, b: str, tolerance: int, calls: str, as_json: bool, **source: Any
) -> None:
    """Compare B with A. Each is a run, a session, or a file from `runs export`. Runs are paired in order.

    Exits 0 if outcomes and calls are the same and B is within the tolerance, 1 if not, and 2 if one cannot be read.
    """
    try:
        sides = [
            sorted(map(_RunSummary.from_export, _load_runs(each, source)), key=lambda run: run.id) for each in (a, b)
        ]
    except SetupError as error:
        click.echo(error, err=True)
        context.exit(UNUSABLE)
    pairs = [_compare(one, other, tolerance, calls) for one, other in zip_longest(*sides)]
    click.echo(json.dumps(pairs, indent=2) if as_json else "\n\n".join(map(_describe, pairs)))
    context.exit(DIFFERENT if any(pair["differences"] for pair in pairs) else 0)


class _CallSummary(NamedTuple):
    tool: str
    digest: str
    text: str


class _RunSummary(NamedTuple):
    id: str
    outcome: str
    figures: dict[str, float]
    calls: list[_CallSummary]
    drift: list[str]
    priced: str

    @classmethod
    def from_export(cls, run: Json) -> "_RunSummary":
        try:
            calls = [
                _CallSummary(
                    each["tool"], each["digest"], f"{each['tool']} {json.dumps(each.get('args', each['digest'][:8]))}"
                )
                for each in run["events"]
                if each["type"] == "call.proposed"
            ]
            figures = {"turns": run["turns"], "tokens": run["input_tokens"] + run["output_tokens"], "usd": run["usd"]}
            return cls(
                run["id"],
                run["stop_reason"] or state_in_words(run),
                figures,
                calls,
                run.get("drift", []),
                run.get("priced", "exact"),
            )
        except (LookupError, TypeError):
            raise SetupError("A line is not a run, as `checkrein runs export` writes them.") from None


def _load_runs(name: str, source: dict[str, Any]) -> Iterator[Json]:
    if name.endswith(".jsonl"):
        try:
            yield from map(json.loads, filter(bytes.strip, Path(name).read_bytes().splitlines()))
        except (OSError, ValueError) as error:
            raise SetupError(f"Cannot read {printable(name)}: {getattr(error, 'strerror', error)}.") from None
        return
    with open_records(**source) as records:
        for run in list(records.runs(session=name)) or [records.run(name)]:
            yield with_events(records, run)


def _compare(a: _RunSummary | None, b: _RunSummary | None, tolerance: int, strictness: str) -> dict[str, Any]:
    if not (a and b):
        return {"a": a and a.id, "b": b and b.id, "differences": ["missing"], "figures": {}, "calls": [], "drift": []}
    differences = ["outcome"] if a.outcome != b.outcome else []
    differences += [key for key, before in a.figures.items() if b.figures[key] > before * (1 + tolerance / 100)]
    if _compared_calls(a, strictness) != _compared_calls(b, strictness):
        differences.append("calls")
    figures: dict[str, list[Any]] = {"outcome": [a.outcome, b.outcome], "calls": [len(a.calls), len(b.calls)]}
    figures |= {key: [a.figures[key], b.figures[key]] for key in a.figures}
    if not a.priced == b.priced == "exact":
        figures["priced"] = [a.priced, b.priced]
    calls = _diff_calls(a.calls, b.calls)
    return {"a": a.id, "b": b.id, "differences": differences, "figures": figures, "calls": calls, "drift": b.drift}


def _compared_calls(run: _RunSummary, strictness: str) -> list[object]:
    if strictness == "ignore":
        return []
    return [(call.tool, call.digest) if strictness == "args" else call.tool for call in run.calls]


def _diff_calls(a: list[_CallSummary], b: list[_CallSummary]) -> list[str]:
    matcher = difflib.SequenceMatcher(None, [call.digest for call in a], [call.digest for call in b], autojunk=False)
    lines = []
    for kind, a_from, a_to, b_from, b_to in matcher.get_opcodes():
        if kind != "equal":
            lines += [f"- {call.text}" for call in a[a_from:a_to]]
            lines += [f"+ {call.text}" for call in b[b_from:b_to]]
    return lines


def _describe(pair: dict[str, Any]) -> str:
    verdict = (
        f"differs in {', '.join(pair['differences'])}" if pair["differences"] else "the same, within the tolerance"
    )
    lines = [f"{pair['a'] or 'no run'} -> {pair['b'] or 'no run'}: {verdict}"]
    lines += [f"  {key:<8} {before} -> {after}" for key, (before, after) in pair["figures"].items()]
    if pair["drift"]:
        lines.append(f"  drift    {', '.join(pair['drift'])}")
    return "\n".join(printable(line, 200) for line in [*lines, *(f"  {call}" for call in pair["calls"])])
