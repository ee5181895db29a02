"""Real agent loops, the real proxy and a scripted provider, talking over loopback."""

import asyncio
import logging
import secrets
import socket
import tempfile
import textwrap
from contextlib import suppress
from pathlib import Path

import aiohttp
import click
from aiohttp import web

from checkrein.cli.admin_client import AdminClient
from checkrein.cli.demo.agents import run_agent
from checkrein.cli.demo.scenarios import APPROVAL, CODING, SCENARIOS, next_reply
from checkrein.cli.demo.terminal import DemoTerminal, move_home_to
from checkrein.cli.demo.transcript import ProxyLogHandler, heading
from checkrein.server.process import Proxy
from checkrein.server.settings import Settings
from checkrein.wire.chat import CHAT, plain

POLICY = Path(__file__).with_name("policy.yaml")
TEAMS = {"support": {}, "trial": {"turns": 2, "per": "day"}, "coding": {"policy": str(POLICY.with_name("coding.yaml"))}}


def run_demo(stay: bool) -> None:
    click.echo("The provider in this demo is scripted: no model is called. The proxy and the agents are real.\n")
    click.echo(f"The policy:\n{textwrap.indent(POLICY.read_text('utf-8'), '  ')}", nl=False)
    logging.getLogger("checkrein").addHandler(ProxyLogHandler())
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as provider_socket,
        suppress(KeyboardInterrupt),
    ):
        move_home_to(home := Path(folder).resolve())
        asyncio.run(_serve_and_play(home, provider_socket, stay))
    click.echo("\nTo guard an agent of your own: checkrein init, then checkrein serve --policy checkrein.yaml")


async def _serve_and_play(home: Path, provider_socket: socket.socket, stay: bool) -> None:
    provider = web.ServerRunner(web.Server(_scripted_provider))
    await provider.setup()
    await web.SockSite(provider, provider_socket).start()
    token, upstream = secrets.token_urlsafe(), f"http://127.0.0.1:{provider_socket.getsockname()[1]}"
    settings = {"policy": str(POLICY), "teams": TEAMS, "upstream": upstream, "store": str(home / "demo.db")}
    proxy = Proxy(
        Settings.model_validate(settings | {"port": 0, "admin_port": 0}), lambda: token, outbound_proxies=False
    )
    serving = asyncio.create_task(proxy.serve())
    playing = asyncio.create_task(_play(proxy, home, token, stay))
    try:
        await asyncio.wait([serving, playing], return_when=asyncio.FIRST_COMPLETED)
        # The server takes Ctrl-C for itself, and ends, which an agent in mid-request may be the first to notice.
        if playing.done() and (error := playing.exception()) and not proxy.guard.signals.is_closing:
            raise error
    finally:
        playing.cancel()
        proxy.stop()
        await serving
        await provider.cleanup()


async def _play(proxy: Proxy, home: Path, token: str, stay: bool) -> None:
    admin, show_log = AdminClient("127.0.0.1", proxy.admin_port, token), proxy.telemetry.catch_up
    keys = {team: (await asyncio.to_thread(admin.post, "keys", name=team, team=team))["key"] for team in TEAMS}
    terminal = DemoTerminal(home, proxy.admin_port, token, show_log)
    async with aiohttp.ClientSession(proxy.agent_url, timeout=aiohttp.ClientTimeout()) as http:
        for number, scenario in enumerate(SCENARIOS, 1):
            heading(f"{number}. {scenario.title}")
            await run_agent(http, scenario, keys[scenario.team], show_log)
        heading(f"{len(SCENARIOS) + 1}. {CODING.title}")
        await terminal.run_coding_agent(keys[CODING.team])
        heading(f"{len(SCENARIOS) + 2}. The report, with tokens estimated (~) because this provider counts none")
        await terminal.type("report", "--by", "team")
        if not stay:
            click.echo("\nTo see these in the console and approve a call there: checkrein demo --stay")
            return
        heading(f"{len(SCENARIOS) + 3}. {APPROVAL.title}")
        click.echo(f"   Approve or reject it in the console. Ctrl-C ends the demo.\n\n   {proxy.console_link()}\n")
        await run_agent(http, APPROVAL, keys[APPROVAL.team], show_log)
    await asyncio.Event().wait()


async def _scripted_provider(request: web.BaseRequest) -> web.Response:
    return web.json_response(plain.reply(next_reply(CHAT.request(await request.read(), request.path).prompt)))
