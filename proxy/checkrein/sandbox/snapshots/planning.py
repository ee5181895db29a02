"""Deciding which changes to revert, and which to leave alone."""

from collections.abc import Callable
from dataclasses import dataclass, field

from checkrein.sandbox.snapshots.changes import ChangeSet, FileChange
from checkrein.sandbox.snapshots.manifest import (
    Manifest,
    Omission,
    SavedFile,
    database_of,
    is_folder,
    parents,
    with_side_files,
)


@dataclass
class RestorePlan:
    steps: dict[bytes, FileChange] = field(default_factory=dict)  # From what is there to what will be.
    forced: set[bytes] = field(default_factory=set)  # The steps that overwrite what may be a person's work.
    left_alone: dict[bytes, str] = field(default_factory=dict)  # Why each path is not restored.
    force_would_help: bool = False


@dataclass
class RestorePlanner:
    changes: ChangeSet
    present: Manifest
    force: bool
    changed_since: str  # The reason to give for a path that is no longer as the changes left it.
    is_database: Callable[[SavedFile], bool]
    _plan: RestorePlan = field(default_factory=RestorePlan)

    def plan(self) -> RestorePlan:
        for path, change in self.changes.changes.items():
            self._consider(path, change)
        for path, before in self.changes.no_longer_saved.items():
            self._revert(path, before, "was left out of a later snapshot")
        self._keep_databases_whole()
        self._provide_folders()
        self._keep_occupied_folders()
        return self._plan

    def _consider(self, path: bytes, change: FileChange) -> None:
        is_untouched = self.present.files.get(path) == change.after
        self._revert(path, change.before, self.changes.doubts.get(path, "") if is_untouched else self.changed_since)

    def _revert(self, path: bytes, target: SavedFile | None, doubt: str) -> None:
        now = self.present.files.get(path)
        if omission := self.present.omission(path):
            self._leave(path, f"not saved as it is now: {omission.in_words}", omission is Omission.LARGE)
        elif now == target:
            return
        elif doubt and not self.force:
            self._leave(path, doubt, force_would_help=True)
        else:
            self._plan.steps[path] = FileChange(now, target)
            if doubt:
                self._plan.forced.add(path)

    def _leave(self, path: bytes, reason: str, force_would_help: bool = False) -> None:
        self._plan.steps.pop(path, None)
        self._plan.forced.discard(path)
        self._plan.left_alone[path] = reason
        self._plan.force_would_help |= force_would_help and not self.force

    def _keep_databases_whole(self) -> None:
        """SQLite corrupts a database that it finds beside the log of another moment."""
        steps, changes = self._plan.steps, self.changes
        for database in {database_of(path) for path in steps}:
            members = with_side_files(database)
            known = (self.present.files, self.present.left_out, changes.changes, changes.neighbours)
            if not any(side_file in paths for side_file in members[1:] for paths in known):
                continue
            versions = (self.present.files.get(database), changes.neighbours.get(database))
            if not any(version and version.blob and self.is_database(version) for version in versions):
                continue
            for path in members:
                is_unchanged = path not in changes.changes and path not in changes.no_longer_saved
                if is_unchanged:
                    self._consider(path, FileChange(changes.neighbours.get(path), changes.neighbours.get(path)))
            if any(path in self._plan.left_alone for path in members):
                for path in steps.keys() & members:
                    self._leave(path, "part of a database that is left alone")

    def _provide_folders(self) -> None:
        steps = self._plan.steps
        for path in sorted(path for path, step in steps.items() if step.after):
            missing = [parent for parent in parents(path) if not is_folder(self._outcome(parent))]
            if self.force and all(is_folder(self.changes.neighbours.get(each)) for each in missing):
                for parent in missing:
                    self._revert(parent, self.changes.neighbours[parent], self.changed_since)
            elif missing:
                self._leave(path, "its folder is no longer there", force_would_help=True)

    def _outcome(self, path: bytes) -> SavedFile | None:
        step = self._plan.steps.get(path)
        return step.after if step else self.present.files.get(path)

    def _keep_occupied_folders(self) -> None:
        steps = self._plan.steps
        if removed := [path for path, step in steps.items() if is_folder(step.before) and not is_folder(step.after)]:
            staying = [*self.present.left_out, *filter(self._outcome, self.present.files)]
            for folder in {parent for path in staying for parent in parents(path)}.intersection(removed):
                self._leave(folder, "holds something that stays")
