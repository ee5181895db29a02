"""checkrein keys"""

import json
import time
from collections.abc import Callable, Collection
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from checkrein.cli import options
from checkrein.cli.admin_client import AdminClient, Json, login_name
from checkrein.cli.tables import as_table
from checkrein.core.errors import SetupError
from checkrein.core.text import printable
from checkrein.runs.costs import cost_in_words

if TYPE_CHECKING:
    from checkrein.runs.audit import Actor
    from checkrein.store.repository import Repository

_KEY_SETTINGS = ("team", "policy", "usd", "tokens", "turns", "per", "expires")
_REMOVABLE = ("team", "policy", "usd", "tokens", "turns", "expires")


class _OpenedStore(NamedTuple):
    repo: "Repository"
    teams: Collection[str]
    by: "Actor"
    now: float


def _expires(command: options.CommandT) -> options.CommandT:
    return click.option("--expires", metavar="TIME", help="When it stops working, as in 90d or 2027-03-01.")(command)


def _key_settings(command: options.CommandT) -> options.CommandT:
    for option in reversed(
        [
            click.option("--team", metavar="TEAM", help="Its team, from the config file."),
            click.option("--policy", metavar="FILE", help="Its own policy, in place of its team's or the proxy's."),
            click.option("--usd", type=float, metavar="N", help="Its budget in dollars."),
            click.option("--tokens", type=int, metavar="N", help="Its budget in tokens."),
            click.option("--turns", type=int, metavar="N", help="Its budget in turns."),
            click.option("--per", type=click.Choice(["day", "month"]), help="The budget's period, at first a month."),
            _expires,
        ]
    ):
        command = option(command)
    return command


@click.group()
def keys() -> None:
    """Give agents and approvers keys of their own.

    These commands use the store if one is named. If not, they ask the proxy that is serving, if there is one.
    """


@keys.command()
@click.argument("name")
@_key_settings
@click.option("--approver", is_flag=True, help="Make a token for a person who decides on approvals instead.")
@options.records
def create(name: str, approver: bool, **given: Any) -> None:
    """Make a key named NAME and print it. It cannot be shown again."""
    from checkrein.admin.key_requests import NewKey
    from checkrein.admin.keys import create_key

    body: Json = {"name": name, "approver": approver} | _take_settings(given)
    created = _via_proxy_or_store(
        given,
        lambda client: client.post("keys", **body),
        lambda store: create_key(store.repo, NewKey(**body), store.teams, store.by, store.now).as_json(),
        names_a_team="team" in body,
    )
    click.echo(created["key"])
    if not approver:
        click.echo("Give it to the agent as its API key. Every agent now needs a key.", err=True)


@keys.command()
@click.argument("name")
@_key_settings
@click.option("--unset", type=click.Choice(_REMOVABLE), multiple=True, help="Remove this setting.")
@options.records
def update(name: str, unset: tuple[str, ...], **given: Any) -> None:
    """Change the key named NAME. What is not given stays as it is, and so does its usage."""
    from checkrein.admin.key_requests import KeyChange
    from checkrein.admin.keys import update_key

    body = _take_settings(given)
    if both := body.keys() & unset:
        raise click.UsageError(f"--{min(both)} is both given and unset.")
    if not (body := body | dict.fromkeys(unset)):
        raise click.UsageError("Say what to change, as in --usd 200 or --unset usd.")
    updated = _via_proxy_or_store(
        given,
        lambda client: client.patch("keys", name, **body),
        lambda store: update_key(store.repo, name, KeyChange(**body), store.teams, store.by, store.now).as_json(),
        names_a_team=bool(body.get("team")),
    )
    click.echo(_as_table([updated]))


