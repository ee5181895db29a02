"""The recorded edits of each session: of its tool results, its tool lists, its hidden turns and its summaries."""

from dataclasses import fields
from typing import NamedTuple

import msgspec

from checkrein.core import jsontext
from checkrein.core.jsontext import Json
from checkrein.core.text import digest
from checkrein.runs.edits import TOOLS_KEY, Edit, ToolEdits
from checkrein.runs.hidden_turns import HiddenTurns
from checkrein.runs.summaries import Backoff, Summary
from checkrein.store.queries import Queries

# The `anchor` column holds the edit key. No result's key has a slash, so none can begin with these.
_HIDDEN_TURNS_KEY = "reply/"
_SUMMARY_KEY = "summary/"
_BACKOFF_KEY = "backoff/summary"
# These fields keep their released names in the stored JSON.
_STORED_AS = {"keys": "anchors", "is_signed": "is_sealed"}
_SAVE = (
    "INSERT INTO edits (session, anchor, fingerprint, edit) VALUES (?, ?, ?, ?) ON CONFLICT (session, anchor) "
    "DO UPDATE SET fingerprint = excluded.fingerprint, edit = excluded.edit"
)

_Stored = Edit | ToolEdits | HiddenTurns | Summary | Backoff


class RecordedEdits(NamedTuple):
    results: dict[str, Edit]  # By edit key.
    hidden_turns: list[HiddenTurns]
    summaries: list[Summary]


class EditQueries(Queries):
    def edits(self, session: str) -> tuple[dict[str, Edit], list[HiddenTurns]]:
        """The session's edits of results, by edit key, and its hidden turns."""
        return self.recorded_edits(session)[:2]

    def recorded_edits(self, session: str) -> RecordedEdits:
        results, hidden_turns, summaries = {}, [], []
        for key, edit in self._rows("SELECT anchor, edit FROM edits WHERE session = ? AND edit IS NOT NULL", session):
            if key.startswith(_HIDDEN_TURNS_KEY):
                hidden_turns.append(_hidden_turns_from_json(jsontext.loads(edit)))
            elif key.startswith(_SUMMARY_KEY):
                summaries.append(msgspec.json.decode(edit, type=Summary))
            elif not key.startswith((TOOLS_KEY, _BACKOFF_KEY)):
                results[key] = msgspec.json.decode(edit, type=Edit)
        return RecordedEdits(results, hidden_turns, summaries)

    def tool_edits(self, session: str, key: str) -> ToolEdits:
        stored = self._stored_edit(session, key)
        return ToolEdits(**jsontext.loads(stored)) if stored else ToolEdits()

    def decide_edit(self, session: str, key: str, fingerprint: str, edit: Edit | None) -> bool:
        """Record the decision on a result. False if there already is one, which stands."""
        sql = f"{_SAVE} WHERE edits.fingerprint <> excluded.fingerprint"
        return bool(self._db.execute(sql, (session, key, fingerprint, edit and _to_json(edit))).rowcount)

    def save_edit(self, session: str, key: str, fingerprint: str, edit: _Stored) -> None:
        self._db.execute(_SAVE, (session, key, fingerprint, _to_json(edit)))

    def edit_fingerprint(self, session: str, key: str) -> str:
        rows = self._rows("SELECT fingerprint FROM edits WHERE session = ? AND anchor = ?", session, key)
        return str(rows[0][0]) if rows else ""

    def remove_edit(self, session: str, key: str) -> None:
        self._db.execute("DELETE FROM edits WHERE session = ? AND anchor = ?", (session, key))

    def save_hidden_turns(self, session: str, edit: HiddenTurns) -> None:
        self.save_edit(session, _HIDDEN_TURNS_KEY + digest(*edit.keys, edit.shown_id), "", edit)

    def find_summary(self, session: str, history_key: str) -> Summary | None:
        stored = self._stored_edit(session, _SUMMARY_KEY + history_key)
        return msgspec.json.decode(stored, type=Summary) if stored else None

    def save_summary(self, session: str, summary: Summary) -> None:
        self.save_edit(session, _SUMMARY_KEY + summary.history_key, "", summary)

    def delete_summary(self, session: str, history_key: str) -> None:
        self.remove_edit(session, _SUMMARY_KEY + history_key)

    def summary_backoff(self, session: str) -> Backoff:
        stored = self._stored_edit(session, _BACKOFF_KEY)
        return msgspec.json.decode(stored, type=Backoff) if stored else Backoff()

    def save_summary_backoff(self, session: str, backoff: Backoff) -> None:
        self.save_edit(session, _BACKOFF_KEY, "", backoff)

    def inherit_edits(self, session: str, source: str) -> None:
        self._db.execute(
            "INSERT INTO edits (session, anchor, fingerprint, edit) "
            "SELECT ?, anchor, fingerprint, edit FROM edits WHERE session = ? AND edit IS NOT NULL "
            "ON CONFLICT (session, anchor) DO NOTHING",
            (session, source),
        )

    def _stored_edit(self, session: str, key: str) -> str | None:
        rows = self._rows("SELECT edit FROM edits WHERE session = ? AND anchor = ?", session, key)
        return rows[0][0] if rows else None


def _to_json(edit: _Stored) -> str:
    return jsontext.dumps({_STORED_AS.get(name, name): value for name, value in vars(edit).items()}).decode()


def _hidden_turns_from_json(stored: Json) -> HiddenTurns:
    return HiddenTurns(**{field.name: stored[_STORED_AS.get(field.name, field.name)] for field in fields(HiddenTurns)})
