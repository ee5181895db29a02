"""The table that `eval` prints, and what has changed since the baseline."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from checkrein.cli.eval.baseline import Baseline, TaskFigures
from checkrein.cli.eval.results import Results
from checkrein.cli.tables import as_table
from checkrein.core.figures import count, first_few
from checkrein.core.text import printable
from checkrein.runs.costs import cost_in_words, least_known

_MOST_NAMED = 10


def report(results: Results, now: Baseline, before: Baseline | None) -> str:
    changes = _changes(results, now, before) if before else ()
    return "\n".join([_table(now, before), "", _total(now), *(printable(line, 2000) for line in changes)])


def _table(now: Baseline, before: Baseline | None) -> str:
    if before is None:
        return as_table([["TASK", "PASSED", "TURNS", "COST"], *([task.id, *_cells(task)] for task in now.tasks)])
    earlier = {task.id: _cells(task) for task in before.tasks}
    rows = [["TASK", "PASSED", "WAS", "TURNS", "WAS", "COST", "WAS"]]
    for task in now.tasks:
        pairs = zip(_cells(task), earlier.get(task.id, ["-", "-", "-"]), strict=True)
        rows.append([task.id, *(cell for pair in pairs for cell in pair)])
    return as_table(rows)


def _cells(task: TaskFigures) -> list[str]:
    """Turns and cost are for one attempt, so they compare whatever --repeat was."""
    return [
        _pass_rate(task.passed, task.attempts),
        f"{task.turns / task.attempts:.1f}",
        _cost(task.usd / task.attempts, task.priced),
    ]


def _total(now: Baseline) -> str:
    passed, attempts = sum(task.passed for task in now.tasks), sum(task.attempts for task in now.tasks)
    cost = _cost(sum(task.usd for task in now.tasks), least_known(task.priced for task in now.tasks))
    return f"passed {_pass_rate(passed, attempts)}, failed {attempts - passed}, total cost {cost}"


def _pass_rate(passed: int, attempts: int) -> str:
    """Rounded down, so that only a perfect score is 100%."""
    return f"{passed}/{attempts} ({100 * passed // attempts}%)"


def _cost(usd: float, priced: str) -> str:
    return cost_in_words(max(usd, 0.0001) if usd else 0, priced)  # A tiny cost is not to read as none.


def _changes(results: Results, now: Baseline, before: Baseline) -> Iterator[str]:
    earlier = {task.id: task for task in before.tasks}
    tasks_by_change: defaultdict[str, list[str]] = defaultdict(list)
    for task in now.tasks:
        if not (old := earlier.get(task.id)):
            tasks_by_change["not in the baseline"].append(task.id)
            continue
        for change in (*_changes_of_task(old, task), *_drift(before, old, now, task)):
            tasks_by_change[change].append(task.id)
    if gone := earlier.keys() - {task.id for task in results.tasks}:
        tasks_by_change["only in the baseline"] = sorted(gone)
    for change, ids in tasks_by_change.items():
        yield f"{change} ({count(len(ids), 'task')}: {_names(ids)})"
    if before.policy_revision and now.policy_revision:
        yield from _changes_of_policy(before, now)


def _changes_of_policy(before: Baseline, now: Baseline) -> Iterator[str]:
    if before.policy_revision != now.policy_revision:
        yield f"the policy changed: revision {before.policy_revision} became {now.policy_revision}"
    if (was := before.baseline_revision or "none") != (revision := now.baseline_revision or "none"):
        yield f"the baseline policy changed: revision {was} became {revision}"


def _changes_of_task(old: TaskFigures, new: TaskFigures) -> Iterator[str]:
    if new.passed * old.attempts < old.passed * new.attempts:
        yield "the pass rate fell"
    if old.fingerprint != new.fingerprint:
        yield "the task's prompt or accept was edited"


def _drift(before: Baseline, old: TaskFigures, now: Baseline, new: TaskFigures) -> Iterator[str]:
    """An attempt that ends early shows less of its agent, so only a prompt or model that is new counts."""
    if old.served_models and not set(new.served_models) <= set(old.served_models):
        yield f"drift in the served model: {_names(old.served_models)} became {_names(new.served_models)}"
    if not (old.system_prompts and new.system_prompts):
        return
    if not set(new.system_prompts) <= set(old.system_prompts):
        yield "drift in the system prompt"
    was, tools = before.tool_sets[old.tool_set], now.tool_sets[new.tool_set]
    differences = {
        "added": tools.keys() - was.keys(),
        "removed": was.keys() - tools.keys(),
        "changed": {name for name in tools.keys() & was.keys() if tools[name] != was[name]},
    }
    if parts := [f"{how} {_names(sorted(names))}" for how, names in differences.items() if names]:
        yield f"drift in the tools: {'; '.join(parts)}"


def _names(names: Sequence[str]) -> str:
    return first_few(names, _MOST_NAMED)
