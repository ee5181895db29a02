"""Which runs a list or a report covers."""

from typing import NamedTuple


class RunFilter(NamedTuple):
    """A field that is None or empty matches every run."""

    state: str | None = None
    session: str | None = None
    key: str | None = None
    workspace: str | None = None
    since: float | None = None
    until: float | None = None
    team: str | None = None
    user: str | None = None
    is_open: bool = False
    unguarded: bool = False

    def conditions(self) -> dict[str, object]:
        """Each condition in SQL, with its value."""
        conditions = {
            "state = ?": self.state,
            "session = ?": self.session,
            # Runs with no key are left out of its index, and the planner has to be told so.
            "key = ? AND key <> ''": self.key,
            "team = ?": self.team,
            "end_user = ?": self.user,
            "workspace = ?": self.workspace,
            "started_at >= ?": self.since,
            "started_at < ?": self.until,
            "ended_at IS NULL AND ?": self.is_open or None,
            "unguarded = ?": self.unguarded or None,
        }
        return {condition: value for condition, value in conditions.items() if value not in (None, "")}
