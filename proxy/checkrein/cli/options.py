"""Options that several commands share. Their defaults are in `Settings`, so that a config file can come between."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

CommandT = TypeVar("CommandT", bound=Callable[..., Any])

PORT = click.IntRange(0, 65535)


def _setting(flag: str, metavar: str, meaning: str, default: str = "", **more: Any) -> Callable[[CommandT], CommandT]:
    variable = "CHECKREIN_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(
        flag, envvar=variable, metavar=metavar, help=meaning + (default and f"  [default: {default}]"), **more
    )


def _duration(written: str) -> float:
    from checkrein.core.sections import seconds_in

    if not (seconds := seconds_in(written)):
        raise ValueError("it must be more than 0.")
    return seconds


def config(command: CommandT) -> CommandT:
    meaning = "A YAML file with the proxy's options as its keys."
    return _setting("--config", "FILE", meaning, type=click.Path(path_type=Path))(command)


def policy(command: CommandT) -> CommandT:
    return _setting("--policy", "FILE", "The policy file, or pack:NAME.", "pack:starter")(command)


def store(command: CommandT) -> CommandT:
    return _setting("--store", "PATH|URL", "A SQLite file, or postgresql://...", "in your data folder")(command)


def workspace(command: CommandT) -> CommandT:
    return click.option(
        "--workspace",
        metavar="FOLDER",
        callback=lambda context, option, folder: os.path.abspath(folder) if folder else "",  # noqa: PTH100
        help="Where the agent works, unless the policy says.  [default: here]",
    )(command)


def reading_the_store(command: CommandT) -> CommandT:
    latest = "How many of the latest runs to read."
    command = click.option("--limit", default=1000, show_default=True, type=click.IntRange(1, 10**9), help=latest)(
        command
    )
    command = click.option("--session", metavar="ID", help="Only this session's runs.")(command)
    return store(config(workspace(command)))


def finding_a_proxy(command: CommandT) -> CommandT:
    command = config(command)
    command = _setting("--admin-port", "PORT", "The port of the admin API.", "4101", type=PORT)(command)
    return _setting("--host", "HOST", "The proxy's address.", "127.0.0.1")(command)


def starting_a_proxy(command: CommandT) -> CommandT:
    upstream = (
        "Where requests go: URL for all of them, or NAME=URL for openai, anthropic, gemini or a name of your own. "
        "NAME=litellm:MODEL translates for any provider."
    )
    command = finding_a_proxy(command)
    command = _setting("--allow-host", "NAME", "A name by which this loopback proxy is reached.", multiple=True)(
        command
    )
    for flag, meaning, default in (
        ("--reply-timeout", "The longest that a provider's whole reply may take.", "2h"),
        ("--provider-timeout", "The longest that a provider may be silent.", "10m"),
        ("--retention", "Remove runs that are older, as in 30d. Without it, all are kept.", ""),
    ):
        command = _setting(flag, "TIME", meaning, default, type=_duration)(command)
    command = _setting("--max-requests", "N", "The most at once.", "2000", type=click.IntRange(1))(command)
    command = click.option(
        "--require-key",
        envvar="CHECKREIN_REQUIRE_KEY",
        is_flag=True,
        help="Refuse agents with no key, even before one is made.",
    )(command)
    held = "An upstream's key for the proxy to hold, as NAME=env:VARIABLE or NAME=file:PATH."
    command = _setting("--provider-key", "NAME=SOURCE", held, multiple=True)(command)
    command = _setting("--webhook", "URL", "Where to announce approvals and stops.")(command)
    command = _setting("--sidecar", "URL", "A policy sidecar or OPA, to ask in place of the policy's rules.")(command)
    command = store(command)
    command = _setting("--port", "PORT", "The port for agents.", "4100", type=PORT)(command)
    command = _setting("--upstream", "[NAME=]URL", upstream, "each dialect's maker", multiple=True)(command)
    return policy(command)


def as_json(command: CommandT) -> CommandT:
    return click.option("--json", "as_json", is_flag=True, help="Print JSON.")(command)
