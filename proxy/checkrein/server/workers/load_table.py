"""How many connections and requests each process has, in memory that they all share."""

import mmap
import os
import sys
import tempfile
from typing import Self

from checkrein.core.errors import SetupError

MOST_WORKERS = 128
MAIN = 0  # Its row. It serves the requests of sandboxes.
NOT_ACCEPTING = 2**62
_CELL_BYTES = 8


class LoadTable:
    """A row has one writer, so there is no lock for a killed process to leave held."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        cells = memoryview(mmap.mmap(descriptor, 0)).cast("q")
        self.connections, self.requests = cells[: len(cells) // 2], cells[len(cells) // 2 :]

    @classmethod
    def create(cls, workers: int) -> Self:
        """Raises SetupError if there cannot be so many."""
        if sys.platform == "win32":
            raise SetupError("--workers needs Linux or macOS. On Windows, start several proxies on one store.")
        if workers > MOST_WORKERS:
            raise SetupError(f"--workers can be at most {MOST_WORKERS}. More than one for each core gains nothing.")
        try:
            with tempfile.TemporaryFile(buffering=0) as file:
                file.write(bytes(2 * (1 + workers) * _CELL_BYTES))
                table = cls(os.dup(file.fileno()))
        except OSError as error:
            raise SetupError(f"--workers needs a temporary file: {error.strerror}. Set TMPDIR.") from None
        for row in range(1 + workers):
            table.clear(row)
        return table

    def clear(self, row: int) -> None:
        self.connections[row], self.requests[row] = NOT_ACCEPTING, 0
