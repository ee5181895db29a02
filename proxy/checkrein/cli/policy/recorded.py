"""checkrein policy replay and suggest, which read the store and need no proxy."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from checkrein.cli import options
from checkrein.cli.policy.baseline import baseline_option, beside_baseline
from checkrein.core.errors import SetupError
from checkrein.core.figures import count
from checkrein.core.text import printable

if TYPE_CHECKING:
    from checkrein.policy.replay import StoredRun
    from checkrein.server.settings import Settings


@click.command(short_help="List the stored verdicts that a policy would change.")
@click.argument("file")
@options.owner
@options.stored_runs
@baseline_option
@click.option("--exit-code", is_flag=True, help="Exit 1 if any verdict would change.")
@options.as_json
@click.pass_context
def replay(
    context: click.Context, /, file: str, baseline: str | None, exit_code: bool, as_json: bool, **given: Any
) -> None:
    """Judge the calls of stored runs by FILE, and list those whose verdict would change."""
    from checkrein.policy import replay as replaying
    from checkrein.policy.loader import load_policy

    settings, runs = _stored_runs(**given)
    total = skipped = changed = 0
    policy = beside_baseline(load_policy(file, site=settings.site), baseline or settings.baseline, settings.site)
    for policy_input, before, after in replaying.replay(policy, runs):
        total, skipped = total + 1, skipped + (after is None)
        if after is None or after.effect is before.effect:
            continue
        changed += 1
        run, call, rules = policy_input.run.id, policy_input.call, list(after.rules)
        change = {"run": run, "tool": call.name, "args": call.args, "from": before.effect, "to": after.effect}
        line = f"{run}  {before.effect} -> {after.effect} by {', '.join(rules)}  {call.name} {json.dumps(call.args)}"
        click.echo(json.dumps(change | {"rules": rules, "reason": after.reason}) if as_json else printable(line, 240))
    unrecorded = (
        f" {count(skipped, 'call')} had no recorded arguments or results and could not be judged." if skipped else ""
    )
    click.echo(f"{changed:,} of {count(total - skipped, 'verdict')} would change.{unrecorded}", err=as_json)
    context.exit(int(exit_code and changed > 0))


@click.command(short_help="Draft an allow-list from stored runs.")
@options.policy
@options.owner
@options.stored_runs
@click.option("--all", "every_mode", is_flag=True, help="Use enforced runs too.")
def suggest(policy: str | None, every_mode: bool, **given: Any) -> None:
    """Print a policy that allows what runs in report mode did, and little else.

    Give the policy that they ran under with --policy, if it has `workspace` or `tools`.
    """
    from checkrein.policy import replay as replaying
    from checkrein.policy.loader import load_policy
    from checkrein.policy.suggesting import Draft

    settings, runs = _stored_runs(**given)
    reader = load_policy(policy or settings.policy)
    draft = Draft(reader)
    for run in runs:
        calls = list(replaying.replay(reader, [run]))
        if every_mode or any(not each.before.enforced for each in calls):
            draft.add(run, calls)
    if not draft.calls:
        raise SetupError('No stored run made a call in report mode. Serve a policy with "mode: report", or give --all.')
    click.echo(draft.as_yaml(), nl=False)


def _stored_runs(
    config: Path | None, store: str | None, limit: int, workspace: str, **filters: Any
) -> "tuple[Settings, Iterator[StoredRun]]":
    from checkrein.policy.replay import StoredRun
    from checkrein.server.settings import read_settings
    from checkrein.store.opening import read_store
    from checkrein.store.run_filter import RunFilter
    from checkrein.store.sessions import SessionNote

    settings = read_settings(config, {"store": store})
    if isinstance(path := settings.store_location, Path) and not path.is_file():
        raise SetupError(f"There is no store at {path}. Give the one that the proxy uses with --store.")

    def runs() -> Iterator[StoredRun]:
        with read_store(settings.store_location) as repo:
            for run in reversed(repo.matching_runs(RunFilter(**filters), limit, None)):
                folder = workspace or repo.note(run.conversation, SessionNote.WORKSPACE) or ""
                events = repo.events(run.id, 0, run.seq)
                yield StoredRun(run.id, run.name or "", run.session, folder, run.seconds, events, run.key, run.team)

    return settings, runs()
