"""A network with only loopback, since the command-line agents contact their makers whatever their base URL.

`python -m tests.agents.offline COMMAND...` runs a command in one.
"""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000


def is_offline():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def bring_loopback_up():
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def id_maps():
    """We are root there. Real root keeps the other ids too, so that a test can run as another user."""
    has_all_ids = os.geteuid() == 0 and int(Path("/proc/self/uid_map").read_text().split()[2]) >= 2**16
    if has_all_ids:
        return {"uid_map": f"0 0 {2**16}", "gid_map": f"0 0 {2**16}"}
    return {"uid_map": f"0 {os.geteuid()} 1", "setgroups": "deny", "gid_map": f"0 {os.getegid()} 1"}


def go_offline():
    """Only a process that stays outside may write a map of several ids."""
    writes = [f"echo {text} > /proc/{os.getpid()}/{name}" for name, text in id_maps().items()]
    with subprocess.Popen(["sh", "-c", " && ".join(["read _", *writes])], stdin=subprocess.PIPE) as outside:
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWUSER | CLONE_NEWNET):
            sys.exit(f"Cannot make a network namespace: {os.strerror(ctypes.get_errno())}.")
        outside.communicate(b"\n")
    if outside.returncode:
        sys.exit("Cannot map this user into the namespace.")
    bring_loopback_up()


if __name__ == "__main__":
    go_offline()
    os.execvp(sys.argv[1], sys.argv[1:])
