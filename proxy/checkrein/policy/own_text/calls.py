"""Which of a call's arguments end up in a file."""

from collections.abc import Iterator
from typing import Any

from checkrein.core import jsontext
from checkrein.core.calls import Call
from checkrein.core.markers import has_marker
from checkrein.core.regexes import lazy_regex
from checkrein.core.sections import listed
from checkrein.policy.own_text import texts
from checkrein.policy.own_text.shell import command_writes_marker
from checkrein.policy.shapes import ToolShape, values_of
from checkrein.policy.shell.tokens import StepBudget
from checkrein.policy.tools import Part, ToolReader

# Arguments by their names, in lower case and with nothing between the words.
_NOT_WRITTEN = lazy_regex(
    r"(old|search|find|original|expected|before|match|pattern|regex|query|anchor).*|targetcontent"
    r"|description|instructions?|explanation|justification|reason|summary|title|(commit)?message"
)
_PATH = lazy_regex(r".*(paths?|filename)|(target|output|dest|destination)?file|dest|destination")
_CONTENT = lazy_regex(r"(file|new|code)?contents?|(file|insert)text|new(str|string|text|source)")
_PATCH = lazy_regex(r"(unified)?diff|patch(text)?")

# Words in the name of a tool that nothing describes.
_WRITING = frozenset(
    ["write", "overwrite", "edit", "create", "save", "append", "insert", "replace", "patch", "update", "modify", "put"]
) | {"apply", "push", "upload"}
_NOT_WRITING = frozenset(["search", "grep", "find", "read", "comment", "review", "issue", "message", "mail", "email"])
_WORD = lazy_regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_MAX_MARKED_COMMANDS = 100  # A call with more is denied without being read.
_GUESSED_SHAPE = ToolShape.model_construct(command=("command", "cmd"), commands=("commands",))


def writes_marker(call: Call, reader: ToolReader) -> bool:
    if not has_marker(call.args):
        return False
    budget, (_, *inner) = StepBudget(), reader.read(call, "/")
    if any(_writes(each, reader.shapes(each), budget) for each in (call, *(part.call for part in inner))):
        return True
    scripts = [each for shape in reader.shapes(call) for each in values_of(call.args, shape.javascript)]
    return any(isinstance(script, str) and _may_write_unseen(script, inner, reader) for script in scripts)


def _may_write_unseen(script: str, calls: list[Part], reader: ToolReader) -> bool:
    """A script may build its text in a way that is not worked out, such as by joining lines."""
    if not texts.code_uses_marker(script) or any(has_marker(part.call.args) for part in calls):
        return False
    if not calls:
        return "tools." in script or texts.code_writes_marker(script)
    computed = [shape for part in calls if part.is_partial for shape in reader.shapes(part.call)]
    return any(
        shape.patch or shape.writes or (shape.command and texts.unread_command_writes_marker(script))
        for shape in computed
    )


def _writes(call: Call, shapes: list[ToolShape], budget: StepBudget) -> bool:
    if not has_marker(call.args):
        return False
    if any(shape.parts or shape.javascript for shape in shapes):
        return any(_writes_as(shape, call.args, budget) for shape in shapes)
    return (
        (_plainly_writes_a_file(call) and _has_marker_in_content(call.args))
        or _writes_as(_GUESSED_SHAPE, call.args, budget)
        or any(texts.code_writes_marker(code) for code in _texts(call.args, ("code", "script", "input")))
    )


def _writes_as(shape: ToolShape, args: Any, budget: StepBudget) -> bool:
    given = [*values_of(args, shape.command), *_texts(args, (*shape.commands, *shape.keystrokes))]
    commands = [_as_command(each) for each in given if has_marker(each)]
    return (
        (bool(shape.writes) and _has_marker_in_content(args))
        or any(map(texts.patch_adds_marker, _texts(args, shape.patch)))
        or any(map(texts.unread_command_writes_marker, _texts(args, shape.unreadable)))
        or len(commands) > _MAX_MARKED_COMMANDS
        or any(command_writes_marker(each, budget) for each in commands)
    )


def _as_command(value: Any) -> str | list[str]:
    words = [str(each) for each in listed(value)]
    return words if len(words) > 1 else words[0]


def _texts(args: Any, names: tuple[str, ...]) -> list[str]:
    return [each for value in values_of(args, names) for each in listed(value) if isinstance(each, str)]


def _plainly_writes_a_file(call: Call) -> bool:
    words = {word.lower() for word in _WORD.findall(call.name.rpartition("__")[2])}
    names = {name for name, _ in _named_texts(call.args)}
    has_path = any(map(_PATH.fullmatch, names))
    if words & _WRITING and words & {"file", "files", "patch", "diff"}:
        return True
    if words & _NOT_WRITING and "replace" not in words:
        return False
    return has_path and bool(words & _WRITING or any(map(_CONTENT.fullmatch, names)))


def _has_marker_in_content(args: Any) -> bool:
    return any(
        texts.patch_adds_marker(text) if _PATCH.fullmatch(name) else True
        for name, text in _named_texts(args)
        if has_marker(text) and not _NOT_WRITTEN.fullmatch(name)
    )


def _named_texts(args: Any) -> Iterator[tuple[str, str]]:
    """Each text, with the name of the argument that holds it. Content that is itself JSON counts as one text."""
    pending = [("", args)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, str):
            yield name, value
        elif isinstance(value, dict | list) and (_CONTENT.fullmatch(name) or name == "data"):
            yield name, jsontext.dumps(value).decode()
        elif isinstance(value, dict):
            pending += ((key.lower().replace("_", "").replace("-", ""), each) for key, each in value.items())
        elif isinstance(value, list):
            pending += ((name, each) for each in value)
