"""Whether the store can be used. It is neither created nor upgraded."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from checkrein.cli.doctor.findings import Diagnosis, ok, problem, unchecked, warning
from checkrein.cli.doctor.setup import ServingProxy, Setup
from checkrein.core.errors import SetupError
from checkrein.store.opening import read_store
from checkrein.store.reading import EMPTY
from checkrein.store.repository import Repository

LITTLE_SPACE = 100 * 10**6


def check_store(setup: Setup) -> Iterator[Diagnosis]:
    if setup.is_given("store") or not setup.serving:
        yield from _of_the_settings(setup)
    if serving := setup.serving:
        yield from _of_the_proxy(serving)


@contextmanager
def stored(setup: Setup) -> Iterator[Repository | None]:
    """None if no proxy has used the store yet. Raises SetupError."""
    location = setup.settings.store_location
    with ExitStack() as stack:
        try:
            is_missing = isinstance(location, Path) and not os.path.exists(location)  # noqa: PTH110
            repo = None if is_missing else stack.enter_context(read_store(location))
        except SetupError as error:
            if EMPTY not in str(error):
                raise
            repo = None
        yield repo


def why_not_writable(file: Path) -> str:
    """Empty if it can be written, or made with its folders."""
    if os.path.isdir(file):  # noqa: PTH112
        return f"{file} is a folder"
    if not (folder := _nearest_that_exists(file)).is_dir():
        return f"{folder} is not a folder"
    needed = [folder, file] if os.path.exists(file) else [folder]  # noqa: PTH110
    return next((f"{each} cannot be written" for each in needed if not os.access(each, os.W_OK)), "")


def _nearest_that_exists(file: Path) -> Path:
    return next(filter(os.path.exists, file.absolute().parents))


def _of_the_settings(setup: Setup) -> Iterator[Diagnosis]:
    location = setup.settings.store_location
    if isinstance(location, Path) and (cause := why_not_writable(location)):
        yield problem(f"{cause}. Mend that, or choose another --store.")
        return
    try:
        with stored(setup) as repo:
            if repo:
                repo.find_run("")
    except SetupError as error:
        yield problem(f"{error} Mend that, or choose another --store.")
        return
    if not isinstance(location, Path):
        yield ok(f"PostgreSQL {'has a store that can be read' if repo else 'answers, and has no store yet'}.")
        if not setup.serving:
            yield unchecked("Whether PostgreSQL takes writes, which shows once a proxy is serving.")
    elif (free := shutil.disk_usage(_nearest_that_exists(location)).free) < LITTLE_SPACE:
        yield warning(f"The disk of {location} has {free // 10**6} MB left, and a full one stops every agent.")
    else:
        yield ok(f"{location} {'opens, and may be written' if repo else 'can be made, which serve does'}.")


def _of_the_proxy(serving: ServingProxy) -> Iterator[Diagnosis]:
    try:
        readiness = serving.admin.readiness()
    except SetupError as error:
        yield problem(f"The proxy that is serving is not ready, and releases no call. {error}")
        return
    yield ok("The proxy that is serving can write to its store.")
    if readiness.get("paused"):
        yield warning("The proxy is paused, so every agent waits. Run: checkrein resume")
