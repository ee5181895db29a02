"""Running every check at once, within a time limit."""

import os
import re
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Any

from checkrein.cli.doctor.background import in_background
from checkrein.cli.doctor.config import check_settings
from checkrein.cli.doctor.findings import Diagnosis, problem, problems_of, unchecked
from checkrein.cli.doctor.policies import check_policies
from checkrein.cli.doctor.ports import check_ports
from checkrein.cli.doctor.prices import check_prices
from checkrein.cli.doctor.sandbox import check_sandbox, check_snapshots
from checkrein.cli.doctor.setup import Setup
from checkrein.cli.doctor.store import check_store
from checkrein.cli.doctor.upstreams import check_upstreams
from checkrein.cli.doctor.variables import check_variables
from checkrein.core.errors import SetupError
from checkrein.core.masking import Masker
from checkrein.core.text import printable

TIME_LIMIT = 10

CHECKS: dict[str, Callable[[Setup], Iterable[Diagnosis]]] = {
    "config": check_settings,
    "policy": check_policies,
    "ports": check_ports,
    "store": check_store,
    "upstream": check_upstreams,
    "prices": check_prices,
    "sandbox": check_sandbox,
    "snapshots": check_snapshots,
    "agent": check_variables,
}

_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)(_BEDROCK)?$")
_PASSWORD_OR_QUERY = re.compile(r"(?<=://)[^/\s]*@|\?[^\s\"]*=[^\s\"]*")


def examine(config: Path | None, given: dict[str, Any], wants_sandbox: bool) -> tuple[list[Diagnosis], bool]:
    """The findings, and whether any work is still going on."""
    deadline = time.monotonic() + TIME_LIMIT
    try:
        setup = in_background(partial(Setup, config, given, wants_sandbox)).result(TIME_LIMIT)
    except SetupError as error:
        return _without_settings(problems_of(error)), False
    except TimeoutError:
        return _without_settings([problem(f"{config} could not be read in {TIME_LIMIT} s. Check its disk.")]), True
    found: dict[str, list[Diagnosis]] = {subject: [] for subject in CHECKS}
    running = {subject: in_background(partial(_run, check, setup, found[subject])) for subject, check in CHECKS.items()}
    failures = {subject: _wait_for(check, deadline) for subject, check in running.items()}
    findings = [each._replace(subject=name) for name in CHECKS for each in (*found[name], *failures[name])]
    # No check may have needed some of it, and a thread that is still in native code at exit aborts the process.
    unfinished = wait([*running.values(), *setup.background], max(deadline - time.monotonic(), 0)).not_done
    return _fit_to_print(findings), bool(unfinished)


def _run(check: Callable[[Setup], Iterable[Diagnosis]], setup: Setup, found: list[Diagnosis]) -> None:
    for finding in check(setup):  # One by one, so that a check that hangs keeps what it has found.
        found.append(finding)


def _wait_for(check: Future[None], deadline: float) -> list[Diagnosis]:
    try:
        check.result(max(deadline - time.monotonic(), 0))
    except TimeoutError:
        return [
            problem(f"The check did not end in {TIME_LIMIT} s. A disk, a pipe or a name server that it needs hangs.")
        ]
    except SetupError as error:
        return problems_of(error)
    except Exception as error:  # One check's failure must not hide what the others found.
        return [problem(f"The check itself failed: {type(error).__name__}: {error}")]
    return []


def _without_settings(problems: list[Diagnosis]) -> list[Diagnosis]:
    rest = unchecked("Nothing else can be checked until the config file loads.")
    return _fit_to_print(each._replace(subject="config") for each in (*problems, rest))


def _fit_to_print(findings: Iterable[Diagnosis]) -> list[Diagnosis]:
    """People paste this into bug reports, and a message may quote a value that was typed in the wrong place."""
    masker = Masker(secrets=[value.strip() for name, value in os.environ.items() if _is_secret(name, value)])
    return [
        each._replace(message=printable(masker.mask(_PASSWORD_OR_QUERY.sub("", each.message)), 1000))
        for each in findings
    ]


def _is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_VARIABLE.search(name)) and value.isascii() and len(value) < 1000
