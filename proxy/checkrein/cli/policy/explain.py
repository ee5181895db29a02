"""checkrein policy explain"""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from checkrein.cli import options
from checkrein.cli.policy.baseline import baseline_option, beside_baseline
from checkrein.core.figures import first_few
from checkrein.core.text import printable

if TYPE_CHECKING:
    from checkrein.policy.confinement import Confinement
    from checkrein.policy.decider import Policy

_MOST_PATTERNS_SHOWN = 6


@click.command(short_help="Show what a policy makes of a call.")
@click.argument("file")
@click.argument("tool", required=False)
@click.argument("args", required=False)
@click.option("--command", "-c", metavar="TEXT", help="A shell command, in place of TOOL and ARGS.")
@click.option("--label", "labels", metavar="LABEL", multiple=True, help="A label that the session has.")
@click.option("--after", metavar="TOOL", multiple=True, help="A tool that has already succeeded.")
@click.option("--user", default="", metavar="NAME", help="What conditions see as run.user.")
@click.option("--key", default="", metavar="NAME", help="What they see as run.key.")
@click.option("--team", default="", metavar="NAME", help="What they see as run.team.")
@click.option("--sandbox", is_flag=True, help="Say what a sandbox would enforce. With no call, of every rule.")
@baseline_option
@options.workspace
@options.as_json
def explain(
    file: str,
    tool: str | None,
    args: str | None,
    command: str | None,
    labels: tuple[str, ...],
    after: tuple[str, ...],
    user: str,
    key: str,
    team: str,
    sandbox: bool,
    baseline: str | None,
    workspace: str,
    as_json: bool,
) -> None:
    """Show a call's actions, each rule of FILE that matches, what overrides change, and the verdict. ARGS is JSON.

    \b
    checkrein policy explain pack:coding-agent -c 'cd .. && git push'
    checkrein policy explain policy.yaml refund '{"amount": 500}'
    checkrein policy explain policy.yaml --sandbox
    """
    from checkrein.core.calls import Call
    from checkrein.policy.conditions import RunFacts
    from checkrein.policy.explaining import describe_sandbox
    from checkrein.policy.explaining_overrides import describe_with_overrides
    from checkrein.policy.inputs import PolicyInput, SessionFacts
    from checkrein.policy.loader import load_and_test
    from checkrein.server.settings import Settings

    has_call = command is not None or tool is not None
    if (command is not None and tool is not None) or not (has_call or sandbox):
        raise click.UsageError("Give either TOOL, with its ARGS if it has any, or --command.")
    call = Call("", "bash", {"command": command}) if tool is None else Call.parse("", tool, args)
    if len(call.name.split()) > 1:
        raise click.UsageError("TOOL is a tool's name. Put --command before a shell command.")
    if call.fault:
        raise click.UsageError(f"""{call.fault} Write ARGS as in '{{"amount": 500}}'.""")
    # A policy whose tests fail is just the one that needs explaining.
    site = Settings().site
    policy = beside_baseline(load_and_test(file, site=site)[0], baseline, site)
    for warning in policy.warnings:
        click.echo(f"warning: {warning}", err=True)
    confinement = _confinement(policy, workspace) if sandbox or policy.settings.sandbox is not None else None
    policy_input = PolicyInput(
        call,
        RunFacts(user=user, key=key, team=team),
        SessionFacts(workspace, frozenset(labels), frozenset(after)),
        confinement=confinement,
    )
    explanation = describe_with_overrides(policy, policy_input) if has_call else {}
    lines = _lines(explanation) if has_call else []
    if confinement:
        explanation["sandbox"] = describe_sandbox(policy, confinement, policy_input if has_call else None)
        lines += _sandbox_lines(explanation["sandbox"])
    if as_json:
        click.echo(json.dumps(explanation, indent=2))
    else:
        click.echo("\n".join(printable(each, 500) for each in lines).strip("\n"))


def _confinement(policy: "Policy", workspace: str) -> "Confinement":
    """As it would be for an agent that started now."""
    from checkrein.policy.actions.marks import shown
    from checkrein.sandbox.plan import AgentCommand, plan_sandbox
    from checkrein.sandbox.terms import Terms

    folder = str(Path(shown(workspace)).expanduser().absolute())
    return plan_sandbox(Terms.of(policy), AgentCommand([], "", folder, os.environ)).confinement


