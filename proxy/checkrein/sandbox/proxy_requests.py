"""What a client asks of a forward proxy, read from the head of its request."""

import re
from typing import NamedTuple

from checkrein.policy.actions.hosts import canonical_host

_AUTHORITY = rb"(?P<authority>(?P<host>\[[0-9A-Fa-f:.]+\]|[\w.-]{1,254})(?::(?P<port>\d{1,5}))?)"
_CONNECT = re.compile(rb"CONNECT " + _AUTHORITY + rb" HTTP/1\.[01]")
_PLAIN = re.compile(
    rb"(?P<method>[A-Z-]+) (?i:http)://(?:[^/?#@\s]*@)?" + _AUTHORITY + rb"(?P<path>[/?]\S*)? (?P<version>HTTP/1\.[01])"
)
_HEADER = re.compile(rb"[\w!#$%&'*+.^`|~-]+:[^\r\n\0]*")
_ABOUT_THIS_HOP = (b"connection:", b"keep-alive:", b"proxy-connection:", b"proxy-authorization:")


class ProxyRequest(NamedTuple):
    host: str  # In the spelling that rules are matched against, which has an IPv6 address in brackets.
    port: int
    head: bytes  # What to send to the server first. Empty for a tunnel.


def read_request(head: bytes) -> ProxyRequest:
    """Raises ValueError, with words for the client."""
    first, *headers = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
    tunnel = _CONNECT.fullmatch(first)
    if not (found := tunnel or _PLAIN.fullmatch(first)) or not all(map(_HEADER.fullmatch, headers)):
        raise ValueError("Send CONNECT HOST:PORT, or a request for a whole http:// URL.")
    port = int(found["port"] or (0 if tunnel else 80))
    if not 0 < port < 2**16:
        raise ValueError("The port is missing or out of range.")
    try:
        host = canonical_host(found["host"].decode().strip("[]"))
    except ValueError:
        raise ValueError("That is not a host's name.") from None
    if tunnel:
        return ProxyRequest(host, port, b"")
    path = found["path"] or b""
    line = b" ".join([found["method"], path if path.startswith(b"/") else b"/" + path, found["version"]])
    # A server may have many names, and only the one in the URL was judged.
    others = [each for each in headers if not each.lower().startswith(b"host:")]
    is_upgrade = any(each.lower().startswith(b"upgrade:") for each in others)
    return ProxyRequest(host, port, _head([line, b"Host: " + found["authority"], *others], is_upgrade))


def is_informational(head: bytes) -> bool:
    """Whether a response's head is followed by another, or by a new protocol."""
    return head[9:10] == b"1"


def closing(head: bytes) -> bytes:
    """A response's head that ends the connection. Otherwise the client would send another host's request down it."""
    return _head(head.removesuffix(b"\r\n\r\n").split(b"\r\n"), is_upgrade=False)


def _head(lines: list[bytes], is_upgrade: bool) -> bytes:
    kept = [each for each in lines if not each.lower().startswith(_ABOUT_THIS_HOP)]
    return b"\r\n".join([*kept, b"Connection: upgrade, close" if is_upgrade else b"Connection: close", b"", b""])
