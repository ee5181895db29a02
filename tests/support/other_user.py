"""Running a command as a user who is not root, whoever runs the tests.

`python other_user.py FOLDER... -- COMMAND...` does it for real root. Our Python and the tests' folders may lie in
folders that only root can enter, so in a mount namespace of its own those are replaced by open ones.
"""

import ctypes
import os
import sys
from pathlib import Path

NOBODY = 65534
CLONE_NEWNS, MS_BIND, MS_REC, MS_PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000


def as_other_user(folder, *more):
    """The words to put before a command. The user gets `folder` and all in it, and can read the others."""
    if os.geteuid() != 0:
        return []
    if int(Path("/proc/self/uid_map").read_text().split()[2]) <= NOBODY:  # Root of a namespace that has no other id.
        return ["unshare", f"--map-user={NOBODY}", f"--map-group={NOBODY}"]
    for path in (folder, *folder.rglob("*")):
        os.lchown(path, NOBODY, NOBODY)
    needed = [sys.base_prefix, sys.prefix, Path(__file__).parents[2], folder, *more]
    return [sys.executable, "-I", "-S", __file__, *map(str, needed), "--"]


def _call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}{arguments}")


def _open_the_way_to(folders):
    _call("unshare", CLONE_NEWNS)
    _call("mount", None, b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None)
    originals = {folder: os.open(folder, os.O_PATH) for folder in folders}
    for folder, original in originals.items():
        closed = next(
            (each for each in reversed(folder.parents) if each.exists() and not each.stat().st_mode & 1), None
        )
        if closed:
            _call("mount", b"tmpfs", bytes(closed), b"tmpfs", ctypes.c_ulong(0), b"mode=755")
        if not folder.exists():
            folder.mkdir(parents=True)
            _call("mount", b"/proc/self/fd/%d" % original, bytes(folder), None, ctypes.c_ulong(MS_BIND), None)


if __name__ == "__main__":
    split, here = sys.argv.index("--"), Path.cwd()
    _open_the_way_to(sorted({Path(each).resolve() for each in sys.argv[1:split]}))
    os.chdir(here)
    os.execvp(
        "setpriv", ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *sys.argv[split + 1 :]]
    )
