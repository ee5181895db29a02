"""checkrein pause and checkrein resume"""

from typing import Any

import click

from checkrein.cli import options
from checkrein.cli.admin_client import AdminClient


@click.command()
@options.finding_a_proxy
def pause(**where: Any) -> None:
    """Make every agent wait. No request is sent on, and no call is released."""
    AdminClient.from_options(**where).act("pause")
    click.echo("Paused. Agents wait until `checkrein resume`.")


@click.command()
@options.finding_a_proxy
def resume(**where: Any) -> None:
    """Let paused agents carry on."""
    AdminClient.from_options(**where).act("resume")
    click.echo("Resumed.")
