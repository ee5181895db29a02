"""Sessions, as the runs that are stored show them."""

from checkrein.store.queries import where
from checkrein.store.run_filter import RunFilter
from checkrein.store.totals import TotalQueries


class SessionListQueries(TotalQueries):
    def latest_runs_of_sessions(self, only: RunFilter, limit: int, before: str | None) -> list[str]:
        """The id of the latest matching run of each session, the newest first."""
        conditions = only.conditions()
        is_later = where(["session = latest.session", "id > latest.id", *conditions])
        of_page = conditions | ({"id < ?": before} if before else {})
        clause = where([*of_page, f"NOT EXISTS (SELECT 1 FROM runs {is_later})"])
        sql = f"SELECT id FROM runs AS latest {clause} ORDER BY id DESC LIMIT ?"
        return [id for (id,) in self._rows(sql, *of_page.values(), *conditions.values(), limit)]

    def session_extent(self, only: RunFilter) -> tuple[str, str, float] | None:
        """The ids of the first and the last matching run, and when any was last active."""
        conditions = only.conditions()
        sql = f"SELECT min(id), max(id), max(updated_at) FROM runs {where(conditions)}"
        ((first, last, updated_at),) = self._rows(sql, *conditions.values())
        return (first, last, updated_at) if first else None
