"""What a config file may write for each kind of setting."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from checkrein.core.sections import Seconds, ToolPattern, listed
from checkrein.server.setting_fields import SettingKind
from checkrein.server.team_settings import TeamSettings


def _named_entries(written: Any) -> list[Any]:
    entries = []
    for entry in listed(written):
        entries += [f"{name}={value}" for name, value in entry.items()] if isinstance(entry, dict) else [entry]
    return entries


CONFIG_TYPES: dict[SettingKind, Any] = {
    SettingKind.TEXT: str,
    SettingKind.BOOLEAN: bool,
    SettingKind.PORT: Annotated[int, Field(ge=0, le=65535)],
    SettingKind.COUNT: Annotated[int, Field(ge=1)],
    SettingKind.DURATION: Annotated[Seconds, Field(gt=0)],
    SettingKind.LIST: Annotated[list[str], BeforeValidator(listed)],
    SettingKind.NAMED_LIST: Annotated[list[str], BeforeValidator(_named_entries)],
    SettingKind.ROUTES: dict[ToolPattern, str],
    SettingKind.TEAMS: dict[str, TeamSettings],
}
