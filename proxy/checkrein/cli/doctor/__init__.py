"""checkrein doctor"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from checkrein.cli import options
from checkrein.cli.doctor.findings import Severity, print_findings


@click.command(short_help="Say what is wrong with a set-up, and how to mend it.")
@click.option("--sandbox", is_flag=True, help="Count it as a problem if the sandbox cannot run.")
@options.all_settings
@options.as_json
@click.pass_context
def doctor(context: click.Context, /, config: Path | None, sandbox: bool, as_json: bool, **given: Any) -> None:
    """Check the config, the policy, the ports, the store, upstreams, prices, the sandbox and this shell's base URLs.

    Give it the options that you give to serve. It changes nothing, and sends one request with no key to each upstream
    that you name. Exits 1 if it finds a problem.
    """
    from checkrein.cli.doctor.examination import examine

    findings, is_stuck = examine(config, given, sandbox)
    if as_json:
        click.echo(json.dumps({"items": [each._asdict() for each in findings]}, indent=2))
    else:
        print_findings(findings)
    code = int(any(each.level is Severity.PROBLEM for each in findings))
    if is_stuck:  # Python would wait for the thread of a name lookup that hangs.
        sys.stdout.flush()
        os._exit(code)
    context.exit(code)
