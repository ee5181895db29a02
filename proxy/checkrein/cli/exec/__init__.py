"""checkrein exec"""

import secrets
from typing import Any

import click

from checkrein.cli import options
from checkrein.cli.exec.summary import events_for_summary, failures_in, summary

STOPPED = 3


@click.command("exec", short_help="Run one agent through a proxy.", context_settings={"allow_interspersed_args": False})
@options.agent_settings
@click.argument("command", nargs=-1, required=True)
@click.pass_context
def exec_agent(context: click.Context, /, command: tuple[str, ...], **given: Any) -> None:
    """Run COMMAND with its base URLs pointed at a proxy, in a session of its own.

    Uses the proxy that is serving, unless there is none or the options ask for another policy, upstream, store,
    sidecar, webhook or route to relay. Exits with the command's code, or with 3 if that is 0 and anything was denied
    or stopped.
    """
    from checkrein.cli.exec.launcher import open_launcher
    from checkrein.cli.exec.notices import Notices
    from checkrein.cli.exec.running import NOT_RUNNABLE, NotRunnableError

    session = f"exec-{secrets.token_hex(6)}"
    with open_launcher(command, **given) as launcher:
        try:
            with launcher.start(session, command, Notices().tell) as agent:
                code = agent.wait()
        except NotRunnableError as error:
            click.echo(error, err=True)
            context.exit(NOT_RUNNABLE)
        admin, runs = launcher.proxy.admin, launcher.runs_of(session)
        run_ids = {run["id"] for run in runs}
        pending = [each for each in admin.items("approvals", state="pending") if each["run"] in run_ids][::-1]
        events = events_for_summary(admin, runs)
    failures = failures_in(runs)
    click.echo(summary(session, runs, failures, pending, events, launcher.store_to_name), err=True)
    if code < 0:  # A signal ended it.
        code = 128 - code
    context.exit(code or (STOPPED if failures else 0))
