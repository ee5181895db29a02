"""What a check found, and how that is printed."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum, auto
from typing import NamedTuple

import click

from checkrein.core.figures import count


class Severity(StrEnum):
    OK = auto()
    UNCHECKED = auto()
    WARNING = auto()  # It may be meant, or matters only for a feature that is not in use.
    PROBLEM = auto()


class Diagnosis(NamedTuple):
    level: Severity
    message: str
    subject: str = ""


_COLOURS = {Severity.OK: "green", Severity.WARNING: "yellow", Severity.PROBLEM: "red"}


def ok(message: str) -> Diagnosis:
    return Diagnosis(Severity.OK, message)


def unchecked(message: str) -> Diagnosis:
    return Diagnosis(Severity.UNCHECKED, message)


def warning(message: str) -> Diagnosis:
    return Diagnosis(Severity.WARNING, message)


def problem(message: str) -> Diagnosis:
    return Diagnosis(Severity.PROBLEM, message)


def problems_of(error: Exception) -> list[Diagnosis]:
    """A file's error has a line for each mistake."""
    return list(map(problem, str(error).splitlines()))


def print_findings(findings: Sequence[Diagnosis]) -> None:
    for each in findings:
        click.echo(f"{click.style(f'{each.level:<9}', fg=_COLOURS.get(each.level))}  {each.subject:<9}  {each.message}")
    levels = Counter(each.level for each in findings)
    problems, warnings = count(levels[Severity.PROBLEM], "problem"), count(levels[Severity.WARNING], "warning")
    click.echo(f"\n{problems}, {warnings}, {levels[Severity.UNCHECKED]} not checked.")
