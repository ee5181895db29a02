"""Reading a policy file and, in turn, the files and packs that it includes."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from checkrein.core.yamlfile import Document, FileError, Place, read_source
from checkrein.policy.actions.marks import has_unknown
from checkrein.policy.actions.paths import expand_home, normalise
from checkrein.policy.packs import PACK_PREFIX, all_packs, first_release, pack_name, pack_path
from checkrein.policy.schema import PolicyFile

MAX_FILES = 100

# The bytes of every file that a load read or tried to read, by which a watcher knows when to load again.
Sources = dict[Path, bytes | None]


@dataclass(frozen=True, eq=False)
class SourceFile:
    path: Path
    document: Document
    written: PolicyFile
    includes: "tuple[SourceFile, ...]"
    raw: bytes

    @property
    def is_pack(self) -> bool:
        return self.document.name.startswith(PACK_PREFIX)

    def with_includes(self) -> "list[SourceFile]":
        """Depth first, and this file last. One that is included twice is listed twice."""
        return [*(each for include in self.includes for each in include.with_includes()), self]

    def rule_ids(self, key: str) -> list[str]:
        """Of the entries under `rules`, `requests` or `checks`."""
        stem = Path(self.document.name).stem + ("-check" if key == "checks" else "")
        return [rule.id or f"{stem}-{number}" for number, rule in enumerate(getattr(self.written, key), start=1)]


class Location(NamedTuple):
    file: SourceFile
    place: Place

    def problem(self, cause: str, *within: str | int) -> str:
        return self.file.document.problem((*self.place, *within), cause)

    def __str__(self) -> str:
        return self.file.document.line_of(self.place)


class FileReader:
    def __init__(self, sources: Sources, pinned: Collection[str] = ()) -> None:
        """A file that is already in `sources` is not read again. The packs in `pinned` are read as first released."""
        self._sources, self._pinned = sources, pinned
        self._files: dict[Path, SourceFile] = {}
        self.used: dict[Path, bytes] = {}

    def read(self, reference: str) -> SourceFile:
        try:
            top = self._read(reference, Path(), ())
        except LookupError as error:
            raise FileError([f"{reference}: {error}"]) from None
        if top.written.version is None:
            raise FileError([top.document.problem((), '"version" is missing. Start the file with "version: 1".')])
        return top

    def _read(self, reference: str, folder: Path, including: tuple[Path, ...]) -> SourceFile:
        """Raises LookupError if the file cannot be read, and FileError for a mistake in it."""
        path = _locate(reference, folder)
        if path.resolve() in including:
            raise LookupError("it includes itself, directly or through other files.")
        if (known := self._files.get(path.resolve())) and len(known.with_includes()) < MAX_FILES:
            return known
        if known or len(self.used) >= MAX_FILES:
            raise LookupError(f"a policy may include at most {MAX_FILES} files.")
        is_pack = pack_name(reference) is not None
        raw = self._bytes_of(path, reference)
        document = Document.parse(reference if is_pack else str(path), raw, is_own=is_pack)
        written, includes = _with_absolute_workspace(document, path), []
        for position, include in enumerate(written.include):
            name = pack_name(include)
            # A pack is always served with the packs that it was written for.
            chosen = f"{PACK_PREFIX}{first_release(name)}" if name and name in self._pinned and not is_pack else include
            try:
                includes.append(self._read(chosen, path.parent, (*including, path.resolve())))
            except LookupError as error:
                raise FileError([document.problem(("include", position), f'include "{include}": {error}')]) from None
        return self._files.setdefault(path.resolve(), SourceFile(path, document, written, tuple(includes), raw))

    def _bytes_of(self, path: Path, reference: str) -> bytes:
        raw = self._sources.setdefault(path, None)
        if raw is None:
            try:
                raw = self._sources[path] = read_source(path)
            except OSError as error:
                hint = f' Did you mean "{PACK_PREFIX}{reference}"?' if reference in all_packs() else ""
                raise LookupError(f"cannot read the file: {error.strerror}.{hint}") from None
        self.used[path] = raw
        return raw


def _locate(reference: str, folder: Path) -> Path:
    if not reference.isprintable():
        raise LookupError("the name holds a control character.")
    name = pack_name(reference)
    return folder / Path(reference).expanduser() if name is None else pack_path(name)


def _with_absolute_workspace(document: Document, path: Path) -> PolicyFile:
    written = document.validate(PolicyFile)
    if not written.workspace:
        return written
    workspace = normalise(expand_home(written.workspace), str(path.parent.absolute()))
    if has_unknown(workspace):
        raise FileError([document.problem(("workspace",), "the workspace must be a folder, written with /.")])
    return written.model_copy(update={"workspace": workspace})
