"""The proxy's end of the handover. It is a file of its own so that `exec` need not import asyncio."""

import asyncio
import hmac
import secrets
import socket
from typing import Self

from checkrein.sandbox.handover import MAX_SOCKETS, Address


class Receiver:
    def __init__(self) -> None:
        self.address = Address(f"checkrein-{secrets.token_hex(8)}", secrets.token_urlsafe(32))
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)

    def __enter__(self) -> Self:
        self._socket.bind(f"\0{self.address.name}")
        self._socket.setblocking(False)
        return self

    def __exit__(self, *error: object) -> None:
        self._socket.close()

    async def receive(self) -> list[socket.socket]:
        loop, has_message = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._socket, has_message.set)
        try:
            while True:
                await has_message.wait()
                has_message.clear()
                if listeners := self._read():
                    return listeners
        finally:
            loop.remove_reader(self._socket)

    def _read(self) -> list[socket.socket]:
        try:
            secret, descriptors, _, _ = socket.recv_fds(self._socket, 100, MAX_SOCKETS)
        except BlockingIOError:
            return []
        if hmac.compare_digest(secret, self.address.secret.encode()):
            listeners = [socket.socket(fileno=each) for each in descriptors]
            for listener in listeners:
                listener.set_inheritable(False)
            return listeners
        for each in descriptors:
            socket.close(each)
        return []
