"""checkrein exec"""

import os
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from checkrein.cli import options
from checkrein.cli.exec.aws import BEARER_KEY, aws_warning, without_bearer_key
from checkrein.cli.exec.redirection import base_urls, redirected_command, redirected_environment, redirection_warning
from checkrein.cli.exec.summary import events_for_summary, failures_in, summary

if TYPE_CHECKING:
    from checkrein.cli.exec.proxy import ProxyHandle
    from checkrein.server.settings import Settings

STOPPED = 3
_OPTIONS_THAT_NEED_A_NEW_PROXY = ("policy", "upstream", "store", "webhook", "sidecar", "provider_key", "relay")


@click.command("exec", short_help="Run one agent through a proxy.", context_settings={"allow_interspersed_args": False})
@click.option("--sandbox", is_flag=True, help="Have the kernel enforce the policy too. Needs Linux and bubblewrap.")
@options.all_settings
@click.argument("command", nargs=-1, required=True)
@click.pass_context
def exec_agent(
    context: click.Context, /, command: tuple[str, ...], sandbox: bool, config: Path | None, **given: Any
) -> None:
    """Run COMMAND with its base URLs pointed at a proxy, in a session of its own.

    Uses the proxy that is serving, unless there is none or the options ask for another policy, upstream, store,
    sidecar, webhook or route to relay. Exits with the command's code, or with 3 if that is 0 and anything was denied
    or stopped.
    """
    from checkrein.cli.exec.proxy import proxy_for_one_agent
    from checkrein.server.settings import read_settings

    for warning in filter(None, [redirection_warning(command), aws_warning(os.environ)]):
        click.echo(f"checkrein: {warning}", err=True)
    sources = map(context.get_parameter_source, _OPTIONS_THAT_NEED_A_NEW_PROXY)
    session = f"exec-{secrets.token_hex(6)}"
    settings = read_settings(config, given)
    with proxy_for_one_agent(settings, command, ParameterSource.COMMANDLINE in sources) as proxy:
        code = _run_agent(proxy, session, command, settings, config, sandbox)
        admin = proxy.admin
        sessions = [session, *(f"{key['name']}/{session}" for key in admin.items("keys"))]
        runs = [run for each in sessions for run in admin.items("runs", session=each)]
        run_ids = {run["id"] for run in runs}
        pending = [each for each in admin.items("approvals", state="pending") if each["run"] in run_ids][::-1]
        events = events_for_summary(admin, runs)
    failures = failures_in(runs)
    store = "" if settings.store == os.environ.get("CHECKREIN_STORE", "") else settings.store
    click.echo(summary(session, runs, failures, pending, events, store), err=True)
    context.exit(code or (STOPPED if failures else 0))


def _run_agent(
    proxy: "ProxyHandle", name: str, command: tuple[str, ...], settings: "Settings", config: Path | None, sandbox: bool
) -> int:
    from checkrein.cli.exec.notices import Notices
    from checkrein.cli.exec.running import run_confined, run_unconfined
    from checkrein.cli.exec.session import Session
    from checkrein.server.own_files import with_own_files
    from checkrein.server.sockets import http_url
    from checkrein.upstream.credentials import key_places

    tell = Notices().tell
    session = Session(proxy.admin, name, tell)
    terms = session.sandbox_terms(sandbox)
    url = http_url("127.0.0.1", terms.agent_port) if terms else proxy.url
    urls = base_urls(f"{url}/session/{name}", proxy.users_openai_url)
    # The agent must not see the keys that the proxy holds, but its SDK will not start if the variable is missing.
    held = dict.fromkeys(os.environ.keys() & key_places(settings.provider_key, "env"), "held-by-checkrein")
    environment = redirected_environment(dict(os.environ) | held, urls, proxy.admin.host)
    if proxy.holds_bearer_key or BEARER_KEY in held:
        environment = without_bearer_key(environment)
    redirected = redirected_command(command, urls)
    if terms:
        return run_confined(session, with_own_files(terms, settings, config), redirected, environment, tell)
    return run_unconfined(session, redirected, environment)