def _sandbox_lines(sandbox: dict[str, Any]) -> list[str]:
    lines = ["", "under exec --sandbox", *(f"  blocked: {each}" for each in sandbox["blocks"])]
    for rule in sandbox["rules"]:
        extent = "enforced" if rule["whole"] else "enforced in part" if rule["enforced"] else "not enforced"
        lines.append(f"  {rule['rule']} ({rule['effect']}): {extent}")
        for key, patterns in rule["enforced"].items():
            lines.append(f"    by the {'forward proxy' if key == 'hosts' else 'kernel'}  {_listed(key, patterns)}")
        for gap in rule["not_enforced"]:
            lines += [f"    not enforced  {_listed(gap['key'], gap['patterns'])}", f"      because {gap['because']}"]
    return lines if sandbox["blocks"] or sandbox["rules"] else []


def _listed(key: str, patterns: list[str]) -> str:
    return f"{key}: {first_few(patterns, _MOST_PATTERNS_SHOWN)}"


def _lines(explanation: dict[str, Any]) -> list[str]:
    if "policies" not in explanation:
        return _lines_of_one(explanation)
    lines = []
    for alone in explanation["policies"]:
        heading = f"{'the baseline' if alone['baseline'] else 'the policy'} {alone['policy']}"
        lines += [heading, *(f"  {line}".rstrip() for line in _lines_of_one(alone)), ""]
    return [*lines, f"together: {_verdict_line(explanation)} in {explanation['policy']}"]


def _verdict_line(explanation: dict[str, Any]) -> str:
    verdict = f"{explanation['verdict']} by {', '.join(explanation['rules'])}"
    return verdict if explanation["enforced"] else f"{verdict} (reported only)"


def _lines_of_one(explanation: dict[str, Any]) -> list[str]:
    from checkrein.policy.rules import UNEVALUATED

    lines = []
    for part in explanation["calls"]:
        lines += [f"call {part['tool']}", *_match_lines(part["matches"], "    ")]
        for action in part["actions"]:
            lines.append(f"  {action['kind']:<6} {action['text']}{'  (implied)' if action['implied'] else ''}")
            lines += _set_lines(action.get("does", []), "           ")
            lines += _match_lines(action["matches"], "           ")
    for override in explanation["overrides"]:
        lines += _override_lines(override)
    lines += ["", _verdict_line(explanation)]
    lines += [explanation["reason"]] if explanation["reason"] else []
    if UNEVALUATED in explanation["reason"]:
        lines.append("Most often, a key that it names is missing from ARGS, misspelt, or of another type.")
    return lines + ([f"labels the session: {', '.join(explanation['labels'])}"] if explanation["labels"] else [])


def _override_lines(override: dict[str, Any]) -> list[str]:
    heading = f"override of {override['rule']} at {override['at']}"
    if override["effect"]:
        heading += ": the rule is off" if override["effect"] == "allow" else f": its effect is {override['effect']}"
    lines = ["", heading]
    if override["except"]:
        lines += [f"  excepted      {each}" for each in override["lifted"]]
        lines += [f"  not excepted  {each}" for each in override["still_matches"]]
    return lines


def _set_lines(sets: list[dict[str, Any]], indent: str) -> list[str]:
    """A computed subcommand may be any of dozens of entries, so those of one set share a line."""
    lines = [f"{indent}is in {each['set']}, by {each['because']}" for each in sets if not each["doubt"]]
    possible: dict[str, list[str]] = {}
    for each in sets:
        if each["doubt"]:
            possible.setdefault(each["set"], []).append(each["because"])
    return lines + [f"{indent}may be in {name}, by {first_few(causes, 1)}" for name, causes in possible.items()]


def _match_lines(matches: list[dict[str, Any]], indent: str) -> list[str]:
    return [
        f"{indent}{'may match' if each['doubt'] else 'matches'} {each['rule']}: {each['effect'] or 'label'}"
        + ("" if each["enforced"] else " (reported only)")
        for each in matches
    ]
