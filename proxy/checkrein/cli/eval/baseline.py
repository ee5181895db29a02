"""The figures of each task, as a file. It has all that a comparison needs, so it does not depend on any store."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field

from checkrein.cli.admin_client import Json
from checkrein.cli.eval.files import name_of, read_file
from checkrein.cli.eval.results import Attempt, Results
from checkrein.cli.eval.tasks import TaskId, refuse_repeated_ids
from checkrein.core.sections import ANY_CASE, Count, Dollars, Section, listed
from checkrein.core.text import digest
from checkrein.core.usage import Priced
from checkrein.core.yamlfile import Document, FileError, fold_key
from checkrein.runs.costs import least_known

_Words = Annotated[list[str], BeforeValidator(listed)]


class TaskFigures(Section):
    """Turns and dollars are sums over the attempts. A task that never reached the proxy has no `system_prompts`."""

    id: TaskId
    fingerprint: str
    attempts: Annotated[Count, Field(ge=1)]
    passed: Count
    turns: Count
    usd: Dollars
    priced: Annotated[Priced, ANY_CASE]
    served_models: _Words
    system_prompts: _Words
    tool_set: str


class Baseline(Section):
    version: Annotated[Count, Field(ge=1, le=1)]
    policy_revision: str  # Empty if no attempt reached the proxy.
    baseline_revision: str = ""  # Of the proxy's --baseline, if it has one.
    tasks: Annotated[list[TaskFigures], BeforeValidator(listed)]
    tool_sets: dict[str, dict[str, str]]  # Tasks mostly have the same tools, so each set is written once.

    @classmethod
    def of(cls, results: Results) -> Self:
        tasks, tool_sets = [], {}
        for attempts in filter(None, map(results.attempts_at, results.tasks)):
            tools = dict(sorted(tool for each in attempts for tool in each.tools.items()))
            tasks.append(_figures(attempts, tool_set=digest(json.dumps(tools))))
            tool_sets[tasks[-1].tool_set] = tools
        policies = results.policies.values()
        return cls(
            version=1,
            policy_revision=_revisions(policies),
            baseline_revision=_revisions(each["baseline"] for each in policies if each["baseline"]),
            tasks=tasks,
            tool_sets=tool_sets,
        )

    def as_file(self) -> bytes:
        return json.dumps(self.model_dump(), indent=2, ensure_ascii=False).encode() + b"\n"


def read_baseline(path: Path) -> Baseline:
    """Raises FileError. JSON is read as YAML, which gives each mistake its line."""
    document = Document.parse(name_of(path), _without_tabs(read_file(path)))
    if not (isinstance(document.value, dict) and "tool_sets" in map(fold_key, document.value)):
        raise FileError([document.problem((), "this is not a baseline. Make one with: checkrein eval --save FILE")])
    baseline = document.validate(Baseline)
    refuse_repeated_ids(document, [task.id for task in baseline.tasks])
    for position, task in enumerate(baseline.tasks):
        if task.passed > task.attempts:
            raise FileError([document.problem(("tasks", position, "passed"), '"passed" is more than "attempts".')])
        if task.tool_set not in baseline.tool_sets:
            raise FileError([document.problem(("tasks", position, "tool_set"), 'its set is not in "tool_sets".')])
    return baseline


def _figures(attempts: list[Attempt], tool_set: str) -> TaskFigures:
    return TaskFigures(
        id=attempts[0].task.id,
        fingerprint=attempts[0].task.fingerprint,
        attempts=len(attempts),
        passed=sum(not each.failure for each in attempts),
        turns=sum(each.turns for each in attempts),
        usd=round(sum(each.usd for each in attempts), 6),
        priced=least_known(each.priced for each in attempts),
        served_models=sorted({_served_model(run) for each in attempts for run in each.runs} - {""}),
        system_prompts=sorted({prompt for each in attempts for prompt in each.system_prompts}),
        tool_set=tool_set,
    )


def _revisions(policies: Iterable[Json]) -> str:
    return ", ".join(sorted({each["revision"] for each in policies}))


def _served_model(run: Json) -> str:
    """Some providers do not name it, and then the one that was asked for is all that is known."""
    return str(run["served_model"] or (run["model"] if run["output_tokens"] else ""))


def _without_tabs(raw: bytes) -> bytes:
    """A formatter may indent JSON with tabs, which YAML refuses."""
    return raw.replace(b"\t", b" ") if re.match(rb"(\xef\xbb\xbf)?\s*\{", raw) else raw
