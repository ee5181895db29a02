"""Undo and redo. Each saves the present state and makes a plan, and changes the workspace only in `carry_out`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots.changes import ChangeSet, FileChange, neighbours_in
from checkrein.sandbox.snapshots.history import WorkspaceHistory
from checkrein.sandbox.snapshots.journal import UndoRecord, read_undos, write_undos
from checkrein.sandbox.snapshots.manifest import SavedFile
from checkrein.sandbox.snapshots.planning import RestorePlanner
from checkrein.sandbox.snapshots.restoring import (
    Restorer,
    could_be_left_by,
    read_only_parents,
    remove_temporary_files,
)
from checkrein.sandbox.snapshots.timeline import SnapshotSpan

_SQLITE_HEADER = b"SQLite format 3\0"


class Reversal(ABC):
    """What undo and redo share: reverting a set of changes, with a record that outlasts a kill."""

    changed_since: str

    def __init__(
        self, history: WorkspaceHistory, others: list[UndoRecord], record: UndoRecord, changes: ChangeSet, force: bool
    ) -> None:
        self._history, self._others = history, others
        self.record, self.changes = record, changes
        wanted = {*changes.changes, *changes.no_longer_saved, *changes.neighbours, *record.steps}
        self.saved = history.take(True, wanted, of_any_size=force)
        self._allow_for_own_steps()
        self.plan = RestorePlanner(changes, self.saved.manifest, force, self.changed_since, self._is_database).plan()

    def carry_out(self) -> dict[bytes, str]:
        """Returns the paths that failed, with the reason."""
        root, repository, record = os.fsencode(self._history.root), self._history.repository, self.record
        steps = read_only_parents(self.plan.steps, self.saved.manifest) | self.plan.steps
        self._note(steps)
        record.is_under_way = True
        write_undos(repository, [*self._others, record])
        if steps:
            self._history.root.mkdir(parents=True, exist_ok=True)
        remove_temporary_files(root, record.steps)
        with repository.blobs() as blobs:
            failures = Restorer(root, steps, blobs).run()
        if not failures:
            record.is_under_way = False
            record.steps = {path: step for path, step in record.steps.items() if self._stays_in_record(path, step)}
            write_undos(repository, [*self._others, record])
        return failures

    @property
    def git_folder(self) -> Path:
        return self._history.repository.folder

    @abstractmethod
    def _allow_for_own_steps(self) -> None:
        """What an undo of ours has done is not somebody's change."""

    @abstractmethod
    def _note(self, steps: dict[bytes, FileChange]) -> None:
        """Adds the steps that are about to be taken to the record."""

    @abstractmethod
    def _stays_in_record(self, path: bytes, step: FileChange) -> bool:
        """Asked when all steps have been taken."""

    def _now(self, path: bytes) -> SavedFile | None:
        return self.saved.manifest.files.get(path)

    def _aim_at(self, path: bytes, target: SavedFile | None) -> None:
        """Has the path restored from whatever it is now."""
        self.changes.changes[path] = FileChange(target, self._now(path))
        self.changes.doubts.pop(path, None)
        self.changes.no_longer_saved.pop(path, None)

    def _is_database(self, saved: SavedFile) -> bool:
        return self._history.repository.git.run("cat-file", "blob", saved.blob).startswith(_SQLITE_HEADER)


class Undo(Reversal):
    changed_since = "changed after the run"

    def __init__(self, history: WorkspaceHistory, run: str, spans: Sequence[SnapshotSpan], force: bool) -> None:
        turn, records = spans[0].turn, read_undos(history.repository)
        self._earlier = [each for each in records if each.run == run and each.turn >= turn]
        self.was_done_before = any(each.turn == turn for each in self._earlier)
        record = next(
            (each for each in self._earlier if each.turn == turn and each.is_under_way), UndoRecord(run, turn)
        )
        others = [each for each in records if each is not record]
        super().__init__(history, others, record, history.changes_in(spans, of_any_size=force), force)

    def _allow_for_own_steps(self) -> None:
        targets = {path: change.before for path, change in self.changes.changes.items()}
        for earlier in self._earlier:
            for path, step in earlier.steps.items():
                if earlier.turn == self.record.turn:
                    targets[path] = step.after
                elif path not in earlier.forced:
                    # Such as a scratch file of the run, which undoing only its last turns brought back.
                    targets.setdefault(path, step.before)
                now = self._now(path)
                is_ours = could_be_left_by(step, now) if earlier.is_under_way else now == step.after
                if is_ours and path in targets:
                    self._aim_at(path, targets[path])

    def _note(self, steps: dict[bytes, FileChange]) -> None:
        """After a kill, what the first attempt replaced is still what a redo must bring back."""
        record = self.record
        record.steps = steps | record.steps | {path: steps[path] for path in self.plan.forced}
        record.forced |= self.plan.forced
        record.neighbours = neighbours_in(self.saved.manifest, steps) | record.neighbours
        record.snapshots.append(self.saved.id)

    def _stays_in_record(self, path: bytes, step: FileChange) -> bool:
        return step.before != step.after


class Redo(Reversal):
    changed_since = "changed after the undo"

    def __init__(self, history: WorkspaceHistory, force: bool) -> None:
        if not (records := read_undos(history.repository)):
            raise SnapshotError("There is no undo to take back here, or its snapshot has been pruned.")
        *others, record = records
        changes = ChangeSet(changes=dict(record.steps), neighbours=record.neighbours)
        super().__init__(history, others, record, changes, force)

    def _allow_for_own_steps(self) -> None:
        for path, step in self.record.steps.items():
            if self.record.is_under_way and could_be_left_by(step, self._now(path)):
                self._aim_at(path, step.before)

    def _note(self, steps: dict[bytes, FileChange]) -> None:
        self.record.steps = {
            path: FileChange(step.after, step.before) for path, step in steps.items()
        } | self.record.steps

    def _stays_in_record(self, path: bytes, step: FileChange) -> bool:
        """What was left alone waits for a redo by force."""
        return self.plan.force_would_help and path in self.plan.left_alone
