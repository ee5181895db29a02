"""The files of a proxy's settings that a sandbox must keep its agent from."""

from collections.abc import Iterable
from pathlib import Path

from checkrein.runs.teams import Team
from checkrein.sandbox.terms import Terms
from checkrein.server.settings import Settings


def with_own_files(terms: Terms, settings: Settings, config: Path | None, teams: Iterable[Team] = ()) -> Terms:
    """A config file is hidden only if it may hold a secret. It is often in git, which cannot add a hidden file.

    `teams` are those in force, if they have been reloaded since the settings were read.
    """
    files = [str(config.absolute())] if config else []
    addresses = (*settings.upstream, settings.sidecar)
    has_secrets = (
        isinstance(settings.store_location, str)
        or bool(settings.webhook)
        or any(team.webhook for team in (*settings.teams_by_name.values(), *teams))
        or any(mark in address for address in addresses for mark in "?@")
    )
    return terms.with_own_files([*settings.site.data, *(files if has_secrets else [])], files)
