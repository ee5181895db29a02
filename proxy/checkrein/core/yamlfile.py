"""YAML files as people write them, read into a model, with every mistake placed at its line."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from checkrein.core.errors import SetupError
from checkrein.core.text import printable

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000  # Counted with aliases expanded, since a small file can name a vast tree.
MAX_DEPTH = 40

Place = tuple[str | int, ...]
ModelT = TypeVar("ModelT", bound=BaseModel)

_MERGE = "tag:yaml.org,2002:merge"
_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "'`'": "Remove the lines of backticks that fence a Markdown block.",
    "alias": 'Put a value that starts with * in quotes, as in "*".',
    "mapping values are not allowed": 'Check the indentation, and put a value that holds ": " in quotes.',
    "single document": "Keep one document in a file.",
}


class FileError(SetupError):
    """One line for each mistake in a file."""

    def __init__(self, problems: Iterable[str]) -> None:
        super().__init__("\n".join(problems))


def read_source(path: Path) -> bytes:
    """One byte past the limit is enough to show that a file is too large."""
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def load_own_data(file: Traversable) -> Any:
    """A file that ships with checkrein, in which every value is text. LibYAML reads it ten times as fast."""
    return yaml.load(file.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def suggestion(word: str, known: Iterable[str]) -> str:
    """The sentence that offers the likely intended word, or else all of them."""
    words = list(known)
    if close := difflib.get_close_matches(word.lower(), words, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Expected one of: {', '.join(words)}."


def fold_key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


class _Loader(yaml.SafeLoader):
    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        # YAML would take the ! of `when: ! done` for a tag and drop it, which reverses the condition.
        if getattr(event, "tag", None):
            raise yaml.MarkedYAMLError(
                problem="a value that starts with ! must be in quotes", problem_mark=event.start_mark
            )
        return super().compose_node(parent, index)


class _OwnFileLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """LibYAML is faster, but words its errors less well and cannot refuse a tag, so it reads only our own files."""


# As in YAML 1.2, `no`, `on` and dates are words.
_Loader.yaml_implicit_resolvers = _OwnFileLoader.yaml_implicit_resolvers = {
    first: [
        (tag, re.compile("(?i)^(true|false)$") if tag.endswith(":bool") else pattern)
        for tag, pattern in resolvers
        if not tag.endswith((":timestamp", ":value"))
    ]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


@dataclass(frozen=True)
class Document:
    name: str
    value: Any
    lines: Mapping[Place, int]

    @classmethod
    def parse(cls, name: str, raw: bytes, is_own: bool = False) -> "Document":
        """`is_own` says that the file ships with checkrein."""
        if len(raw) > MAX_BYTES:
            raise FileError([f"{name}:1: the file is larger than {MAX_BYTES:,} bytes."])
        lines: dict[Place, int] = {}
        try:
            loader = (_OwnFileLoader if is_own else _Loader)(raw)
            root = loader.get_single_node()
            if root is None:
                return cls(name, {}, lines)
            _index(root, (), lines, [MAX_VALUES])
            return cls(name, loader.construct_document(root), lines)
        except yaml.reader.ReaderError as error:
            line = raw.count(b"\n", 0, error.position) + 1
            cause = "this is not UTF-8 text, or it holds a control character. Save the file as UTF-8."
            raise FileError([f"{name}:{line}: {cause}"]) from None
        except yaml.MarkedYAMLError as error:
            raise FileError([_describe_syntax(name, raw, error)]) from None
        except (RecursionError, ValueError):
            raise FileError([f"{name}:1: a value is nested too deeply or is too long."]) from None

    def problem(self, place: Place, cause: str) -> str:
        """`file:line: cause`."""
        return f"{self.line_of(place)}: {printable(self._subject(place) + cause, 600)}"

    def line_of(self, place: Place) -> str:
        """`file:line`, at the nearest written part of `place`."""
        folded = tuple(fold_key(step) if isinstance(step, str) else step for step in place)
        while folded and folded not in self.lines:
            folded = folded[:-1]
        return f"{self.name}:{self.lines.get(folded, 1)}"

    def validate(self, model: type[ModelT]) -> ModelT:
        try:
            return model.model_validate(self.value)
        except ValidationError as error:
            details = error.errors()
            # A misspelt key also leaves the right one missing, which is the same mistake.
            misspelt = {detail["loc"][:-1] for detail in details if detail["type"] == "extra_forbidden"}
            schema = model.model_json_schema()
            raise FileError(
                self.problem(detail["loc"], _describe_value(detail, schema))
                for detail in details
                if not (detail["type"] == "missing" and detail["loc"][:-1] in misspelt)
            ) from None

    def _subject(self, place: Place) -> str:
        """Names the list entry that `place` is in, if it has an id."""
        try:
            entries = {fold_key(key): value for key, value in self.value.items()}[str(place[0])]
            return f'{str(place[0]).removesuffix("s")} "{entries[place[1]]["id"]}": '
        except (AttributeError, LookupError, TypeError):
            return ""


def _index(node: yaml.Node, place: Place, lines: dict[Place, int], allowance: list[int]) -> None:
    """Note the line of each key and entry, and refuse a repeated key, of which YAML would keep only the last."""
    allowance[0] -= 1
    if allowance[0] < 0 or len(place) > MAX_DEPTH:
        raise yaml.MarkedYAMLError(problem="the file is too large or too deep", problem_mark=node.start_mark)
    if isinstance(node, yaml.SequenceNode):
        for position, entry in enumerate(node.value):
            lines[(*place, position)] = entry.start_mark.line + 1
            _index(entry, (*place, position), lines, allowance)
    elif isinstance(node, yaml.MappingNode):
        seen: dict[str, int] = {}
        for key, value in node.value:
            word, line = str(key.value), key.start_mark.line + 1
            if word in seen and key.tag != _MERGE:
                problem = f'the key "{word}" is repeated; it is first on line {seen[word]}'
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen[word] = lines[(*place, fold_key(word))] = line
            _index(value, (*place, fold_key(word)), lines, allowance)


def _describe_syntax(name: str, raw: bytes, error: yaml.MarkedYAMLError) -> str:
    # For an unclosed bracket or quote, the opening is the place to look.
    opened = any(word in (error.context or "") for word in ("flow", "quoted", "simple key"))
    mark = error.context_mark if opened and error.context_mark else error.problem_mark
    cause = ", ".join(part for part in (error.context, error.problem) if part)
    hint = next((f" {hint}" for symptom, hint in _HINTS.items() if symptom in cause), "")
    if "\N{NO-BREAK SPACE}".encode() in raw:
        hint = " The file has non-breaking spaces, as text from a web page may. Replace them with plain ones."
    return f"{name}:{mark.line + 1 if mark else 1}: {printable(cause, 400)}.{hint}"


def _describe_value(detail: Any, schema: dict[str, Any]) -> str:
    key = next((step for step in reversed(detail["loc"]) if isinstance(step, str)), "")
    subject = f'"{key}"' if key else "the file"
    match detail["type"]:
        case "extra_forbidden" if key.count(")") > key.count("("):
            return f'unknown key "{key}". Inside {{ }} a comma ends a value, so put the whole value in quotes.'
        case "extra_forbidden":
            return f'unknown key "{key}". {suggestion(key, _keys_at(schema, detail["loc"][:-1]))}'
        case "missing":
            return f"{subject} is missing."
        case "enum" | "literal_error" if known := re.findall(r"'([^']+)'", detail["ctx"]["expected"]):
            return f'{subject} cannot be "{detail["input"]}". {suggestion(str(detail["input"]), known)}'
        case "model_type" | "dict_type":
            return f'{subject} must hold "key: value" lines.'
        case "value_error":
            return str(detail["ctx"]["error"])
        case _:
            return f"{subject} {detail['msg'].removeprefix('Input ')}, but is {printable(repr(detail['input']), 60)}."


def _keys_at(schema: dict[str, Any], place: Place) -> list[str]:
    def resolve(node: dict[str, Any]) -> dict[str, Any]:
        for option in node.get("anyOf", [node]):
            if "$ref" in option:
                definition: dict[str, Any] = schema["$defs"][option["$ref"].rpartition("/")[2]]
                return definition
        return node

    node = schema
    for step in place:
        inner = node.get("items", node) if isinstance(step, int) else node.get("properties", {}).get(step)
        node = resolve(inner or node["additionalProperties"])
    return list(node.get("properties", {}))
