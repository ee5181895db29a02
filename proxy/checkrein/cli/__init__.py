"""The command line, with a file for each command. A command imports what is slow only when it runs."""

import gc
from typing import Any

import click

from checkrein.cli.approvals import approvals
from checkrein.cli.audit import audit
from checkrein.cli.console import console
from checkrein.cli.demo import demo
from checkrein.cli.diff import diff
from checkrein.cli.doctor import doctor
from checkrein.cli.eval import eval_tasks
from checkrein.cli.exec import exec_agent
from checkrein.cli.init import init
from checkrein.cli.keys import keys
from checkrein.cli.pause import pause, resume
from checkrein.cli.policy import policy
from checkrein.cli.report import report
from checkrein.cli.runs import runs
from checkrein.cli.serve import serve
from checkrein.cli.undo import undo
from checkrein.core.errors import SetupError


class _MainGroup(click.Group):
    """Prints a SetupError as its message alone, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            click.echo(error, err=True)
            ctx.exit(1)


@click.group(
    cls=_MainGroup,
    commands=[
        serve,
        console,
        demo,
        init,
        doctor,
        exec_agent,
        eval_tasks,
        policy,
        runs,
        report,
        diff,
        undo,
        approvals,
        keys,
        pause,
        resume,
        audit,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="checkrein")
def main() -> None:
    """A proxy between an agent and its model provider: tool policy, output caps, budgets and traces."""
    gc.set_threshold(500_000)  # Starting makes many objects and little garbage.
