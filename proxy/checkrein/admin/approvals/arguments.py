"""A held call's arguments as a person would read them: a command as a command, and an edit as a diff.

Nothing is left out or cut short, since what is approved must be what was shown.
"""

import json
import shlex
from collections.abc import Iterator
from difflib import SequenceMatcher
from enum import StrEnum
from typing import Any

from checkrein.admin.api.models import ApiModel
from checkrein.core.jsontext import Json
from checkrein.policy.actions.model import Kind

_COMMANDS = ("command", "cmd", "script", "input")
_PATCHES = ("input", "patch", "patchText", "diff")
_NEW_CONTENT = ("content", "file_text")
_REPLACEMENTS = {"old_string": "new_string", "old_str": "new_str", "oldString": "newString", "oldText": "newText"}
_PATCH_STARTS = ("*** Begin Patch", "diff --git ", "--- ", "@@")
_SHELL_FLAGS = ("-c", "-lc")
_MOST_LINES_TO_COMPARE = 600  # Comparing takes quadratic time. A longer edit is shown as all out and then all in.


class ArgumentLayout(StrEnum):
    COMMAND = "command"
    DIFF = "diff"  # A line that starts with + is added, and one that starts with - is removed.
    TEXT = "text"
    JSON = "json"


class ShownArgument(ApiModel):
    name: str  # Empty if the arguments are not an object.
    layout: ArgumentLayout
    text: str
    remark: str = ""  # What the text alone would not make plain, such as its type.


class _Digits(str):
    """A number as the model wrote it."""

    __slots__ = ()


def show_arguments(shown: Json) -> list[ShownArgument] | None:
    """None if they were not kept."""
    if "args" not in shown:
        return None
    written = shown.get("args_json") or json.dumps(shown["args"], ensure_ascii=False)
    kinds = {action["kind"] for call in shown.get("calls", ()) for action in call["actions"]}
    try:
        args = json.loads(written, parse_int=_Digits, parse_float=_Digits)
        return list(_members(args, kinds, prefix="")) if isinstance(args, dict) else [_value("", args)]
    except RecursionError:
        return [ShownArgument(name="", layout=ArgumentLayout.JSON, text=written)]


def _members(args: Json, kinds: set[str], prefix: str) -> Iterator[ShownArgument]:
    pairs = _replacements_in(args)
    for key, value in args.items():
        name = prefix + key
        if key in pairs:
            diff = _diff(value, args[pairs[key]])
            yield ShownArgument(name=f"{name} → {pairs[key]}", layout=ArgumentLayout.DIFF, text=diff)
        elif key in pairs.values():
            continue
        elif isinstance(value, list) and value and all(map(_replacements_in, value)):
            for number, edit in enumerate(value):
                yield from _members(edit, kinds, f"{name}[{number}].")
        elif key in _PATCHES and _is_text(value) and value.startswith(_PATCH_STARTS):
            yield ShownArgument(name=name, layout=ArgumentLayout.DIFF, text=value)
        elif key in _NEW_CONTENT and Kind.WRITE in kinds and _is_text(value) and value:
            text = "\n".join(f"+{line}" for line in value.removesuffix("\n").split("\n"))
            yield ShownArgument(name=name, layout=ArgumentLayout.DIFF, text=text, remark="all that is written")
        elif key in _COMMANDS and Kind.RUN in kinds and (command := _command(name, value)):
            yield command
        else:
            yield _value(name, value)


def _replacements_in(args: Any) -> dict[str, str]:
    if not isinstance(args, dict):
        return {}
    return {old: new for old, new in _REPLACEMENTS.items() if _is_text(args.get(old)) and _is_text(args.get(new))}


def _diff(old: str, new: str) -> str:
    """Only a line feed ends a line, so that any other control character is there to be marked."""
    before, after = (text.split("\n") if text else [] for text in (old, new))
    changes: list[Any] = [("replace", 0, len(before), 0, len(after))]
    if max(len(before), len(after)) <= _MOST_LINES_TO_COMPARE:
        changes = SequenceMatcher(None, before, after).get_opcodes()
    lines = []
    for change, start, end, new_start, new_end in changes:
        lines += [(" " if change == "equal" else "-") + line for line in before[start:end]]
        lines += [f"+{line}" for line in after[new_start:new_end] if change != "equal"]
    return "\n".join(lines)


def _command(name: str, value: Any) -> ShownArgument | None:
    if _is_text(value):
        return ShownArgument(name=name, layout=ArgumentLayout.COMMAND, text=value)
    if not (isinstance(value, list) and value and all(map(_is_text, value))):
        return None
    if len(value) == 3 and value[0] in ("bash", "sh", "zsh") and value[1] in _SHELL_FLAGS:
        return ShownArgument(
            name=name, layout=ArgumentLayout.COMMAND, text=value[2], remark=f"run by {value[0]} {value[1]}"
        )
    return ShownArgument(name=name, layout=ArgumentLayout.COMMAND, text=shlex.join(value), remark="a list of words")


def _value(name: str, value: Any) -> ShownArgument:
    """Text keeps its quotes if it could pass for another type, or if its ends would not show."""
    if _is_text(value) and value and value.strip(" \t") == value and not _is_json(value):
        return ShownArgument(name=name, layout=ArgumentLayout.TEXT, text=value)
    remark = "number" if isinstance(value, _Digits) else "text" if _is_text(value) else ""
    return ShownArgument(name=name, layout=ArgumentLayout.JSON, text=_as_json(value), remark=remark)


def _as_json(value: Any, indent: str = "") -> str:
    inner = indent + "  "
    if isinstance(value, dict) and value:
        members = (f"{inner}{_as_json(key)}: {_as_json(each, inner)}" for key, each in value.items())
        return "{\n" + ",\n".join(members) + f"\n{indent}}}"
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(inner + _as_json(each, inner) for each in value) + f"\n{indent}]"
    return str(value) if isinstance(value, _Digits) else json.dumps(value, ensure_ascii=False)


def _is_text(value: Any) -> bool:
    return type(value) is str


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=_Digits)
    except (ValueError, RecursionError):
        return False
    return True
