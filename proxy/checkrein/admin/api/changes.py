"""The route of what a run changed in its workspace. Files hold more than `record` keeps, so it is the admin's alone."""

import asyncio
from collections.abc import Iterator
from dataclasses import asdict

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.lookups import get_run
from checkrein.admin.api.models import ApiModel
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience, Operator
from checkrein.core.figures import count
from checkrein.core.jsontext import Json
from checkrein.core.masking import Masker
from checkrein.guard.snapshots import SnapshotError
from checkrein.runs.model import Run
from checkrein.sandbox.snapshots import GitSnapshots
from checkrein.sandbox.snapshots.changes import ChangeSet
from checkrein.sandbox.snapshots.omissions import names_with_reasons, omissions_in_words
from checkrein.sandbox.snapshots.patches import beyond_a_diff
from checkrein.sandbox.snapshots.previews import FilePreview, preview
from checkrein.sandbox.snapshots.timeline import RunTimeline
from checkrein.store.repository import Repository


class _ChangesReply(ApiModel):
    files: list[FilePreview]
    notes: list[str]  # What is missing from them.

    def as_json(self) -> Json:
        return {"files": [asdict(file) for file in self.files], "notes": self.notes}


def change_routes(services: AdminServices) -> Endpoints:
    api = Endpoints()

    @api.get("/api/runs/{run}/changes", Audience.ADMIN)
    async def show_changes(operator: Operator, run: str) -> _ChangesReply:
        """The files that a run changed, as diffs with their secrets masked."""

        def read(repo: Repository) -> tuple[Run, RunTimeline]:
            found = get_run(repo, run, operator.team)
            return found, RunTimeline.from_events(event.as_shown() for event in repo.events(found.id, 0, found.seq))

        found, timeline = await services.guard.store.read(read)
        masker = (await services.guard_for_run(lambda _: found)).policy.masker
        return await asyncio.to_thread(_changes, services.snapshots, found.workspace, timeline, masker)

    return api


def _changes(snapshots: GitSnapshots, workspace: str, timeline: RunTimeline, masker: Masker) -> _ChangesReply:
    """Only between snapshots. Comparing with the present would walk the workspace each time that someone looked."""
    files, notes = [], list(_gaps(timeline))
    if spans := [span for span in timeline.joined_spans() if span.last]:
        try:
            with snapshots.history(workspace) as history:
                changes = history.changes_in(spans)
                files = preview(history.repository, changes.changes, masker)
            notes += _omissions(changes, len(files))
        except SnapshotError as error:
            notes.append(str(error))
    return _ChangesReply(files=files, notes=[masker.mask(note) for note in notes])


def _gaps(timeline: RunTimeline) -> Iterator[str]:
    for turn in timeline.missing_turns:
        yield f"What turn {turn} changed is missing, since its snapshot failed: {timeline.failures[turn]}"
    if timeline.is_unclosed:
        yield f"Changes from turn {timeline.spans[-1].turn} on are in no snapshot yet. `checkrein diff` includes them."


def _omissions(changes: ChangeSet, shown: int) -> Iterator[str]:
    if changes.file_count > shown:
        yield f"{count(changes.file_count - shown, 'more file')} changed. `checkrein diff` shows them all."
    if hidden := beyond_a_diff(changes.changes):
        yield f"Changes that a diff cannot hold: {names_with_reasons(hidden)}."
    yield from omissions_in_words(changes)
