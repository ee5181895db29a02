"""The files of a proxy's settings that a sandbox must keep its agent from."""

from pathlib import Path

from checkrein.sandbox.terms import Terms
from checkrein.server.settings import Settings


def with_own_files(terms: Terms, settings: Settings, config: Path | None) -> Terms:
    """A config file is hidden only if it may hold a secret. It is often in git, which cannot add a hidden file."""
    files = [str(config.absolute())] if config else []
    addresses = (*settings.upstream, settings.sidecar)
    has_secrets = (
        isinstance(settings.store_location, str)
        or bool(settings.webhook)
        or any(team.webhook for team in settings.teams.values())
        or any(mark in address for address in addresses for mark in "?@")
    )
    return terms.with_own_files([*settings.site.data, *(files if has_secrets else [])], files)
