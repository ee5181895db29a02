"""How the demo prints who said what."""

import logging
import textwrap

import click


class ProxyLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Drop the hint to run `checkrein approvals`, since that command would not find the demo's proxy.
        say("proxy", record.getMessage().partition(" ")[2].partition(": checkrein approvals")[0], "yellow")


def heading(title: str) -> None:
    click.secho(f"\n{title}", bold=True)


def say(who: str, line: str, colour: str | None = None) -> None:
    click.secho(textwrap.fill(line, 110, initial_indent=f"   {who:<7}", subsequent_indent=" " * 10), fg=colour)
