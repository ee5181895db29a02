"""Where a command reads runs and their events: the proxy that is serving, or else the store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import click
from click.core import ParameterSource

from checkrein.cli.admin_client import AdminClient, Json
from checkrein.core.errors import SetupError
from checkrein.core.text import printable

_FIRST_FILTERS = ("state", "session", "model", "tool", "rule", "limit")  # Those that the first release knows.


class Records(Protocol):
    """Everything comes as the admin API's JSON. A failure, such as an unknown run, is a SetupError."""

    def runs(self, **filters: Any) -> Iterator[Json]:
        """The newest first. The filters are those of `GET /api/runs`, and any that is None is left out."""

    def run(self, reference: str) -> Json:
        """`reference` is an id, a name or the start of an id."""

    def events(self, run_id: str) -> Iterator[Json]: ...

    def facts(self, run_id: str) -> Iterator[Json]:
        """Those of the run's session, masked."""

    def report(self, **query: Any) -> Json:
        """As `GET /api/report`."""

    def audit(self, **filters: Any) -> Iterator[Json]:
        """As `GET /api/audit`."""


@contextmanager
def open_records(config: Path | None, **given: Any) -> Iterator[Records]:
    """Takes the values of `options.records`.

    Only the flag --store passes over a proxy that is serving. `exec` does the same, so its runs are found here.
    """
    try:
        with _open(config, given) as records:
            yield records
    except UnicodeEncodeError as error:  # An argument or a folder's name has bytes that no stored text can have.
        raise SetupError(f'"{printable(error.object)}" is not valid {error.encoding} text.') from None


@contextmanager
def _open(config: Path | None, given: dict[str, Any]) -> Iterator[Records]:
    from checkrein.server.data_folder import ADMIN_TOKEN
    from checkrein.server.settings import read_settings

    settings = read_settings(config, given)
    admin = AdminClient(settings.host, settings.admin_port, ADMIN_TOKEN.read())
    wants_store = _is_on_command_line("store")
    if not wants_store and (health := admin.health()):
        yield _ServedRecords(admin, health)
        return

    from checkrein.cli.stored_records import StoredRecords
    from checkrein.store.opening import read_store

    location, no_proxy = settings.store_location, f"No proxy answers at {admin.host}:{admin.port}"
    if isinstance(location, Path) and not location.exists():
        missing = "There is no store" if wants_store else f"{no_proxy}, and there is no store"
        raise SetupError(f"{missing} at {location}. Give the one that the proxy uses with --store.")
    if not wants_store and (admin.host != "127.0.0.1" or _is_on_command_line("admin_port")):
        # The proxy that was asked for may have another store than this one.
        click.echo(
            f"{no_proxy}, so this comes from {location if isinstance(location, Path) else 'the store'}.", err=True
        )
    with read_store(location) as repo:
        yield StoredRecords(repo)


def with_events(records: Records, run: Json) -> Json:
    return run | {"events": list(records.events(run["id"]))}


def _is_on_command_line(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is ParameterSource.COMMANDLINE


class _ServedRecords:
    def __init__(self, admin: AdminClient, health: Json) -> None:
        self._admin, self._health = admin, health

    def runs(self, **filters: Any) -> Iterator[Json]:
        if any(value for name, value in filters.items() if name not in _FIRST_FILTERS):
            self._refuse_an_older_proxy()
        return self._admin.items("runs", **filters)

    def run(self, reference: str) -> Json:
        return dict(self._admin.get("runs", reference))

    def events(self, run_id: str) -> Iterator[Json]:
        return self._admin.items("runs", run_id, "events")

    def facts(self, run_id: str) -> Iterator[Json]:
        keeps_facts = self._health.get("api_version", 1) >= 3
        return self._admin.items("runs", run_id, "facts") if keeps_facts else iter(())

    def report(self, **query: Any) -> Json:
        self._refuse_an_older_proxy()
        return dict(self._admin.get("report", **query))

    def audit(self, **filters: Any) -> Iterator[Json]:
        self._refuse_an_older_proxy()
        return self._admin.items("audit", **filters)

    def _refuse_an_older_proxy(self) -> None:
        """The first release ignores a filter that it does not know, and would give every run as a match."""
        if self._health.get("api_version", 1) < 2:
            raise SetupError("The proxy that is serving is of an older release. Restart it, or give --store.")
