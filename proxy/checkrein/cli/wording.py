"""What several commands print in the same way."""

import logging
from collections.abc import Mapping

import click


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)-7s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False  # Gathered for every line otherwise.
    logging.getLogger("checkrein").setLevel(logging.INFO)


def announce(heading: str, lines: Mapping[str, str]) -> None:
    click.echo(f"{heading}\n" + "".join(f"  {label:<13} {value}\n" for label, value in lines.items()), err=True)
