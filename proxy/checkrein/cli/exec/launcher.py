"""Starting agents behind one proxy, each in a session of its own. `exec` starts one, and `eval` one for each task."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import click
from click.core import ParameterSource

from checkrein.cli.admin_client import Json
from checkrein.cli.exec.aws import BEARER_KEY, aws_warning, without_bearer_key
from checkrein.cli.exec.proxy import ProxyHandle, proxy_for_one_agent
from checkrein.cli.exec.redirection import base_urls, redirected_command, redirected_environment, redirection_warning
from checkrein.cli.exec.running import AgentProcess, start_confined, start_unconfined
from checkrein.cli.exec.session import Session
from checkrein.server.own_files import with_own_files
from checkrein.server.setting_fields import SETTINGS
from checkrein.server.settings import Settings, read_settings
from checkrein.server.sockets import http_url
from checkrein.upstream.credentials import key_places

_OPTIONS_THAT_NEED_A_NEW_PROXY = (
    "policy",
    "baseline",
    "upstream",
    "store",
    "webhook",
    "sidecar",
    "provider_key",
    "relay",
)
_OPTIONS_THAT_FIND_A_PROXY = ("host", "admin_port")


class Launcher(NamedTuple):
    proxy: ProxyHandle
    settings: Settings
    config: Path | None
    sandbox: bool

    def start(
        self, name: str, command: Sequence[str], tell: Callable[[str], None], output: int | None = None
    ) -> AbstractContextManager[AgentProcess]:
        """The session `name` lasts as long as the block, which has to wait for the agent.

        With the descriptor `output`, the agent writes there, has no input or terminal, and leads a process group.
        """
        proxy, settings = self.proxy, self.settings
        session = Session(proxy.admin, name, tell)
        terms = session.sandbox_terms(self.sandbox, os.environ)
        url = http_url("127.0.0.1", terms.agent_port) if terms else proxy.url
        urls = base_urls(f"{url}/session/{name}", proxy.users_openai_url)
        # The agent must not see the keys that the proxy holds, but its SDK will not start if the variable is missing.
        held = dict.fromkeys(os.environ.keys() & key_places(settings.provider_key, "env"), "held-by-checkrein")
        environment = redirected_environment(dict(os.environ) | held, urls, proxy.admin.host)
        if proxy.holds_bearer_key or BEARER_KEY in held:
            environment = without_bearer_key(environment)
        redirected = redirected_command(command, urls)
        if terms:
            terms = with_own_files(terms, settings, self.config)
            return start_confined(session, terms, redirected, environment, tell, output)
        return start_unconfined(session, redirected, environment, output)

    def runs_of(self, name: str) -> list[Json]:
        """The newest first. The session has a key's name before its own if the agent used one."""
        admin = self.proxy.admin
        sessions = [name, *(f"{key['name']}/{name}" for key in admin.items("keys"))]
        return [run for each in sessions for run in admin.items("runs", session=each)]

    @property
    def store_to_name(self) -> str:
        """The value of --store that a command needs to find these runs, if it needs one."""
        return "" if self.settings.store == os.environ.get("CHECKREIN_STORE", "") else self.settings.store


@contextmanager
def open_launcher(command: Sequence[str], sandbox: bool, config: Path | None, **given: Any) -> Iterator[Launcher]:
    """Takes the values of `options.agent_settings`."""
    for warning in filter(None, [redirection_warning(command), aws_warning(os.environ)]):
        click.echo(f"checkrein: {warning}", err=True)
    source_of = click.get_current_context().get_parameter_source
    flags = [name for name in SETTINGS if source_of(name) is ParameterSource.COMMANDLINE]
    settings = read_settings(config, given)
    with proxy_for_one_agent(settings, command, any(each in _OPTIONS_THAT_NEED_A_NEW_PROXY for each in flags)) as proxy:
        for name in flags if proxy.was_serving else ():
            if name not in _OPTIONS_THAT_FIND_A_PROXY:
                flag = "--" + name.replace("_", "-")
                click.echo(f"checkrein: {flag} is ignored, since a proxy is serving already.", err=True)
        yield Launcher(proxy, settings, config, sandbox)
