"""Another agent's file, read as text, JSON or TOML, with errors that name the file and the cause."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from checkrein.core.text import printable
from checkrein.core.yamlfile import MAX_BYTES, FileError, read_source

T = TypeVar("T")

_STRING = r'(?P<string>"(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")
_TYPE_NAMES = {str: "text", bool: "true or false", int: "a whole number", dict: "an object", list: "a list"}


class PermissionFile(NamedTuple):
    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> "PermissionFile":
        unread = cls(path, "")
        try:
            raw = read_source(path)
            if len(raw) > MAX_BYTES:
                raise unread.error(f"the file is larger than {MAX_BYTES:,} bytes.")
            text = re.sub(r"\r\n?", "\n", raw.decode(json.detect_encoding(raw)))
        except OSError as error:
            raise unread.error(f"cannot read the file: {error.strerror}.") from None
        except UnicodeError:
            raise unread.error("this is not UTF-8 text. Save the file as UTF-8.") from None
        if text.lstrip().startswith("```"):
            raise unread.error("this is a Markdown block. Remove the lines of backticks that fence it.")
        return cls(path, text)

    @property
    def name(self) -> str:
        return str(self.path)

    def at(self, line: int | None) -> str:
        return f"{self.name}:{line}" if line else self.name

    def error(self, cause: str, line: int | None = None) -> FileError:
        return FileError([printable(f"{self.at(line)}: {cause}", 600)])

    def as_json(self) -> "SourceObject":
        """Comments and trailing commas are accepted."""
        text = self.text
        if not text.strip():
            raise self.error("the file is empty.")
        for pattern in (_COMMENT, _TRAILING_COMMA):
            text = pattern.sub(lambda found: found["string"] or re.sub(".", " ", found[0]), text)
        try:
            values = json.loads(text)
        except json.JSONDecodeError as error:
            raise self.error(f"this is not valid JSON: {error.msg} (column {error.colno}).", error.lineno) from None
        except (RecursionError, ValueError):
            raise self.error("a value is nested too deeply or is too long.") from None
        if not isinstance(values, dict):
            raise self.error('a settings file is one JSON object, as in {"permissions": {...}}.')
        return SourceObject(self, values)

    def as_toml(self) -> "SourceObject":
        try:
            return SourceObject(self, tomllib.loads(self.text))
        except tomllib.TOMLDecodeError as error:
            raise self.error(f"this is not valid TOML: {error}.") from None
        except (RecursionError, ValueError):
            raise self.error("a value is nested too deeply or is too long.") from None


class SourceObject(NamedTuple):
    """An object in a file. A value of the wrong type is an error, since passing over it could lose a deny."""

    source: PermissionFile
    values: dict[str, Any]
    prefix: str = ""  # Says where the object is, in errors.

    def error(self, key: str, cause: str) -> FileError:
        return self.source.error(f"{self.prefix}{key} {cause}")

    def get(self, key: str, kind: type[T]) -> T | None:
        value = self.values.get(key)
        if value is not None and type(value) is not kind:
            raise self.error(key, f"must be {_TYPE_NAMES[kind]}.")
        return value

    def section(self, key: str) -> "SourceObject":
        return SourceObject(self.source, self.get(key, dict) or {}, f"{self.prefix}{key}.")

    def texts(self, key: str) -> list[str]:
        """One text may stand for a list."""
        value = self.values.get(key)
        entries = [value] if isinstance(value, str) else self.get(key, list) or []
        if not all(isinstance(each, str) for each in entries):
            raise self.error(key, "must be a list of texts.")
        return entries
