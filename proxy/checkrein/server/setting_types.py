"""What a config file may write for each kind of setting."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from checkrein.core.sections import Seconds, ToolPattern, listed
from checkrein.server.setting_fields import SettingKind
from checkrein.server.team_settings import TeamName, TeamSettings


def _named_entries(written: Any) -> list[Any]:
    entries = []
    for entry in listed(written):
        entries += [f"{name}={value}" for name, value in entry.items()] if isinstance(entry, dict) else [entry]
    return entries


def page_address(written: str) -> str:
    """It is posted to chat channels, so it may hold no password or sign-in code."""
    address = written.strip()
    if address and not re.fullmatch(r"(?i:https?)://[\w.:\[\]-]{1,260}(/[\w.~%/-]{0,500})?", address):
        raise ValueError("it must be an address such as https://checkrein.example.com, with no password, ? or #.")
    return address


CONFIG_TYPES: dict[SettingKind, Any] = {
    SettingKind.TEXT: str,
    SettingKind.ADDRESS: Annotated[str, AfterValidator(page_address)],
    SettingKind.BOOLEAN: bool,
    SettingKind.PORT: Annotated[int, Field(ge=0, le=65535)],
    SettingKind.COUNT: Annotated[int, Field(ge=1)],
    SettingKind.DURATION: Annotated[Seconds, Field(gt=0)],
    SettingKind.LIST: Annotated[list[str], BeforeValidator(listed)],
    SettingKind.NAMED_LIST: Annotated[list[str], BeforeValidator(_named_entries)],
    SettingKind.ROUTES: dict[ToolPattern, str],
    SettingKind.TEAMS: Annotated[
        dict[TeamName, TeamSettings], BeforeValidator(lambda written: {} if written is None else written)
    ],
}
