"""checkrein policy"""

import json
from typing import TYPE_CHECKING

import click

from checkrein.cli.policy.baseline import baseline_option
from checkrein.cli.policy.explain import explain
from checkrein.cli.policy.importing import import_policy
from checkrein.cli.policy.recorded import replay, suggest
from checkrein.cli.policy.serve import serve
from checkrein.core.figures import count

if TYPE_CHECKING:
    from checkrein.policy.decider import Policy

FAILED, UNUSABLE = 1, 2


@click.group(commands=[explain, import_policy, replay, suggest, serve])
def policy() -> None:
    """Work on a policy file."""


@policy.command()
@click.argument("file", required=False)
@baseline_option
def check(file: str | None, baseline: str | None) -> None:
    """Check FILE and its includes. Exits 1 with the file, line and cause of each mistake.

    These get a warning, and the file still loads: a pattern that can match nothing, an allow or an override that can
    never take effect, tests that pass only with an older pack, a setting that the baseline overrules, and a rule of
    the baseline that is only reported.
    """
    from checkrein.policy.baseline import load_baseline, with_baseline
    from checkrein.policy.loader import load_policy

    if not (file or baseline):
        raise click.UsageError("Give FILE, --baseline or both.")
    floor = load_baseline(baseline) if baseline else None
    if floor:
        _say_that_it_loads(f"the baseline {baseline}", floor)
    if file:
        loaded = load_policy(file)
        _say_that_it_loads(file, with_baseline(floor, loaded).own if floor else loaded)


def _say_that_it_loads(name: str, loaded: "Policy") -> None:
    rules = count(len({id(active.rule) for active in loaded.rules}), "rule")
    for warning in loaded.warnings:
        click.echo(f"warning: {warning}")
    outcome = f"loads with {count(len(loaded.warnings), 'warning')}" if loaded.warnings else "ok"
    click.echo(f"{name}: {outcome}, {rules}, default {loaded.default}{'' if loaded.enforced else ', in report mode'}")


@policy.command()
@click.argument("files", nargs=-1, required=True)
@baseline_option
@click.pass_context
def test(context: click.Context, files: tuple[str, ...], baseline: str | None) -> None:
    """Run the tests of FILES and their includes. With --baseline, they must hold beside it.

    Exits 0 if all pass, 1 if any fails, and 2 if a file has some other mistake.
    """
    from checkrein.core.yamlfile import FileError
    from checkrein.policy.baseline import load_baseline, run_tests_beside
    from checkrein.policy.loader import load_and_test

    code = 0
    for file in files:
        try:
            loaded, results = load_and_test(file)
            if baseline:
                results = run_tests_beside(load_baseline(baseline), loaded)
        except FileError as error:
            click.echo(error, err=True)
            code = UNUSABLE
            continue
        for warning in loaded.warnings:
            click.echo(f"warning: {warning}")
        failed = [result for result in results if result.problems]
        for result in failed:
            click.echo("\n".join(result.problems))
        click.echo(
            f"{file}: {len(results) - len(failed)} passed, {len(failed)} failed" if results else f"{file}: no tests"
        )
        code = max(code, FAILED if failed else 0)
    context.exit(code)


@policy.command()
def schema() -> None:
    """Print the JSON Schema of a policy file, for editors."""
    from checkrein.policy.schema import json_schema

    click.echo(json.dumps(json_schema(), indent=2))
