"""The command line, with a file for each command. A command imports what is slow only when it runs."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from checkrein.core.errors import SetupError

# The module and the function of each command.
_COMMANDS = {
    "approvals": ("approvals", "approvals"),
    "audit": ("audit", "audit"),
    "console": ("console", "console"),
    "demo": ("demo", "demo"),
    "diff": ("diff", "diff"),
    "doctor": ("doctor", "doctor"),
    "eval": ("eval", "eval_tasks"),
    "exec": ("exec", "exec_agent"),
    "init": ("init", "init"),
    "keys": ("keys", "keys"),
    "pause": ("pause", "pause"),
    "policy": ("policy", "policy"),
    "report": ("report", "report"),
    "resume": ("pause", "resume"),
    "runs": ("runs", "runs"),
    "serve": ("serve", "serve"),
    "undo": ("undo", "undo"),
}


class _MainGroup(click.Group):
    """Imports only the command that is run, and prints a SetupError as its message alone, with no traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For a name that is misspelt, click suggests one of those that have been added.
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:
            module, function = _COMMANDS[name]
            self.add_command(getattr(import_module(f"checkrein.cli.{module}"), function))
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            click.echo(error, err=True)
            ctx.exit(1)


@click.group(cls=_MainGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="checkrein")
def main() -> None:
    """A proxy between an agent and its model provider: tool policy, output caps, budgets and traces."""
    gc.set_threshold(500_000)  # Starting makes many objects and little garbage.
    atexit.register(gc.freeze)  # Taking them apart one by one at the end would be a quarter of a short command.
