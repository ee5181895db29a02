"""A call's arguments as a person would read them: the command, path or address first, without a file's content.

This goes by the names of arguments, and is for display only. What a call does is for the policy to read.
"""

import json
import re
import shlex
from typing import Any

from checkrein.core.calls import Call
from checkrein.core.text import printable

_COMMANDS = ("command", "cmd", "commands", "script", "code", "sql", "input", "pattern", "query")
_PATHS = ("file_path", "filePath", "absolute_path", "notebook_path", "dir_path", "path", "paths")
_ADDRESSES = ("url", "urls")
_PATCHES = ("input", "patch", "patchText")
_FILE_CONTENT = frozenset(
    [
        "content",
        "diff",
        "edits",
        "file_text",
        "insert_text",
        "instruction",
        "new_source",
        "new_str",
        "new_string",
        "newString",
        "old_str",
        "old_string",
        "oldString",
    ]
)
_WAITS = frozenset(["max_output_tokens", "timeout", "timeout_ms", "yield_time_ms"])
_SHELLS = ("bash", "sh", "zsh")
_PATCH_HEADER = re.compile(r"^[ \t]*\*\*\* (Add|Update|Delete|Move to)(?: File)?: *(.*)", re.MULTILINE)
# Not text that would pass for another type, such as "500".
_PLAIN_WORD = re.compile(r"(?!(true|false|null|-?\d+(\.\d+)?([eE][-+]?\d+)?)$)[\w./:@~+-]+")
_MOST_CHARS_OF_A_VALUE = 80


def arguments_in_words(args: Any) -> str:
    """The text is the model's, so whoever shows it must make it safe."""
    if not isinstance(args, dict):
        return _patched_files(args) or (args if isinstance(args, str) else _as_json(args))
    if args.keys() == {"host", "port"}:
        host = str(args["host"])
        return f"[{host}]:{args['port']}" if ":" in host else f"{host}:{args['port']}"
    rest, leading = dict(Call("", "any", args).args_without_comments), []
    for name in _PATCHES:
        if files := _patched_files(rest.get(name)):
            leading.append(files)
            del rest[name]
    # One of each kind, so that a second command or path keeps its name.
    for names in (_COMMANDS, _PATHS, _ADDRESSES):
        if found := next((name for name in names if _is_text(rest.get(name))), None):
            leading.append(_text_of(found, rest.pop(found)))
            left_out = _FILE_CONTENT if names is _PATHS else _WAITS
            rest = {name: value for name, value in rest.items() if name not in left_out}
    return " ".join([*leading, *(f"{name}={_value_in_words(value)}" for name, value in rest.items())])


def _patched_files(patch: Any) -> str:
    if not (isinstance(patch, str) and patch.lstrip().startswith("*** Begin Patch")):
        return ""
    return ", ".join(f"{verb.lower()} {path.strip()}" for verb, path in _PATCH_HEADER.findall(patch))


def _is_text(value: Any) -> bool:
    parts = value if isinstance(value, list) else [value]
    return bool(value) and all(isinstance(part, str) for part in parts)


def _text_of(name: str, value: str | list[str]) -> str:
    if isinstance(value, str):
        return value.strip()
    if name == "commands":
        return "; ".join(value)
    is_shell_script = len(value) == 3 and value[0].rpartition("/")[2] in _SHELLS and value[1] in ("-c", "-lc")
    return value[2] if is_shell_script else shlex.join(value)


def _value_in_words(value: Any) -> str:
    is_plain = isinstance(value, str) and _PLAIN_WORD.fullmatch(value)
    return printable(value if is_plain else _as_json(value), _MOST_CHARS_OF_A_VALUE)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
