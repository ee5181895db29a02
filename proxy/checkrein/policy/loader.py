"""From a policy file and its includes to the policy in force: read, combine, check and test."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from checkrein.core.text import digest
from checkrein.core.yamlfile import FileError, Place, suggestion
from checkrein.policy import policy_tests
from checkrein.policy.combining import CombinedPolicy, combine
from checkrein.policy.conditions import Condition
from checkrein.policy.decider import Policy
from checkrein.policy.includes import FileReader, SourceFile, Sources
from checkrein.policy.lint.ineffective import ineffective_in
from checkrein.policy.lint.unmatchable import warnings_in
from checkrein.policy.overrides import check_overrides
from checkrein.policy.packs import PACK_PREFIX, first_release, pack_name, packs_folder
from checkrein.policy.patterns.paths import Site

__all__ = ["Sources", "TestResult", "load_and_test", "load_policy", "packs_folder", "run_tests"]


class TestResult(NamedTuple):
    file: str
    problems: list[str]  # Empty if it passed.
    outdated: list[str]  # Those of the problems that expect a doubt about a call that is now understood.

    @property
    def fatal(self) -> list[str]:
        return [problem for problem in self.problems if problem not in self.outdated]


class _Loaded(NamedTuple):
    top: SourceFile
    policy: CombinedPolicy
    results: list[TestResult]

    @property
    def failures(self) -> list[str]:
        return [problem for result in self.results for problem in result.problems]

    @property
    def is_usable(self) -> bool:
        return not any(result.fatal for result in self.results)


def load_policy(reference: str, sources: Sources | None = None, site: Site | None = None) -> CombinedPolicy:
    """Load a file or `pack:NAME`, or raise FileError. `sources` is filled either way.

    A file that is in `sources` already is taken from there.
    """
    policy, results = load_and_test(reference, sources, site)
    if problems := [problem for result in results for problem in result.fatal]:
        raise FileError(problems)
    return policy


def load_and_test(
    reference: str, sources: Sources | None = None, site: Site | None = None
) -> tuple[CombinedPolicy, list[TestResult]]:
    """The policy even if its tests fail. If they pass only with older packs, it has those, and a warning."""
    site = site or Site(str(Path.cwd()))
    read: Sources = dict(sources or {})
    try:
        loaded = current = _load(reference, read, site)
        warnings = []
        if current.failures and (older := _with_older_packs(reference, read, site, current)):
            loaded, pinned = older
            still_failing = set(loaded.failures)
            warnings += _older_pack_warnings([each for each in current.failures if each not in still_failing], pinned)
    finally:
        if sources is not None:
            sources.update(read)
    warnings += [_outdated_warning(problem) for result in loaded.results for problem in result.outdated]
    warnings += _warnings(loaded.top, loaded.policy)
    return replace(loaded.policy, warnings=tuple(dict.fromkeys(warnings))), loaded.results


def _load(reference: str, sources: Sources, site: Site, pinned: Collection[str] = ()) -> _Loaded:
    reader = FileReader(sources, pinned)
    top = reader.read(reference)
    files = list(dict.fromkeys(top.with_includes()))
    for file in files:
        check_overrides(file)
        _check_stated_answers(file)
    site = site._replace(policy_files=(*site.policy_files, *(str(path.absolute()) for path in reader.used)))
    policy = combine(top, digest(*(raw.hex() for raw in reader.used.values()))[:12], site)
    _check_labels(files)
    _check_facts(files)
    _check_upstreams(files, policy)
    return _Loaded(top, policy, [result for file in files if file.written.tests for result in run_tests(file, policy)])


def _with_older_packs(
    reference: str, sources: Sources, site: Site, current: _Loaded
) -> tuple[_Loaded, list[str]] | None:
    """The policy with as few packs as possible put back to their first release, if that makes its tests pass."""

    def passing(pinned: list[str]) -> _Loaded | None:
        try:
            loaded = _load(reference, sources, site, pinned)
        except FileError:  # An override may name a rule that the older pack lacks.
            return None
        is_better = not current.is_usable or len(loaded.failures) < len(current.failures)
        return loaded if loaded.is_usable and is_better else None

    includes = (each for file in current.top.with_includes() if not file.is_pack for each in file.written.include)
    packs = sorted({name for each in includes if (name := pack_name(each)) and first_release(name)})
    for count in range(1, len(packs) + 1):
        for pinned in map(list, combinations(packs, count)):
            if loaded := passing(pinned):
                return loaded, pinned
    return None


def _older_pack_warnings(failures: list[str], pinned: list[str]) -> list[str]:
    current = " and ".join(f"{PACK_PREFIX}{name}" for name in pinned)
    older = " and ".join(f"{PACK_PREFIX}{first_release(name)}" for name in pinned)
    return [
        f"{failure.rstrip('.')}. This test fails with the current {current} and passes with {older}, "
        'so the older one is in force. To get the current one, change the test or add "overrides". '
        f"To keep the older one, include {older}."
        for failure in failures
    ]


def _outdated_warning(failure: str) -> str:
    return (
        f"{failure.rstrip('.')}. This test seems to expect a doubt, and checkrein now understands the call, "
        "so the policy still loads. Change the test, or add a rule if the call should be stopped."
    )


def _check_labels(files: list[SourceFile]) -> None:
    given = {label for file in files for rule in file.written.rules for label in rule.label}
    given |= {label for file in files for check in file.written.checks for label in check.label}
    for file in files:
        for position, rule in enumerate(file.written.rules):
            for label in set(rule.labelled) - given:
                cause = f'no rule gives the label "{label}". {suggestion(label, given) if given else ""}'
                raise FileError([file.document.problem(("rules", position, "labelled"), cause.rstrip())])


def _check_facts(files: list[SourceFile]) -> None:
    kept = {name for file in files for name in file.written.facts}
    for file in files:
        conditions: dict[tuple[str | int, ...], Condition | None] = {("answer", "accept"): file.written.answer.accept}
        for position, rule in enumerate(file.written.rules):
            conditions |= {("rules", position, "when"): rule.when, ("rules", position, "unless"): rule.unless}
        for place, condition in conditions.items():
            for name in filter(None, condition.fact_names if condition else ()):
                if name not in kept:
                    cause = f'there is no fact "{name}". {suggestion(name, kept) if kept else "Define it under facts."}'
                    raise FileError([file.document.problem(place, cause)])


def _check_upstreams(files: list[SourceFile], policy: CombinedPolicy) -> None:
    """Only a proxy knows its upstreams. A check that an override has switched off needs none."""
    known, active = policy.site.upstreams, [each.written for each in policy.checks]
    for file in files if known else ():
        checks, summary_model = enumerate(file.written.checks), file.written.context.summary_model
        models: dict[Place, str | None] = {("checks", at, "model"): each.model for at, each in checks if each in active}
        if summary_model == policy.settings.context.summary_model:
            models["context", "summary_model"] = summary_model
        for place, model in models.items():
            if model and (name := model.partition("/")[0]).lower() not in known:
                cause = f'no upstream is named "{name}". {suggestion(name, known)} Add one with --upstream NAME=URL.'
                raise FileError([file.document.problem(place, cause)])


def _check_stated_answers(file: SourceFile) -> None:
    known = [id for each in file.with_includes() for id in each.rule_ids("checks")]
    for position, test in enumerate(file.written.tests):
        for id in (id for step in test.steps or [test] for id in step.checks if id not in known):
            cause = f'there is no check "{id}". {suggestion(id, known) if known else "Define it under checks."}'
            raise FileError([file.document.problem(("tests", position), cause)])


def _warnings(top: SourceFile, policy: CombinedPolicy) -> Iterator[str]:
    for file in dict.fromkeys(top.with_includes()):
        for place, cause in warnings_in(file.written, policy.shapes_of):
            yield file.document.problem(place, cause)
    yield from ineffective_in(policy)


def run_tests(
    file: SourceFile, whole: CombinedPolicy, as_served: Callable[[CombinedPolicy], Policy] = lambda alone: alone
) -> Iterator[TestResult]:
    """Against the file and its includes alone. If they set no default, the whole policy's is used."""
    # A pack's tests must not depend on where this user keeps the policy or the store.
    site = Site(policy_tests.WORKSPACE) if file.is_pack else whole.site._replace(workspace=policy_tests.WORKSPACE)
    alone = as_served(combine(file, whole.revision, site, whole.default))
    for position, test in enumerate(file.written.tests):
        result = TestResult(file.document.name, [], [])
        for step, cause, expected_a_doubt in policy_tests.run_test(alone, test):
            place = ("tests", position) if step is None else ("tests", position, "steps", step)
            result.problems.append(file.document.problem(place, cause.rstrip()))
            if expected_a_doubt:
                result.outdated.append(result.problems[-1])
        yield result
