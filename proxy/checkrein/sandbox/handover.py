"""Passing a sandbox's listening sockets from `exec` to the proxy, which then serves them.

They stay in the sandbox's network namespace, so they are its only ways out, and nothing else can reach them.
"""

import socket
from collections.abc import Sequence
from typing import NamedTuple

MAX_SOCKETS = 250  # The kernel passes no more in one message.


class Address(NamedTuple):
    name: str  # Of an abstract Unix socket, which any local user can list and write to.
    secret: str


def hand_over(listeners: Sequence[int], address: Address) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.connect(f"\0{address.name}")
        socket.send_fds(sender, [address.secret.encode()], listeners)
