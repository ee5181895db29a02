"""The recorded edits of each session: of its tool results, its tool lists, and the replies that hide turns."""

import msgspec

from checkrein.core import jsontext
from checkrein.core.text import digest
from checkrein.runs.detours import Detour
from checkrein.runs.edits import TOOLS_ANCHOR, Edit, ToolEdits
from checkrein.store.queries import Queries

# No result's anchor has a slash.
_DETOUR_ANCHOR = "reply/"
_SAVE = (
    "INSERT INTO edits (session, anchor, fingerprint, edit) VALUES (?, ?, ?, ?) ON CONFLICT (session, anchor) "
    "DO UPDATE SET fingerprint = excluded.fingerprint, edit = excluded.edit"
)


class EditQueries(Queries):
    def edits(self, session: str) -> tuple[dict[str, Edit], list[Detour]]:
        """Those of results by their anchors, and those of replies."""
        results, detours = {}, []
        for anchor, edit in self._rows(
            "SELECT anchor, edit FROM edits WHERE session = ? AND edit IS NOT NULL", session
        ):
            if anchor.startswith(_DETOUR_ANCHOR):
                detours.append(Detour(**jsontext.loads(edit)))
            elif not anchor.startswith(TOOLS_ANCHOR):
                results[anchor] = msgspec.json.decode(edit, type=Edit)
        return results, detours

    def tool_edits(self, session: str, anchor: str) -> ToolEdits:
        rows = self._rows("SELECT edit FROM edits WHERE session = ? AND anchor = ?", session, anchor)
        return ToolEdits(**jsontext.loads(rows[0][0])) if rows else ToolEdits()

    def decide_edit(self, session: str, anchor: str, fingerprint: str, edit: Edit | None) -> bool:
        """Record the decision on a result. False if there already is one, which stands."""
        sql = f"{_SAVE} WHERE edits.fingerprint <> excluded.fingerprint"
        return bool(self._db.execute(sql, (session, anchor, fingerprint, edit and _written(edit))).rowcount)

    def save_edit(self, session: str, anchor: str, fingerprint: str, edit: Edit | ToolEdits | Detour) -> None:
        self._db.execute(_SAVE, (session, anchor, fingerprint, _written(edit)))

    def save_detour(self, session: str, detour: Detour) -> None:
        self.save_edit(session, _DETOUR_ANCHOR + digest(*detour.anchors, detour.shown_id), "", detour)

    def inherit_edits(self, session: str, source: str) -> None:
        self._db.execute(
            "INSERT INTO edits (session, anchor, fingerprint, edit) "
            "SELECT ?, anchor, fingerprint, edit FROM edits WHERE session = ? AND edit IS NOT NULL "
            "ON CONFLICT (session, anchor) DO NOTHING",
            (session, source),
        )


def _written(edit: Edit | ToolEdits | Detour) -> str:
    return jsontext.dumps(vars(edit)).decode()
