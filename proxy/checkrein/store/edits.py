"""The edits of each session's tool results."""

from dataclasses import asdict

from checkrein.core import jsontext
from checkrein.runs.edits import Edit
from checkrein.store.queries import Queries


class EditQueries(Queries):
    def edits(self, session: str) -> dict[str, Edit]:
        rows = self._rows("SELECT anchor, edit FROM edits WHERE session = ? AND edit IS NOT NULL", session)
        return {anchor: Edit(**jsontext.loads(edit)) for anchor, edit in rows}

    def decide_edit(self, session: str, anchor: str, fingerprint: str, edit: Edit | None) -> bool:
        """Record the decision on a result. False if there already is one, which stands."""
        written = self._db.execute(
            "INSERT INTO edits (session, anchor, fingerprint, edit) VALUES (?, ?, ?, ?) ON CONFLICT (session, anchor) "
            "DO UPDATE SET fingerprint = excluded.fingerprint, edit = excluded.edit "
            "WHERE edits.fingerprint <> excluded.fingerprint",
            (session, anchor, fingerprint, edit and jsontext.dumps(asdict(edit)).decode()),
        )
        return bool(written.rowcount)

    def inherit_edits(self, session: str, source: str) -> None:
        self._db.execute(
            "INSERT INTO edits (session, anchor, fingerprint, edit) "
            "SELECT ?, anchor, fingerprint, edit FROM edits WHERE session = ? AND edit IS NOT NULL "
            "ON CONFLICT (session, anchor) DO NOTHING",
            (session, source),
        )
