"""checkrein serve"""

import json
import logging
import os
import shlex
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from checkrein.cli import options
from checkrein.cli.server_log import print_banner, start_logging
from checkrein.core.errors import SetupError
from checkrein.core.text import printable

if TYPE_CHECKING:
    from checkrein.server.process import Proxy
    from checkrein.server.settings import Settings

log = logging.getLogger("checkrein")


@click.command()
@click.argument("stray", required=False, metavar="")
@options.all_settings
@click.option("--temporary", is_flag=True, hidden=True, help="Take settings from the input, and stop when it closes.")
def serve(stray: str | None, config: Path | None, temporary: bool, **given: Any) -> None:
    """Run the proxy.

    Each option is also a variable, such as CHECKREIN_ADMIN_PORT. Edits of the policy apply without a restart.
    """
    if stray is not None:
        raise SetupError(f"serve takes only options. If that is a policy, write: --policy {shlex.quote(stray)}")
    # pydantic would search every installed package for plugins, and one such as Logfire's would see what we validate.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from checkrein.server.data_folder import ADMIN_TOKEN
    from checkrein.server.process import Proxy
    from checkrein.server.settings import Settings, read_settings

    start_logging()
    settings = Settings.model_construct(**json.loads(input())) if temporary else read_settings(config, given)
    proxy = Proxy(settings, ADMIN_TOKEN.read_or_create, temporary=temporary, config=config)
    if temporary:
        threading.Thread(target=_stop_when_input_closes, args=[proxy.stop], daemon=True).start()
    with suppress(KeyboardInterrupt):
        proxy.run(on_ready=partial(_announce, proxy, settings, temporary))


def _announce(proxy: "Proxy", settings: "Settings", temporary: bool) -> None:
    from checkrein.upstream.targets import DEFAULT_PROVIDERS

    policy = proxy.guard.policy
    lines = {
        "agents": proxy.agent_url,
        "admin": proxy.admin_url,
        "policy": f"{settings.policy} (revision {policy.revision}{'' if policy.enforced else ', report mode'})",
        **({"baseline": f"{settings.baseline} (revision {policy.members[0].revision})"} if settings.baseline else {}),
        "workspace": printable(policy.settings.workspace or policy.site.workspace, 1000),
        "store": proxy.guard.store.name,
        **({"workers": str(settings.workers)} if settings.workers > 1 else {}),
        "traces": "on" if proxy.telemetry.traces else "off (set OTEL_EXPORTER_OTLP_ENDPOINT)",
    }
    for name, target in proxy.targets.items():
        needs_no_prefix = name in DEFAULT_PROVIDERS or name in map(str.lower, settings.routes.values())
        lines[f"to {name}"] = str(target) + ("" if needs_no_prefix else f" (only for a base URL with /to/{name})")
    if not temporary:
        lines["console"] = proxy.console_link()
    if sidecar := proxy.sidecar:
        lines["verdicts"] = f"{sidecar.url.with_user(None).with_query(None)}, in place of the policy's rules"
    print_banner("checkrein is serving.", lines)
    if not policy.settings.workspace and (what := _describe_broad_workspace(Path(policy.site.workspace))):
        log.warning(
            "The workspace is %s, so whatever the policy allows in the workspace is allowed in all of it. "
            'Run serve in the project\'s folder, or set "workspace" in the policy.',
            what,
        )


def _describe_broad_workspace(folder: Path) -> str:
    """Empty unless the folder is too broad to be a project's, as the home folder is."""
    if folder == folder.parent:
        return "the root folder"
    with suppress(RuntimeError):  # There is no home folder.
        if (home := Path.home().resolve()).is_relative_to(folder):
            return "your home folder" if home == folder else "a folder that holds your home folder"
    return ""


def _stop_when_input_closes(stop: Callable[[], None]) -> None:
    os.read(0, 1)
    stop()
