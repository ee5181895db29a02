"""checkrein approvals"""

import json
import sys
from datetime import datetime
from typing import Any

import click

from checkrein.cli import options
from checkrein.cli.admin_client import AdminClient
from checkrein.core.text import printable


@click.group()
def approvals() -> None:
    """Decide on calls that wait for a person."""


@approvals.command("list", short_help="List the calls that are waiting.")
@options.as_json
@options.admin_address
def list_approvals(as_json: bool, **address: Any) -> None:
    """List the pending approvals, the oldest first, with their whole arguments."""
    pending = list(AdminClient.from_options(**address).items("approvals", state="pending", progress="true"))[::-1]
    if as_json:
        click.echo(json.dumps(pending, indent=2))
    else:
        click.echo("\n\n".join(map(_describe, pending)) or "Nothing is waiting for approval.")


@approvals.command()
@click.argument("id")
@click.option("--similar", is_flag=True, help="Also approve the same call later in the run, with no larger numbers.")
@click.option(
    "--for-run",
    is_flag=True,
    help="Also approve the run's later calls of this tool under the same rules, whatever their arguments.",
)
@click.option("--note", default="", help="Recorded with the decision.")
@options.admin_address
def approve(id: str, similar: bool, for_run: bool, note: str, **address: Any) -> None:
    """Let the call with the approval ID through, once."""
    if similar and for_run:
        raise click.UsageError("Give either --similar or --for-run.")
    scope = "run" if for_run else "similar" if similar else "call"
    approval = AdminClient.from_options(**address).post(
        "approvals", id, "approve", note=note, scope=scope, progress=True
    )
    tool, rules = printable(approval["tool"]), printable(", ".join(approval["rules"]))
    if for_run:
        click.echo(f"Approved {tool} for the rest of its run.")
        click.echo(f"That covers every call of {tool} that {rules} asks about, whatever its arguments.")
    elif similar:
        click.echo(f"Approved {tool}, and the same call with no larger numbers for the rest of its run.")
    else:
        click.echo(f"Approved {tool}.")
    if (progress := approval.get("progress")) and progress["obstacle"]:
        click.echo(progress["obstacle"])


@approvals.command()
@click.argument("id")
@click.option("--note", default="", help="Recorded with the decision, and shown to the agent.")
@options.admin_address
def reject(id: str, note: str, **address: Any) -> None:
    """Deny the call with the approval ID."""
    approval = AdminClient.from_options(**address).post("approvals", id, "reject", note=note)
    click.echo(f"Rejected {printable(approval['tool'])}.")


def _describe(approval: dict[str, Any]) -> str:
    lines = [
        f"{approval['id']}  {'.'.join(filter(None, [approval['namespace'], approval['tool']]))}",
        f"  args     {approval['args_json']}",
        f"  rule     {', '.join(approval['rules'])}  {approval['reason']}".rstrip(),
        *([f"  policy   {approval['policy']}"] if approval.get("policy") else []),
        f"  run      {approval['run']}",
        *([f"  status   {approval['progress']['text']}"] if approval.get("progress") else []),
        f"  expires  {datetime.fromisoformat(approval['expires_at']).astimezone():%Y-%m-%d %H:%M}",
    ]
    # Nothing is cut short: what is approved must be what was shown.
    return "\n".join(printable(line, sys.maxsize) for line in lines)
