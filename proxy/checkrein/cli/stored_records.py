"""Runs and their events straight from a store, through the code that the admin API answers with."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError
from starlette.exceptions import HTTPException

from checkrein.admin.api.audit_reading import AuditQuery, read_audit
from checkrein.admin.api.models import Page
from checkrein.admin.api.run_list import RunsQuery, read_runs
from checkrein.admin.api.run_reading import (
    EventsQuery,
    ReportQuery,
    read_events,
    read_facts,
    read_report,
    read_run,
)
from checkrein.core.errors import SetupError
from checkrein.core.jsontext import Json
from checkrein.core.sections import problems_in
from checkrein.store.repository import Repository


class StoredRecords:
    def __init__(self, repo: Repository) -> None:
        self._repo, self._is_served = repo, repo.is_served(time.time())

    def runs(self, **filters: Any) -> Iterator[Json]:
        return self._items(lambda query: read_runs(self._repo, RunsQuery(**query), self._is_served), filters)

    def run(self, reference: str) -> Json:
        with _as_setup_error():
            return read_run(self._repo, reference, self._is_served).as_json()

    def events(self, run_id: str) -> Iterator[Json]:
        return self._items(lambda query: read_events(self._repo, run_id, EventsQuery(**query)), {})

    def facts(self, run_id: str) -> Iterator[Json]:
        return self._items(lambda query: read_facts(self._repo, run_id), {})

    def report(self, **query: Any) -> Json:
        with _as_setup_error(), self._repo.snapshot():
            return read_report(self._repo, ReportQuery(**query), self._is_served).as_json()

    def audit(self, **filters: Any) -> Iterator[Json]:
        return self._items(lambda query: read_audit(self._repo, AuditQuery(**query)), filters)

    def _items(self, read_page: Callable[[Json], Page[Any]], filters: Json) -> Iterator[Json]:
        query = {name: value for name, value in filters.items() if value is not None}
        while True:
            self._repo.forget_loaded_runs()
            with _as_setup_error(), self._repo.snapshot():
                page = read_page(query)
            yield from (item.as_json() for item in page.items)
            if page.next is None:
                return
            query["cursor"] = page.next


@contextmanager
def _as_setup_error() -> Iterator[None]:
    try:
        yield
    except HTTPException as error:
        raise SetupError(error.detail) from None
    except ValidationError as error:
        raise SetupError(problems_in(error)) from None
