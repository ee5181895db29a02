"""Changes for a page: a bounded diff of each file, with its secrets masked."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from checkrein.core.masking import Masker, mask_spans
from checkrein.sandbox.snapshots.changes import FileChange
from checkrein.sandbox.snapshots.manifest import SavedFile, shown
from checkrein.sandbox.snapshots.repository import BlobReader, ShadowRepository

MOST_FILES = 200
MOST_BYTES_OF_A_FILE = 500_000
MOST_BYTES_READ = 4_000_000
MOST_LINES_OF_A_FILE = 1000
MOST_LINES = 5000
MOST_CHARS_OF_A_LINE = 1000

_HUNK = re.compile(rb"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_SEE_THE_COMMAND = "`checkrein diff` shows all of it."


@dataclass
class FilePreview:
    path: str
    status: Literal["added", "changed", "deleted"]
    added: int | None = None  # Lines. They are unknown for a file that was not compared.
    removed: int | None = None
    diff: str = ""  # Unified, from its first hunk on.
    note: str = ""  # What the diff lacks.


def preview(repository: ShadowRepository, changes: Mapping[bytes, FileChange], masker: Masker) -> list[FilePreview]:
    """The first `MOST_FILES` files, by path."""
    chosen = sorted(path for path, change in changes.items() if change.changes_a_file)[:MOST_FILES]
    sides = {path: (_blob_of(changes[path].before), _blob_of(changes[path].after)) for path in chosen}
    with repository.blobs() as blobs:
        previewer = _Previewer(repository, blobs, masker, {blob for pair in sides.values() for blob in pair if blob})
        return [previewer.preview(path, *sides[path]) for path in chosen]


def _blob_of(saved: SavedFile | None) -> str:
    return saved.blob if saved else ""


class _Previewer:
    def __init__(self, repository: ShadowRepository, blobs: BlobReader, masker: Masker, wanted: set[str]) -> None:
        self._git, self._blobs, self._masker = repository.git, blobs, masker
        self._bytes_left, self._lines_left = MOST_BYTES_READ, MOST_LINES
        listed = self._git.run("cat-file", "--batch-check", stdin="".join(f"{each}\n" for each in wanted).encode())
        self._sizes = {row[0]: int(row[2]) for row in map(str.split, listed.decode().splitlines()) if len(row) == 3}

    def preview(self, path: bytes, before: str, after: str) -> FilePreview:
        status: Literal["added", "changed", "deleted"] = (
            "changed" if before and after else "added" if after else "deleted"
        )
        file, sizes = (
            FilePreview(self._masker.mask(shown(path)), status),
            [self._sizes.get(each, 0) for each in (before, after)],
        )
        if before == after:
            file.note = "Only its mode changed."
        elif max(sizes) > MOST_BYTES_OF_A_FILE:
            file.note = f"It is too large to show here. {_SEE_THE_COMMAND}"
        elif sum(sizes) > self._bytes_left or not self._lines_left:
            file.note = f"There is no room for more here. {_SEE_THE_COMMAND}"
        else:
            self._bytes_left -= sum(sizes)
            self._compare(file, before, after)
        return file

    def _compare(self, file: FilePreview, before: str, after: str) -> None:
        contents = [self._blobs.read(blob) if blob else b"" for blob in (before, after)]
        if any(b"\0" in content for content in contents):
            file.note = "It is not text."
            return
        old, new = (masked_lines(content.decode(errors="replace"), self._masker) for content in contents)
        if before and after:
            lines = list(_with_lines_from(self._git.run("diff", "--no-ext-diff", "--text", before, after), old, new))
        else:
            lines = [f"@@ -{min(1, len(old))},{len(old)} +{min(1, len(new))},{len(new)} @@"] if old or new else []
            lines += [f"-{line}" for line in old] + [f"+{line}" for line in new]
        file.added, file.removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
        kept = lines[: min(MOST_LINES_OF_A_FILE, self._lines_left)]
        self._lines_left -= len(kept)
        file.diff = "\n".join(line[:MOST_CHARS_OF_A_LINE] for line in kept)
        if len(kept) < len(lines) or any(len(line) > MOST_CHARS_OF_A_LINE for line in kept):
            file.note = f"This is only a part. {_SEE_THE_COMMAND}"


def masked_lines(text: str, masker: Masker) -> list[str]:
    """The whole text is searched, since a line from the middle of a private key does not look like a secret."""
    lines = text.removesuffix("\n").split("\n") if text else []
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    spans: dict[int, list[tuple[int, int]]] = {}
    for start, end in masker.find(text):
        for at in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
            spans.setdefault(at, []).append((max(0, start - starts[at]), end - starts[at]))
    return [mask_spans(line, spans.get(at, ())) for at, line in enumerate(lines)]


def _with_lines_from(patch: bytes, old: list[str], new: list[str]) -> Iterator[str]:
    """git's hunks, with each of their lines taken from the masked texts. git's headings quote a line, so they go."""
    at_old = at_new = -1
    for line in patch[patch.find(b"\n@@ ") + 1 :].split(b"\n"):
        sign = line[:1]
        if hunk := _HUNK.match(line):
            at_old, at_new = int(hunk[1]) - 1, int(hunk[2]) - 1
            yield hunk[0].decode()
        elif sign == b"\\":
            yield "\\ No newline at end of file"
        elif sign:
            yield sign.decode() + (old[at_old] if sign == b"-" else new[at_new])
            at_old, at_new = at_old + (sign != b"+"), at_new + (sign != b"-")
