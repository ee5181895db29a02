"""checkrein eval"""

from pathlib import Path
from typing import Any

import click

from checkrein.cli import options

FAILED = 1
_FILE = click.Path(path_type=Path, readable=False)


@click.command("eval", short_help="Run an agent on a fixed set of tasks.")
@click.option("--repeat", metavar="N", type=options.COUNT, default=1, help="Run each task this often.  [default: 1]")
@click.option(
    "--timeout",
    metavar="TIME",
    type=options.DURATION,
    help="End and fail a task after this, unless it has its own.  [default: the policy's limits.run.time, or 10m]",
)
@click.option("--save", metavar="FILE", type=_FILE, help="Save the results as a baseline.")
@click.option("--against", metavar="FILE", type=_FILE, help="Show this baseline beside the results, and any drift.")
@click.option("--junit", metavar="FILE", type=_FILE, help="Write the results as JUnit XML.")
@options.agent_settings
@click.argument("tasks_file", metavar="TASKS", type=_FILE)
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True)
@click.pass_context
def eval_tasks(
    context: click.Context,
    /,
    tasks_file: Path,
    command: tuple[str, ...],
    repeat: int,
    timeout: float | None,
    save: Path | None,
    against: Path | None,
    junit: Path | None,
    **given: Any,
) -> None:
    """Run COMMAND for each task in the YAML file TASKS, with the task's prompt in place of {prompt}.

    Each attempt runs as under exec, in a session of its own. Prints the pass rate, turns and cost of each task, and
    exits with 1 if any attempt failed.
    """
    from checkrein.cli.eval.baseline import Baseline, read_baseline
    from checkrein.cli.eval.files import check_outputs, write_file
    from checkrein.cli.eval.junit import junit_xml
    from checkrein.cli.eval.prompts import check_command
    from checkrein.cli.eval.report import report
    from checkrein.cli.eval.runner import Runner
    from checkrein.cli.eval.tasks import read_tasks
    from checkrein.cli.exec.launcher import open_launcher

    tasks, before = read_tasks(tasks_file), read_baseline(against) if against else None
    check_command(command)
    check_outputs(tasks_file, against, save, junit)
    with open_launcher(command, **given) as launcher:
        results = Runner(launcher, command, timeout).run(tasks, repeat)
    now = Baseline.of(results)
    if now.tasks:
        click.echo(report(results, now, before))
    if junit:
        write_file(junit, junit_xml(tasks_file.name, results))
    if results.cut_short:
        click.echo(results.cut_short.reason + (" No baseline was saved." if save else ""), err=True)
        context.exit(results.cut_short.exit_code)
    if save:
        write_file(save, now.as_file())
    context.exit(FAILED if any(each.failure for each in results.attempts) else 0)
