"""The proxy's settings, from flags, variables and the config file. `setting_fields.py` declares them."""

import os
import re
from pathlib import Path
from typing import Any

from checkrein.core.errors import SetupError
from checkrein.core.sections import Section
from checkrein.core.yamlfile import Document, read_source
from checkrein.policy.patterns.paths import Site
from checkrein.runs.teams import Team
from checkrein.server.data_folder import data_folder
from checkrein.server.setting_fields import SettingFields
from checkrein.server.team_settings import TeamSettings
from checkrein.upstream.credentials import KeySource, key_places

_DATABASE_ADDRESS = re.compile(r"://|\b(host|dbname)=")


class Settings(Section, SettingFields):
    @property
    def site(self) -> Site:
        data = [str(data_folder().absolute())]
        if isinstance(store := self.store_location, Path):
            data += [f"{store.absolute()}{suffix}" for suffix in ("", "-wal", "-shm")]
        data += [str(Path(place).expanduser().absolute()) for place in key_places(self.provider_key, "file")]
        home = os.environ.get("HOME", "").rstrip("/")
        return Site(
            str(Path.cwd()),
            home,
            tuple(data),
            host_names=(self.host, *self.allow_host),
            agent_port=self.port,
            admin_port=self.admin_port,
        )

    @property
    def teams_by_name(self) -> dict[str, Team]:
        return {name: TeamSettings.model_validate(team).as_team(name) for name, team in self.teams.items()}

    @property
    def store_location(self) -> Path | str:
        if _DATABASE_ADDRESS.search(self.store):
            return self.store
        return Path(self.store).expanduser() if self.store else data_folder() / "checkrein.db"


def read_settings(config: Path | None, given: dict[str, Any]) -> Settings:
    """`given` holds what flags and variables say, which wins over the file."""
    settings = _read_config(config) if config else Settings()
    return settings.model_copy(
        update={
            key: value
            for key, value in given.items()
            if value is not None and value is not False and value not in ((), "")
        }
    )


def _read_config(path: Path) -> Settings:
    try:
        document = Document.parse(str(path), read_source(path))
    except OSError as error:
        raise SetupError(f"Cannot read the config file {path}: {error.strerror}.") from None
    if {("default",), ("include",), ("rules",)} & document.lines.keys():
        raise SetupError(
            f"{path} looks like a policy. Give it with --policy, since --config is for the proxy's options."
        )
    settings = document.validate(Settings)
    # Paths in the file are relative to it, so that it works from any folder.
    paths = {"policy": settings.policy, "baseline": settings.baseline, "store": settings.store}
    resolved = {
        key: str(path.parent / Path(value).expanduser())
        for key, value in paths.items()
        if value and not value.startswith("pack:") and not _DATABASE_ADDRESS.search(value)
    }
    keys = [
        f"{name}={kind}:{path.parent / Path(place).expanduser() if kind == 'file' else place}"
        for name, kind, place in map(KeySource.parse, settings.provider_key)
    ]
    return settings.model_copy(update=resolved | {"provider_key": keys})
