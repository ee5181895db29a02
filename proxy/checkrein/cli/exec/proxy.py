"""The proxy for `checkrein exec`: the one that is serving, or one that lasts as long as the agent."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import click

from checkrein.cli.admin_client import AdminClient
from checkrein.cli.exec.aws import BEARER_KEY, with_bearer_key
from checkrein.cli.exec.redirection import still_to_follow, users_base_urls
from checkrein.core.errors import SetupError
from checkrein.core.sections import Section
from checkrein.server.data_folder import ADMIN_TOKEN
from checkrein.server.settings import Settings
from checkrein.server.sockets import http_url, open_listener
from checkrein.upstream.credentials import key_places

START_TIMEOUT = 60


class ProxyHandle(NamedTuple):
    admin: AdminClient
    url: str
    users_openai_url: str = ""  # The user's own base URL, if that is where it sends requests.
    holds_bearer_key: bool = False
    was_serving: bool = False


@contextmanager
def proxy_for_one_agent(settings: Settings, command: Sequence[str], must_start_new: bool) -> Iterator[ProxyHandle]:
    admin = AdminClient(settings.host, settings.admin_port, ADMIN_TOKEN.read())
    health = admin.health()
    # Another exec's proxy would stop when that agent does.
    if health and not (must_start_new or health["temporary"]) and _serves_policies(admin, settings):
        admin.get("runs", limit=1)  # A wrong token should show before the agent runs, not after.
        for each in users_base_urls(os.environ, health["agent_port"]).values():
            click.echo(f"checkrein: {each.variable} is replaced. The proxy's own upstream gets this key.", err=True)
        yield ProxyHandle(admin, http_url(admin.host, health["agent_port"]), was_serving=True)
        return
    admin = AdminClient(settings.host, _free_port(settings.host, settings.admin_port), ADMIN_TOKEN.read_or_create())
    # A key is meant for the host that the agent was pointed at, so that is where it goes unless an upstream is given.
    followed = still_to_follow(users_base_urls(os.environ, settings.port), settings.upstream)
    users_urls = {provider_name: each.url for provider_name, each in followed.items()}
    upstreams = [*settings.upstream, *(f"{provider_name}={url}" for provider_name, url in users_urls.items())]
    settings = settings.model_copy(update={"provider_key": with_bearer_key(settings.provider_key, os.environ, command)})
    holds_bearer_key = BEARER_KEY in key_places(settings.provider_key, "env")
    with _temporary_proxy(settings, upstreams, admin) as agent_port:
        if admin.port != settings.admin_port:
            click.echo(
                f"checkrein: started a proxy for this agent. Other commands need --admin-port {admin.port}.", err=True
            )
        yield ProxyHandle(admin, http_url(admin.host, agent_port), users_urls.get("openai", ""), holds_bearer_key)


@contextmanager
def _temporary_proxy(settings: Settings, upstreams: Sequence[str], admin: AdminClient) -> Iterator[int]:
    # The settings go to its standard input. In its arguments, the agent could read a database's password.
    temporary = settings.model_copy(update={"upstream": upstreams, "port": 0, "admin_port": admin.port, "workers": 1})
    command = [sys.executable, "-P", "-m", "checkrein", "serve", "--temporary"]
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        # In a session of its own, Ctrl-C does not reach it. It stops when its input closes, however we end.
        proxy = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        with proxy:
            assert proxy.stdin
            os.write(proxy.stdin.fileno(), json.dumps(vars(temporary), default=_as_written).encode() + b"\n")
            deadline = time.monotonic() + START_TIMEOUT
            while not (health := admin.health()):
                if proxy.poll() is not None or time.monotonic() > deadline:
                    proxy.kill()
                    log.seek(0)
                    raise SetupError(log.read().strip() or "The proxy did not start.")
                time.sleep(0.05)
            yield health["agent_port"]


def _as_written(section: Section) -> object:
    return section.model_dump(mode="json", exclude_unset=True)


def _serves_policies(admin: AdminClient, settings: Settings) -> bool:
    """A policy or a baseline that a variable or a config file names must not be silently ignored."""
    is_default = settings.policy == Settings().policy
    if is_default and not settings.baseline:
        return True
    from checkrein.policy.loader import load_policy

    if settings.baseline:
        served = admin.get("policy").get("baseline")
        if not served or served["revision"] != load_policy(settings.baseline).revision:
            return False
    return is_default or admin.policy_revision() == load_policy(settings.policy).revision


def _free_port(host: str, preferred: int) -> int:
    for port in (preferred, 0):
        try:
            with open_listener(host, port) as trial:
                return int(trial.getsockname()[1])
        except OSError:
            continue
    raise SetupError(f"Cannot listen on {host}. Choose another with --host.")
