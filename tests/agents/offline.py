"""A network with only loopback, since the command-line agents contact their makers whatever their base URL.

`python -m tests.agents.offline COMMAND...` runs a command in one.
"""

import fcntl
import os
import socket
import struct
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def is_offline():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def bring_loopback_up():
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


if __name__ == "__main__":
    if sys.argv[1] == "--inside":
        bring_loopback_up()
        os.execvp(sys.argv[2], sys.argv[2:])
    os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, __file__, "--inside", *sys.argv[1:]])
