"""Files that have no name and are never on a disk, for what bubblewrap reads and writes."""

import os

_CLOSE_ON_EXEC = 1


def open_memory_file(name: str) -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name)
    # A Python that was built for old systems, as conda-forge's is, lacks it even where the C library has it.
    import ctypes

    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
