"""Options that several commands share. Their defaults are in `Settings`, so that a config file can come between."""

from pathlib import Path

import click

PORT = click.IntRange(0, 65535)

config = click.option(
    "--config",
    envvar="CHECKREIN_CONFIG",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A YAML file with these options as its keys.",
)
host = click.option(
    "--host", envvar="CHECKREIN_HOST", metavar="HOST", help="The proxy's address.  [default: 127.0.0.1]"
)
admin_port = click.option(
    "--admin-port",
    envvar="CHECKREIN_ADMIN_PORT",
    type=PORT,
    metavar="PORT",
    help="The port of the admin API.  [default: 4101]",
)