@keys.command()
@click.argument("name")
@click.option("--overlap", metavar="TIME", help="How long the old secret goes on working, or 0.  [default: 1h]")
@_expires
@options.records
def rotate(name: str, **given: Any) -> None:
    """Give the key named NAME a new secret and print it. Its settings and usage stay."""
    from checkrein.admin.key_requests import KeyRotation
    from checkrein.admin.keys import rotate_key

    body = {each: value for each in ("overlap", "expires") if (value := given.pop(each)) is not None}
    rotated = _via_proxy_or_store(
        given,
        lambda client: client.post("keys", name, "rotate", **body),
        lambda store: rotate_key(store.repo, name, KeyRotation(**body), store.by, store.now).as_json(),
    )
    click.echo(rotated["key"])
    until = rotated["previous_expires_at"]
    click.echo(
        f"The old secret works until {_to_the_minute(until)}." if until else "The old secret is refused.", err=True
    )


@keys.command("list")
@options.as_json
@options.records
def list_keys(as_json: bool, **given: Any) -> None:
    """List keys, with what each has used in this period."""
    from checkrein.admin.keys import describe_keys

    found = _via_proxy_or_store(
        given,
        lambda client: list(client.items("keys")),
        lambda store: [key.as_json() for key in describe_keys(store.repo, store.now)],
    )
    click.echo(json.dumps(found, indent=2) if as_json else _as_table(found) if found else "There are no keys.")


@keys.command()
@click.argument("name")
@options.records
def revoke(name: str, **given: Any) -> None:
    """Refuse the key named NAME from now on."""
    from checkrein.admin.keys import revoke_key

    _via_proxy_or_store(
        given,
        lambda client: client.post("keys", name, "revoke"),
        lambda store: revoke_key(store.repo, name, store.by, store.now),
    )
    click.echo(f"Revoked {printable(name)}.")


def _take_settings(given: Json) -> Json:
    body = {each: value for each in _KEY_SETTINGS if (value := given.pop(each)) is not None}
    if body.get("policy") and not body["policy"].startswith("pack:"):
        body["policy"] = str(Path(body["policy"]).absolute())
    if body.get("team") == "":  # As from a variable that is not set. The key would escape its team's limits.
        raise click.UsageError("--team is empty.")
    return body


def _as_table(found: list[Json]) -> str:
    return as_table([["NAME", "FOR", "STATE", "BUDGET", "USED, USD", "POLICY", "TEAM"], *map(_row, found)])


def _row(key: Json) -> list[str]:
    budget = ", ".join(f"{amount:,} {unit} a {key['per']}" for unit, amount in key["budget"].items())
    used = cost_in_words(key["used"]["usd"], key["priced"], unit="")
    about = [key["name"], "approver" if key["approver"] else "agent", _state(key)]
    return [*about, budget or "-", used, key["policy"] or "-", key.get("team") or "-"]


def _state(key: Json) -> str:
    if key["revoked_at"]:
        return "revoked"
    if not (expiry := key.get("expires_at")):
        return "active"
    has_passed = datetime.fromisoformat(expiry).timestamp() <= time.time()
    return "expired" if has_passed else f"active until {_to_the_minute(expiry)}"


def _to_the_minute(moment: str) -> str:
    return f"{datetime.fromisoformat(moment):%Y-%m-%d %H:%M} UTC"


def _teams_served(client: AdminClient) -> list[str]:
    try:
        return [team["name"] for team in client.items("teams")]
    except SetupError:
        return []


def _via_proxy_or_store(
    given: Json,
    via_proxy: Callable[[AdminClient], Any],
    in_store: Callable[[_OpenedStore], Any],
    names_a_team: bool = False,
) -> Any:
    from pydantic import ValidationError

    from checkrein.core.sections import problems_in
    from checkrein.runs.audit import Actor, ActorRole
    from checkrein.runs.states import IllegalTransitionError
    from checkrein.server.settings import read_settings
    from checkrein.store.opening import open_store

    client = AdminClient.from_options(**given)
    config = given.pop("config")
    settings = read_settings(config, given)
    if not settings.store and client.health():
        return via_proxy(client)
    teams = _teams_served(client) if names_a_team and not config else settings.teams
    by = Actor(login_name() or "unknown", ActorRole.LOCAL)
    try:
        with closing(open_store(settings.store_location)) as store, store.session() as repo:
            return in_store(_OpenedStore(repo, teams, by, time.time()))
    except ValidationError as error:
        raise SetupError(problems_in(error)) from None
    except IllegalTransitionError as error:
        raise SetupError(str(error)) from None
