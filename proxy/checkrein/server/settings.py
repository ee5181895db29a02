"""The proxy's settings, from flags, variables and the config file. `setting_fields.py` declares them."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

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


class ConfigFile(NamedTuple):
    path: Path
    document: Document
    settings: Settings


def read_settings(config: Path | None, given: dict[str, Any]) -> Settings:
    return with_given(read_config(config).settings if config else Settings(), given)


def with_given(settings: Settings, given: dict[str, Any]) -> Settings:
    """`given` holds what flags and variables say, which wins over the file."""
    return settings.model_copy(
        update={
            key: value
            for key, value in given.items()
            if value is not None and value is not False and value not in ((), "")
        }
    )


def read_config(path: Path) -> ConfigFile:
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
    resolved = {key: _beside(path, value) for key, value in paths.items() if not _DATABASE_ADDRESS.search(value)}
    teams = {
        name: team.model_copy(update={"policy": _beside(path, team.policy)}) for name, team in settings.teams.items()
    }
    keys = [
        f"{name}={kind}:{path.parent / Path(place).expanduser() if kind == 'file' else place}"
        for name, kind, place in map(KeySource.parse, settings.provider_key)
    ]
    return ConfigFile(path, document, settings.model_copy(update=resolved | {"provider_key": keys, "teams": teams}))


def _beside(config: Path, written: str) -> str:
    is_a_path = written and not written.startswith("pack:")
    return str(config.parent / Path(written).expanduser()) if is_a_path else written
