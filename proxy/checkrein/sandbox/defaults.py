"""The paths of defaults.yaml, as they are for one user."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import Template
from typing import Any

import yaml

FOLDER = None  # In place of a placeholder's text.


class Defaults:
    def __init__(self, workspace: str, home: str, environment: Mapping[str, str]) -> None:
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        self._written = yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), loader)
        self._workspace, self._home = workspace, home
        self._variables = {"HOME": home, "WORKSPACE": workspace} | {
            name: environment[name] if environment.get(name, "").startswith("/") else usual
            for name, usual in self._written["variables"].items()
        }

    def absolute(self, written: str) -> str:
        path = Template(written).safe_substitute(self._variables)
        if path == "~" or path.startswith("~/"):
            path = self._home + path[1:]
        return os.path.normpath(Path(self._workspace, path))

    def paths(self, section: str) -> list[str]:
        return self._all_absolute(self._written[section])

    def caches(self) -> dict[str, list[str]]:
        """By the program that uses them."""
        return {program: self._all_absolute(paths) for program, paths in self._written["caches"].items()}

    def of_agent(self, program: str, section: str) -> list[str]:
        return self._all_absolute(self._agent(program).get(section, ()))

    def protected(self) -> list[str]:
        return self.paths("protected")

    def placeholders(self) -> dict[str, str | None]:
        """The text that stands in for each protected path that is missing, or FOLDER."""
        return self._as_placeholders(self._written["protected"])

    def expected_by(self, program: str) -> dict[str, str | None]:
        """More placeholders, without which the agent does not start."""
        return self._as_placeholders(self._agent(program).get("expects", {}))

    def _agent(self, program: str) -> dict[str, Any]:
        return next((each for each in self._written["agents"] if program in each["programs"]), {})

    def _as_placeholders(self, written: Mapping[str, str | None]) -> dict[str, str | None]:
        return {
            self.absolute(path): FOLDER if path.endswith("/") else f"{text}\n"
            for path, text in written.items()
            if path.endswith("/") or text is not None
        }

    def _all_absolute(self, written: Iterable[str]) -> list[str]:
        return [self.absolute(each) for each in written]
