"""The tools and patterns that a rule covers, with permissions such as `Read(./.env)` moved to their own keys."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from checkrein.policy.patterns.permissions import Permission, permission_in
from checkrein.policy.patterns.selection import PATH_KEYS
from checkrein.policy.patterns.written import check_pattern, split_exception

_MCP_SERVER = re.compile(r"mcp__((?!__)[\w-])+")


class Coverage(NamedTuple):
    tools: list[str]
    patterns: dict[str, list[str]]  # If empty, every call to the tools is covered whole.


def coverages(tools: Sequence[str], patterns: Mapping[str, Sequence[str]], permits: bool) -> list[Coverage]:
    """The rule covers their union. The list is never empty, though its one entry may match nothing."""
    named = [glob for each in tools for glob in _tool_globs(each)]
    permissions = [each for each in tools if not _tool_globs(each)]
    found = [Coverage(["*"], _grouped_by_key({"tools": permissions}, permits))]
    if patterns:
        named += [each.tool for written in permissions if (each := permission_in(written))]
        found.append(Coverage(named, _grouped_by_key(patterns, permits)))
    found = [each for each in found if each.patterns]
    if named and not patterns:
        found.append(Coverage(named, {}))
    return found or [Coverage([], {})]


def translate(key: str, written: str, permits: bool) -> Iterator[tuple[str, str]]:
    """The (key, pattern) pairs that mean the same. Raises ValueError for a permission that has no counterpart."""
    prefix, pattern = split_exception(written)
    permission = permission_in(pattern)
    if permission is None or (permission.key is None and key != "tools"):
        yield key, written
        return
    is_strict = permits != bool(prefix)
    for target in _keys_for(key, permission, is_strict):
        if target in PATH_KEYS:
            patterns = permission.paths(is_strict)
        else:
            patterns = ["*" if permission.is_whole_tool else pattern if target == "commands" else permission.inside]
        for each in patterns:
            check_pattern(target, each)
            yield target, prefix + each


def _keys_for(key: str, permission: Permission, is_strict: bool) -> list[str]:
    own = permission.key
    if own is None:
        raise ValueError(f'the part in brackets is not read. Name {permission.tool} alone, and narrow it with "when".')
    if is_strict and permission.is_narrower_than_key:
        raise ValueError(f'it would allow other tools too. Write "tools: {permission.tool}" with "{own}".')
    if (key, own) in (("deletes", "writes"), ("uploads", "hosts")):
        return [key]
    if key != own and key in PATH_KEYS and own in PATH_KEYS:  # As in `writes: Read(a)` or `reads: Edit(a)`.
        return ["reads"] if is_strict else [key, own]
    return [own]


def _tool_globs(written: str) -> list[str]:
    """Empty for a permission such as `Bash(ls)`, which covers only some of a tool's calls."""
    if permission := permission_in(split_exception(written)[1]):
        return [permission.tool] if permission.is_whole_tool and not written.startswith("!") else []
    # To Claude Code, a server's name stands for all its tools.
    return [written, f"{written}__*"] if _MCP_SERVER.fullmatch(written) else [written]


def _grouped_by_key(written: Mapping[str, Sequence[str]], permits: bool) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for key, patterns in written.items():
        for pattern in patterns:
            try:
                translated = list(translate(key, pattern, permits))
            except ValueError:  # The loader warns of it.
                continue
            for target, each in translated:
                lists.setdefault(target, []).append(each)
    return {key: each for key, each in lists.items() if not all(pattern.startswith("!") for pattern in each)}
