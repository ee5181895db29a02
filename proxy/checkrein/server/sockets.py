"""Listening on a host and port, and naming them in a URL, for IPv4 and IPv6 alike."""

import errno
import logging
import os
import socket
import sys
from contextlib import suppress
from functools import cached_property

from checkrein.core.errors import SetupError

log = logging.getLogger("checkrein")

# Longer than any client keeps an idle connection, so that none is closed just as it is reused.
KEEP_ALIVE_SECONDS = 620
# A client that has vanished, or reads none of its reply for this long, is cut off.
STALLED_CLIENT_SECONDS = 120
OTHER_FILES = 100  # The store, the admin port and the like.


class PortInUseError(SetupError):
    """Something listens there already."""


def open_listener(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048)


def listen(host: str, port: int, flag: str) -> socket.socket:
    try:
        listener = open_listener(host, port)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "the host is not known"
        kind, advice = SetupError, f"Choose another with {flag} or --host."
        if number == errno.EADDRINUSE:
            kind = PortInUseError
            advice = f"Choose another with {flag}, or stop what is there, which may be another checkrein."
        raise kind(f"Cannot listen on {host}:{port}: {cause}. {advice}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if option := getattr(socket, "TCP_USER_TIMEOUT", None):
        listener.setsockopt(socket.IPPROTO_TCP, option, STALLED_CLIENT_SECONDS * 1000)
    return listener


class Listener:
    """A socket that opens as late as it can, so that a proxy that fails to start never seems to be up."""

    def __init__(self, host: str, port: int, flag: str) -> None:
        self._host, self._port, self._flag = host, port, flag

    @cached_property
    def socket(self) -> socket.socket:
        return listen(self._host, self._port, self._flag)

    @property
    def port(self) -> int:
        """Opens the socket if the port is for the system to choose."""
        return self._port or int(self.socket.getsockname()[1])


def allow_many_connections(max_requests: int) -> None:
    """Raise the limit on open files, which a shell usually sets to 256 or 1,024, or warn that it is too low."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        needed = 2 * max_requests + OTHER_FILES  # A connection from the agent, and one to the provider.
        for wanted in (2 * needed, needed):  # Others lie idle. macOS refuses some numbers below its hard limit.
            limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            with suppress(ValueError, OSError):
                if 0 <= soft < limit:
                    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
                    soft = limit
        if 0 <= soft < needed:
            log.warning(
                f"The system lets this process open {soft:,} files, which is enough for about "
                f"{max(0, soft - OTHER_FILES) // 2:,} requests at once, and --max-requests is {max_requests:,}. "
                f"Raise the hard limit to {needed:,} (`ulimit -Hn`, or systemd's LimitNOFILE), or lower --max-requests."
            )


def http_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
