"""Every revision of a policy that was ever loaded, whom it applied to, and which is in force."""

from collections.abc import Sequence
from typing import NamedTuple

from checkrein.core import jsontext
from checkrein.core.jsontext import Json
from checkrein.store.queries import Queries

EVERY_TEAM = "*"


class StoredRevision(NamedTuple):
    loaded_at: float
    files: list[Json]
    names: list[str]


class PolicyState(NamedTuple):
    revision: str = ""
    failure: str = ""  # A digest of the error, if a later edit did not load.


class RevisionQueries(Queries):
    def add_revision(self, revision: str, at: float, files: list[Json]) -> None:
        sql = "INSERT INTO revisions (revision, loaded_at, files) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._db.execute(sql, (revision, at, jsontext.dumps(files).decode()))

    def note_revision_applies(self, revision: str, team: str, names: Sequence[str]) -> None:
        sql = "INSERT INTO revision_teams (revision, team, names) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._db.execute(sql, (revision, team, jsontext.dumps(names).decode()))

    def find_revision(self, revision: str, team: str) -> StoredRevision | None:
        """With a `team`, only a revision that has applied to it."""
        sql = "SELECT loaded_at, files, names FROM revisions JOIN revision_teams USING (revision) WHERE revision = ?"
        clause, teams = (" AND team IN (?, ?)", [team, EVERY_TEAM]) if team else ("", [])
        for loaded_at, files, names in self._rows(f"{sql}{clause} ORDER BY team LIMIT 1", revision, *teams):
            return StoredRevision(loaded_at, jsontext.loads(files), jsontext.loads(names))
        return None

    def policy_state(self, holder: str) -> PolicyState:
        rows = self._rows("SELECT revision, failure FROM policy_states WHERE holder = ?", holder)
        return PolicyState(*rows[0]) if rows else PolicyState()

    def set_policy_state(self, holder: str, state: PolicyState) -> None:
        self._db.execute(
            "INSERT INTO policy_states (holder, revision, failure) VALUES (?, ?, ?) "
            "ON CONFLICT (holder) DO UPDATE SET revision = excluded.revision, failure = excluded.failure",
            (holder, *state),
        )
