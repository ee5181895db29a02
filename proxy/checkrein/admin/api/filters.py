"""The filters that lists, reports and charts share."""

from typing import Any

from pydantic import BaseModel, model_validator

from checkrein.admin.api.periods import Moment, ZoneName
from checkrein.store.run_filter import RunFilter


class OwnerQuery(BaseModel, defer_build=True):
    key: str = ""
    team: str = ""
    user: str = ""
    workspace: str = ""

    @model_validator(mode="before")
    @classmethod
    def _without_empty_filters(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A form sends the fields that were left empty too."""
        return {name: value for name, value in given.items() if value != "" or name not in cls.model_fields}

    @property
    def only(self) -> RunFilter:
        return RunFilter(**{name: value for name, value in self if name in RunFilter._fields and value != ""})


class FilterQuery(OwnerQuery, extra="forbid"):
    zone: ZoneName = "UTC"
    since: Moment | None = None
    until: Moment | None = None
