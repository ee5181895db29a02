"""Mounting over a path in a sandbox that is running.

Run as `python -I -S remount.py NAMESPACE hidden|read-only PATH`, since only a process with one thread can join a
namespace. NAMESPACE is an open descriptor of the sandbox's mount namespace.
"""

import ctypes
import fcntl
import os
import sys

NS_GET_USERNS = 0xB701
MS_RDONLY, MS_NOSUID, MS_NODEV, MS_NOEXEC, MS_REMOUNT, MS_BIND, MS_REC = 1, 2, 4, 8, 32, 4096, 16384
_SEALED = MS_RDONLY | MS_NOSUID | MS_NODEV

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: object) -> None:
    if getattr(_libc, function)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _mount(source: bytes | None, path: bytes, flags: int, kind: bytes | None = None, data: bytes | None = None) -> None:
    _call("mount", source, path, kind, ctypes.c_ulong(flags), data)


def remount(namespace: int, is_hidden: bool, path: bytes) -> None:
    # Whoever made a user namespace has every capability in it, from outside.
    owner = fcntl.ioctl(namespace, NS_GET_USERNS)
    if not os.path.samestat(os.fstat(owner), os.stat("/proc/self/ns/user")):
        _call("setns", owner, 0)
    _call("setns", namespace, 0)
    if not os.path.exists(path):
        return
    if is_hidden and os.path.isdir(path):
        _mount(b"tmpfs", path, _SEALED, b"tmpfs", b"mode=000")
        return
    _mount(b"/dev/null" if is_hidden else path, path, MS_BIND | MS_REC)
    _mount(None, path, MS_REMOUNT | MS_BIND | _SEALED | (os.statvfs(path).f_flag & MS_NOEXEC))


if __name__ == "__main__":
    remount(int(sys.argv[1]), sys.argv[2] == "hidden", os.fsencode(sys.argv[3]))
