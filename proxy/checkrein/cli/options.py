"""Options that several commands share."""

import os
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import click

from checkrein.server.setting_fields import SETTINGS, SettingFields, SettingKind

CommandT = TypeVar("CommandT", bound=Callable[..., Any])
OWNER = ("key", "team", "user")  # The names of the values that `owner` gives.


def int_range(least: int, most: int | None = None) -> Callable[[Any], int]:
    """Unlike click's own type, it leaves its range out of the help, and names only the bound that was passed."""

    def parse(written: Any) -> int:
        try:
            number = int(written)
        except ValueError:
            raise click.BadParameter(f"{written!r} is not a whole number.") from None
        if number < least:
            raise click.BadParameter(f"it must be at least {least}, but is {number}.")
        if most is not None and number > most:
            raise click.BadParameter(f"it can be at most {most}, but is {number}.")
        return number

    return parse


def _parse_duration(written: str) -> float:
    from checkrein.core.sections import seconds_in

    if not (seconds := seconds_in(written)):
        raise ValueError("it must be more than 0.")
    return seconds


def _parse_moment(written: str) -> str:
    from checkrein.core.moments import moment_in

    return datetime.fromtimestamp(moment_in(written, time.time(), zone=None), UTC).isoformat()


def _parse_address(written: str) -> str:
    from checkrein.server.setting_types import page_address

    return page_address(written)


PORT, COUNT, DURATION, MOMENT = int_range(0, 65535), int_range(1, 10**9), _parse_duration, _parse_moment

_CLICK_ARGUMENTS: dict[SettingKind, dict[str, Any]] = {
    SettingKind.TEXT: {},
    SettingKind.ADDRESS: {"type": _parse_address},
    SettingKind.BOOLEAN: {"is_flag": True},
    SettingKind.PORT: {"type": PORT},
    SettingKind.COUNT: {"type": COUNT},
    SettingKind.DURATION: {"type": DURATION},
    SettingKind.LIST: {"multiple": True},
    SettingKind.NAMED_LIST: {"multiple": True},
}


def _setting_option(name: str) -> Callable[[CommandT], CommandT]:
    """click is not given the default, since it would then win over the config file."""
    setting, default = SETTINGS[name], _default_in_help(name)
    return click.option(
        "--" + name.replace("_", "-"),
        envvar=f"CHECKREIN_{name.upper()}",
        metavar=setting.metavar,
        help=f"{setting.help}  [default: {default}]" if default else setting.help,
        **_CLICK_ARGUMENTS[setting.kind],
    )


def _default_in_help(name: str) -> str:
    setting, default = SETTINGS[name], getattr(SettingFields, name)
    if setting.default_in_help or not default:
        return setting.default_in_help
    if setting.kind is SettingKind.DURATION:
        unit, seconds = next(each for each in (("h", 3600), ("m", 60), ("s", 1)) if default % each[1] == 0)
        return f"{default // seconds}{unit}"
    return str(default)


def config(command: CommandT) -> CommandT:
    return click.option(
        "--config",
        envvar="CHECKREIN_CONFIG",
        metavar="FILE",
        type=click.Path(path_type=Path),
        help="A YAML file with the proxy's options as its keys.",
    )(command)


def policy(command: CommandT) -> CommandT:
    return _setting_option("policy")(command)


def store(command: CommandT) -> CommandT:
    return _setting_option("store")(command)


def workspace(command: CommandT) -> CommandT:
    return click.option(
        "--workspace",
        metavar="FOLDER",
        callback=lambda context, option, folder: os.path.abspath(folder) if folder else "",  # noqa: PTH100
        help="Where the agent works, unless the policy says.  [default: here]",
    )(command)


def stored_runs(command: CommandT) -> CommandT:
    """--store, --config, --workspace, --session and --limit."""
    latest = "How many of the latest runs to read."
    command = click.option("--limit", metavar="N", default=1000, show_default=True, type=COUNT, help=latest)(command)
    command = click.option("--session", metavar="ID", help="Only this session's runs.")(command)
    return store(config(workspace(command)))


def admin_address(command: CommandT) -> CommandT:
    """--host, --admin-port and --config."""
    return _setting_option("host")(_setting_option("admin_port")(config(command)))


def records(command: CommandT) -> CommandT:
    """--store, --host, --admin-port and --config, whose values `records.open_records` takes."""
    return store(admin_address(command))


def owner(command: CommandT) -> CommandT:
    """--key, --team and --user."""
    for flag, help in (
        ("--user", "Only runs for this end user."),
        ("--team", "Only runs of this team."),
        ("--key", "Only runs of the agent key with this name."),
    ):
        command = click.option(flag, metavar="NAME", help=help)(command)
    return command


def period(command: CommandT) -> CommandT:
    """--since and --until, as ISO 8601."""
    for flag, help in (
        ("--until", "Only runs that started before this."),
        ("--since", "Only runs that started since this, as in 24h, 7d or 2026-03-01."),
    ):
        command = click.option(flag, metavar="TIME", type=MOMENT, help=help)(command)
    return command


def all_settings(command: CommandT) -> CommandT:
    """A flag for each setting, and --config."""
    for name, setting in reversed(SETTINGS.items()):  # The option that is added last is listed first.
        if name == "admin_port":
            command = config(command)
        if setting.kind not in (SettingKind.ROUTES, SettingKind.TEAMS):
            command = _setting_option(name)(command)
    return command


def agent_settings(command: CommandT) -> CommandT:
    """--sandbox and all the settings, whose values `exec.launcher.open_launcher` takes."""
    help = "Have the kernel enforce the policy too. Needs Linux and bubblewrap."
    return click.option("--sandbox", is_flag=True, help=help)(all_settings(command))


def as_json(command: CommandT) -> CommandT:
    return click.option("--json", "as_json", is_flag=True, help="Print JSON.")(command)
