"""Saving a launched agent's workspace before its calls may change it, and when its run ends."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from checkrein.core.errors import StoreError
from checkrein.core.events import EventType
from checkrein.core.text import printable
from checkrein.guard.snapshots import Snapshot, SnapshotError, SnapshotStore
from checkrein.guard.transactions import Transaction
from checkrein.policy.actions.marks import HOME, has_unknown
from checkrein.policy.discards import Discard
from checkrein.runs.model import Run

MOST_NAMES_RECORDED = 20

Commit = Callable[[Callable[[Transaction], Any]], Awaitable[Any]]

log = logging.getLogger("checkrein")


@dataclass(frozen=True)
class SavedWorkspace:
    """A snapshot, or why there is none."""

    snapshot: Snapshot | None
    failure: str = ""

    def holds(self, discard: Discard) -> bool:
        """Whether undo could bring back all that the command discards. This blocks."""
        paths = discard.paths or (_repository_of(discard.folder),)
        return all(
            self.snapshot
            and path
            and not (has_unknown(path) or HOME in path)
            and self.snapshot.covers(path, discard.tracked_only)
            for path in paths
        )

    def record(self, run: Run, now: float, turn: int | None, files_changed: int | None = None) -> None:
        if self.snapshot:
            left_out = [printable(name, 300) for name in self.snapshot.left_out[:MOST_NAMES_RECORDED]]
            run.record_snapshot(now, self.snapshot.id, left_out, turn, files_changed)
        else:
            run.record_failed_snapshot(now, self.failure, turn)


class WorkspaceSaver:
    def __init__(self, store: SnapshotStore, commit: Commit) -> None:
        self._store, self._commit = store, commit
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._closing: dict[str, asyncio.Task[None]] = {}  # By run.
        self._side_tasks: set[asyncio.Task[None]] = set()
        # `finish_closing` in the other processes that may have ended a run, if there are any.
        self.finish_elsewhere: Callable[[list[str]], Awaitable[None]] | None = None

    async def save(self, workspace: str, boundary: bool) -> SavedWorkspace:
        """Those of one workspace are taken in the order in which they were asked for."""
        async with self._locks.setdefault(workspace, asyncio.Lock()):
            try:
                return SavedWorkspace(await asyncio.to_thread(self._store.take, workspace, boundary=boundary))
            except SnapshotError as error:
                return SavedWorkspace(None, printable(str(error), 500))

    def warm_up(self, workspace: str, on_failure: Callable[[str], None]) -> None:
        """A workspace's first snapshot can take seconds, which pass unnoticed while its agent starts."""

        async def save_once() -> None:
            if failure := (await self.save(workspace, boundary=False)).failure:
                on_failure(failure)
            self.prune_soon()

        self._on_the_side(save_once())

    def prune_soon(self) -> None:
        self._on_the_side(self._prune())

    def on_commit(self, run: Run) -> None:
        """The snapshot at a run's end is taken on the side, so that its last reply does not wait."""
        has_ended = any(
            # By the time that a run has gone idle, a person may have been at work in the same folder.
            event.type in (EventType.RUN_COMPLETED, EventType.RUN_STOPPED) and event.data.get("limit") != "limits.idle"
            for event in run.new_events
        )
        if has_ended and run.has_unsaved_calls:
            self._start_closing(run)

    async def close_runs(self, runs: list[Run]) -> None:
        """Their agent has ended. Returns once each has its closing snapshot."""
        for run in runs:
            if run.is_open and run.has_unsaved_calls and run.id not in self._closing:
                self._start_closing(run)
        ids = [run.id for run in runs]
        await self.finish_closing(ids)
        if self.finish_elsewhere:
            await self.finish_elsewhere(ids)

    async def finish_closing(self, run_ids: list[str]) -> None:
        if tasks := [task for id in run_ids if (task := self._closing.get(id))]:
            await asyncio.wait(tasks)

    def _start_closing(self, run: Run) -> None:
        task = self._closing[run.id] = asyncio.create_task(self._close(run))
        task.add_done_callback(lambda done: self._closing.pop(run.id) if self._closing.get(run.id) is done else None)

    async def _close(self, run: Run) -> None:
        saved, files_changed = await self.save(run.workspace, boundary=True), None
        with suppress(SnapshotError):  # The count stays unknown.
            if saved.snapshot:
                count = partial(self._store.changed_files, run.workspace, run.first_snapshot, saved.snapshot.id)
                files_changed = await asyncio.to_thread(count)

        def record(tx: Transaction) -> None:
            if (latest := tx.repo.run(run.id)).tool_calls == run.tool_calls:  # Otherwise it has resumed since.
                saved.record(latest, tx.now, None, files_changed)

        try:
            await self._commit(record)
        except StoreError as error:
            log.warning("The snapshot at the end of %s was not recorded: %s", run.id, error)
        self.prune_soon()

    async def _prune(self) -> None:
        try:
            await asyncio.to_thread(self._store.prune)
        except SnapshotError as error:
            log.warning("Old snapshots were not removed: %s", error)

    def _on_the_side(self, work: Coroutine[Any, Any, None]) -> None:
        self._side_tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._side_tasks.discard)


def _repository_of(folder: str) -> str:
    """Empty if there is none."""
    with suppress(OSError, ValueError):
        start = Path(folder).resolve()
        return next((str(each) for each in (start, *start.parents) if (each / ".git").exists()), "")
    return ""
