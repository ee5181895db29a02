"""Matching a tool by a glob over its name, or by `mcp:SERVER/TOOL` in whichever way a client spells it.

    mcp__github__get_issue   Claude Code and Codex. Codex may also send `mcp__github` as a namespace
    mcp_github__get_issue    OpenAI's Agents SDK
    mcp_github_get_issue     Gemini CLI
    github_get_issue         OpenCode and Pydantic AI. Others put `__` or `-` between the two
    github.get_issue         A hosted server, whose label is the namespace

In some of these, nothing shows where the server's name ends. A *wide* match takes any split, and is for a pattern that
restricts. A *narrow* one takes only a likely split, and is for a pattern that permits.
"""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from checkrein.core.regexes import lazy_regex

MCP = "mcp:"

_MAX_CHARS = 300
_SEPARATOR = lazy_regex(r"__\.|__|[_.-]")
# Claude Code's plugins and claude.ai connectors, and Codex's apps.
_ANY_ORIGIN = lazy_regex(r"plugin_.+?_|claude_ai_|codex_apps_+")
_ORIGIN = lazy_regex(r"plugin_[^_]+_|(claude_ai_)|codex_apps__")
# Past 64 characters, Gemini CLI leaves out the middle. Codex and the Agents SDK put a hash in place of the end.
_SHORTENED = lazy_regex(r"(mcp_.{26})\.\.\.(.{30})|(?=.{60,65}$)(mcp_.*?)_?[0-9a-f]{8,40}")
_VERB = lazy_regex(
    r"(get|list|read|search|find|fetch|query|describe|create|add|update|edit|write|set|delete|remove|move|run|execute"
    r"|send|push|merge|fork|resolve|take)[_-]"
)
# The clients' own tools, which look like SERVER_TOOL.
_BUILT_IN = lazy_regex(
    r"run_shell_command|(read|write)_file|read_many_files|list_dir(ectory)?|grep_(search|files)|search_file_content"
    r"|(google_)?web_(fetch|search)|web__run|web\.run|write_(todos|stdin)|save_memory|ask_user|activate_skill"
    r"|(enter|exit)_plan_mode|(exec|shell)_command|local_shell|container\.exec|apply_patch|update_plan|view_image"
    r"|tool_search|request_user_input|(.*\.)?((spawn|wait|close|resume)_agent|send_input)|str_replace_\w+"
    r"|(list|read)_mcp_resource\w*"
)


class _Split(NamedTuple):
    server: str
    tool: str
    has_prefix: bool  # It starts with `mcp_`, so it is surely an MCP tool.
    is_certain: bool  # The client marks where the server's name ends.


def matches_any(patterns: Iterable[str], spellings: tuple[str, ...], narrow: bool = False) -> bool:
    """The spellings are a tool's name and, if it has a namespace, `namespace.name` after that."""
    return any(
        _matches_mcp(pattern, spellings, narrow)
        if pattern.startswith(MCP)
        else any(fnmatchcase(each, pattern) for each in spellings)
        for pattern in patterns
    )


def server_and_tool(pattern: str) -> tuple[str, str]:
    """Of an `mcp:` pattern. A server alone stands for all its tools, and a server's name may have a slash in it."""
    server, slash, tool = pattern.removeprefix(MCP).rpartition("/")
    return (server, tool) if slash else (tool, "*")


def _matches_mcp(pattern: str, spellings: tuple[str, ...], narrow: bool) -> bool:
    if any(fnmatchcase(each, pattern) for each in spellings):  # A tool may really have such a name.
        return True
    if narrow:
        return len(spellings[-1]) <= _MAX_CHARS and _matches_narrowly(pattern, spellings[-1])
    return any(_matches_widely(pattern, each[:_MAX_CHARS]) for each in spellings)


