"""The files behind a revision, as they are kept to be read back."""

import codecs
from dataclasses import dataclass

import yaml

from checkrein.core.masking import Masker, Span, mask_spans, merge_spans
from checkrein.policy.combining import CombinedPolicy
from checkrein.policy.includes import SourceFile


@dataclass(frozen=True)
class RevisionFile:
    text: str
    is_masked: bool
    for_approvers: str | None  # None if it is the same.


def file_names(policy: CombinedPolicy) -> list[str]:
    """Apart from the texts, since two teams' files may differ only in their names."""
    return [file.document.name for file in _files(policy)]


def revision_files(policy: CombinedPolicy) -> list[RevisionFile]:
    files = _files(policy)
    patterns = {pattern for file in files for pattern in file.written.outputs.secrets}
    # A pattern can give its secret away without matching itself, and a check's URL may hold a token.
    hidden = patterns | {check.url for file in files for check in file.written.checks if check.url}
    masker = Masker(sorted(patterns), policy.site.secrets)
    return [_kept(file, masker, hidden) for file in files]


def _files(policy: CombinedPolicy) -> list[SourceFile]:
    """The top file, and then what it includes."""
    *included, top = (layer.file for layer in policy.layers)
    return list(dict.fromkeys([top, *included]))


def _kept(file: SourceFile, masker: Masker, hidden: set[str]) -> RevisionFile:
    is_wide = file.raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    written = file.raw.decode("utf-16" if is_wide else "utf-8-sig")
    if file.is_pack:
        return RevisionFile(written, False, None)
    secrets = masker.find(written)
    text = mask_spans(written, secrets)
    for_approvers = mask_spans(written, merge_spans(secrets + _spans(written, hidden)))
    return RevisionFile(text, bool(secrets), None if for_approvers == text else for_approvers)


def _spans(text: str, values: set[str]) -> list[Span]:
    """Where the file has one of the values, however it is quoted, escaped or folded."""
    tokens = yaml.scan(text) if values else ()
    found = (each for each in tokens if isinstance(each, yaml.ScalarToken) and each.value in values)
    return [(each.start_mark.index, each.start_mark.index + len(_as_written(text, each))) for each in found]


def _as_written(text: str, token: yaml.ScalarToken) -> str:
    return text[token.start_mark.index : token.end_mark.index].rstrip()
