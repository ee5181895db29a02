"""checkrein serve"""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from checkrein.cli import options


@click.command()
@click.option(
    "--policy",
    envvar="CHECKREIN_POLICY",
    metavar="FILE",
    help="The policy file, or pack:NAME.  [default: pack:starter]",
)
@click.option(
    "--upstream",
    envvar="CHECKREIN_UPSTREAM",
    multiple=True,
    metavar="[NAME=]URL",
    help="Where requests go: URL for all of them, or NAME=URL for openai, anthropic, gemini or a name of your own.  "
    "[default: each dialect's maker]",
)
@options.host
@click.option(
    "--port", envvar="CHECKREIN_PORT", type=options.PORT, metavar="PORT", help="The port for agents.  [default: 4100]"
)
@options.admin_port
@click.option(
    "--store", envvar="CHECKREIN_STORE", metavar="PATH", help="The SQLite file.  [default: in your data folder]"
)
@options.config
def serve(config: Path | None, **given: Any) -> None:
    """Run the proxy.

    Each option is also a variable, such as CHECKREIN_ADMIN_PORT. Edits of the policy apply without a restart.
    """
    from checkrein.server.process import Proxy
    from checkrein.server.settings import ensure_admin_token, read_settings

    logging.basicConfig(format="%(asctime)s %(levelname)-7s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("checkrein").setLevel(logging.INFO)
    settings = read_settings(config, given)
    proxy = Proxy(settings, ensure_admin_token)
    policy = proxy.services.policy()
    lines = {
        "agents": proxy.agent_url,
        "admin": proxy.admin_url,
        "policy": f"{settings.policy} (revision {policy.revision}{'' if policy.enforced else ', report mode'})",
        "store": str(settings.store_path),
        "traces": "on" if proxy.telemetry.traces else "off (set OTEL_EXPORTER_OTLP_ENDPOINT)",
    } | {f"to {name}": str(target.base.with_query(None)) for name, target in proxy.targets.items()}
    click.echo(
        "checkrein is serving.\n" + "".join(f"  {label:<13} {value}\n" for label, value in lines.items()), err=True
    )
    with suppress(KeyboardInterrupt):
        proxy.run()
