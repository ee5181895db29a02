"""Options that several commands share. Their defaults are in `Settings`, so that a config file can come between."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

CommandT = TypeVar("CommandT", bound=Callable[..., Any])

_PORT = click.IntRange(0, 65535)


def _setting(flag: str, metavar: str, meaning: str, default: str = "", **more: Any) -> Callable[[CommandT], CommandT]:
    variable = "CHECKREIN_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(
        flag, envvar=variable, metavar=metavar, help=meaning + (default and f"  [default: {default}]"), **more
    )


def finding_a_proxy(command: CommandT) -> CommandT:
    command = _setting(
        "--config", "FILE", "A YAML file with these options as its keys.", type=click.Path(path_type=Path)
    )(command)
    command = _setting("--admin-port", "PORT", "The port of the admin API.", "4101", type=_PORT)(command)
    return _setting("--host", "HOST", "The proxy's address.", "127.0.0.1")(command)


def starting_a_proxy(command: CommandT) -> CommandT:
    upstream = (
        "Where requests go: URL for all of them, or NAME=URL for openai, anthropic, gemini or a name of your own."
    )
    command = finding_a_proxy(command)
    command = _setting("--webhook", "URL", "Where to announce approvals and stops.")(command)
    command = _setting("--store", "PATH", "The SQLite file.", "in your data folder")(command)
    command = _setting("--port", "PORT", "The port for agents.", "4100", type=_PORT)(command)
    command = _setting("--upstream", "[NAME=]URL", upstream, "each dialect's maker", multiple=True)(command)
    return _setting("--policy", "FILE", "The policy file, or pack:NAME.", "pack:starter")(command)


def as_json(command: CommandT) -> CommandT:
    return click.option("--json", "as_json", is_flag=True, help="Print JSON.")(command)
