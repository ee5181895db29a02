"""Making a policy from other agents' permission files.

What has no exact counterpart errs on the strict side: an allow is left out, and a deny or ask is widened. Either way
it is listed.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from checkrein.policy.importing.claude import import_claude
from checkrein.policy.importing.codex import import_codex
from checkrein.policy.importing.draft import ImportedPolicy
from checkrein.policy.importing.gemini import import_gemini
from checkrein.policy.importing.sources import PermissionFile, SourceObject

_GEMINI_KEYS = {"tools", "mcp", "mcpServers", "general", "security", "coreTools", "excludeTools", "allowedTools"}


class Imported(NamedTuple):
    policy: str  # YAML.
    notes: list[str]  # What was not carried over as it was, each on one printable line.


def import_files(paths: Sequence[Path]) -> Imported:
    """Raises FileError for a file that cannot be read as any of the formats."""
    sources = [PermissionFile.read(path) for path in dict.fromkeys(paths)]
    settings = [each.as_json() for each in sources if _format_of(each) == ".json"]
    claude = [each for each in settings if not _is_gemini(each)]
    gemini = [each for each in settings if _is_gemini(each)]
    policies = [each.as_toml() for each in sources if _format_of(each) == ".toml"]
    codex = [each for each in sources if _format_of(each) == ".rules"]
    draft = ImportedPolicy()
    if claude:
        import_claude(claude, draft)
    if codex:
        import_codex(codex, draft)
    if gemini or policies:
        import_gemini(policies, gemini, draft)
    return Imported(draft.as_yaml([each.name for each in sources]), draft.notes)


def _format_of(source: PermissionFile) -> str:
    """By the file's name or else, as for a pipe, by its text."""
    if (suffix := source.path.suffix.lower()) in (".json", ".toml", ".rules"):
        return suffix
    if re.search(r"^\s*\[\[\s*rule\s*\]\]", source.text, re.MULTILINE):
        return ".toml"
    if source.text.lstrip().startswith(("{", "//", "/*")):
        return ".json"
    if re.search(r"\b(prefix|network)_rule\s*\(", source.text):
        return ".rules"
    raise source.error("this is not a settings.json, a Codex .rules file or a Gemini CLI policy in TOML.")


def _is_gemini(settings: SourceObject) -> bool:
    if "permissions" in settings.values:
        return False
    return ".gemini" in settings.source.path.parts or not _GEMINI_KEYS.isdisjoint(settings.values)