@lru_cache(maxsize=4096)
def _matches_narrowly(pattern: str, name: str) -> bool:
    server, tool = server_and_tool(pattern)
    for split in _splits(name):
        if not (_is_spelled(tool, split.tool) and _is_the_server(server, split.server)):
            continue
        if has_wildcard(server) and not (split.has_prefix and (split.is_certain or split.server.isalnum())):
            continue
        # `db_admin_drop` may belong to a server named db_admin, while `db_list_tables` hardly belongs to db_list.
        starts_a_tool = split.tool.isalnum() or _VERB.match(split.tool) or split.tool.startswith(f"{split.server}_")
        if split.is_certain or starts_a_tool or not has_wildcard(tool[:1]):
            return True
    return False


@lru_cache(maxsize=4096)
def _matches_widely(pattern: str, name: str) -> bool:
    server, tool = map(_folded, server_and_tool(pattern))
    if shortened := _SHORTENED.fullmatch(name):
        head, tail = _folded(shortened[1] or shortened[3]), _folded(shortened[2] or "")
        start, *_, end = re.split(r"[*?]|\[.*\]", f"mcp_{server}_{tool}") * 2
        if (start.startswith(head) or head.startswith(start)) and (end.endswith(tail) or tail.endswith(end)):
            return True
    for split in _splits(name, every=True):
        found = _folded(split.server)
        servers = [found]
        if _ANY_ORIGIN.match(found):
            servers += [found[separator.end() :] for separator in re.finditer("_", found)]
        if fnmatchcase(_folded(split.tool), tool) and any(fnmatchcase(each, server) for each in servers):
            return True
    return False


def _splits(name: str, every: bool = False) -> Iterator[_Split]:
    if _BUILT_IN.fullmatch(name):
        return
    rest = re.sub(r"^mcp__?", "", name)
    has_prefix, start = rest != name, len("codex_apps__") if rest.startswith("codex_apps__") else 0
    separators = list(_SEPARATOR.finditer(rest, start))
    # Gemini CLI keeps the dots in a server's name, so after its prefix they mark nothing.
    is_gemini = has_prefix and not name.startswith("mcp__")
    marked = [each for each in separators if each[0].startswith("__")] or [
        each for each in separators if each[0] == "." and not is_gemini
    ]
    for each in marked[: None if every else 1] or separators:
        server, tool = rest[: each.start()], rest[each.end() :]
        yield _Split(server, tool.removeprefix("_") if start else tool, has_prefix, bool(marked))
        if is_gemini:  # It adds no prefix to a server that is named mcp_SOMETHING.
            yield _Split(f"mcp_{server}", tool, has_prefix, bool(marked))
    if every and marked and not name.startswith("mcp__"):  # The mark may be part of the tool's own name.
        yield from (_Split(rest[: each.start()], rest[each.end() :], has_prefix, False) for each in separators)
    if every and start:
        yield _Split("codex_apps", rest[start:], has_prefix, True)


def _is_the_server(glob: str, server: str) -> bool:
    if _is_spelled(glob, server):
        return True
    origin = _ORIGIN.match(server)
    if origin and origin[1]:  # A connector goes by its title, as in claude_ai_GitHub.
        return _is_spelled(glob.lower(), server[origin.end() :].lower())
    return origin is not None and _is_spelled(glob, server[origin.end() :])


def _is_spelled(glob: str, name: str) -> bool:
    """As it is, or with `_` for each character that a client replaces. Only Codex replaces a hyphen."""
    return any(fnmatchcase(name, each) for each in (glob, _replaced(glob, r"[^\w*?-]"), _replaced(glob, r"[^\w*?]")))


def _folded(text: str) -> str:
    return _replaced(text.lower(), r"[^a-z0-9*?\[]+").strip("_")


def _replaced(glob: str, characters: str) -> str:
    return re.sub(rf"(\[[^\]]+\])|{characters}", lambda found: found[1] or "_", glob, flags=re.ASCII)


def has_wildcard(glob: str) -> bool:
    return "*" in glob or "?" in glob or "[" in glob
