"""The options that choose whose runs a command reads."""

import click

from checkrein.cli.options import CommandT

OWNER = ("key", "team", "user")


def owner(command: CommandT) -> CommandT:
    """--key, --team and --user."""
    for flag, help in (
        ("--user", "Only runs for this end user."),
        ("--team", "Only runs of this team."),
        ("--key", "Only runs of the agent key with this name."),
    ):
        command = click.option(flag, metavar="NAME", help=help)(command)
    return command
