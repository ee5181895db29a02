"""The log of a command that serves."""

import atexit
import logging
import signal
from collections.abc import Mapping
from types import FrameType

from checkrein.telemetry.output import drain_outputs, log_output


def start_logging() -> None:
    logging.basicConfig(
        stream=log_output(), format="%(asctime)s %(levelname)-7s %(message)s", datefmt="%Y-%m-%d %H:%M:%S"
    )
    logging.captureWarnings(True)
    atexit.register(drain_outputs)
    signal.signal(signal.SIGTERM, _drain_and_terminate)
    # Our format shows none of these, and looking them up costs time on every line.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None  # The name under which the logging manual offers this switch.
    logging.getLogger("checkrein").setLevel(logging.INFO)


def _drain_and_terminate(number: int, frame: FrameType | None) -> None:
    """Once it has shut down, uvicorn raises the signal again, and that would end the process with no `atexit`."""
    signal.signal(number, signal.SIG_DFL)
    drain_outputs()
    signal.raise_signal(number)


def print_banner(heading: str, lines: Mapping[str, str]) -> None:
    log_output().write(f"{heading}\n" + "".join(f"  {label:<13} {value}\n" for label, value in lines.items()) + "\n")
