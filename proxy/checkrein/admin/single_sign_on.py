"""Learning a person's name from the single-sign-on proxy in front of the console."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from starlette.requests import HTTPConnection

from checkrein.core.errors import SetupError
from checkrein.core.text import printable

MAX_NAME_CHARS = 100


class SingleSignOn:
    def __init__(self, header: str = "", proxies: Iterable[str] = ()) -> None:
        self._header = header.strip()
        self._networks = [_network(each.strip()) for entry in proxies for each in entry.split(",") if each.strip()]
        if bool(self._header) != bool(self._networks):
            raise SetupError("Give both --sso-header, with the person's name, and --sso-proxy, which may send it.")
        if not re.fullmatch(r"[A-Za-z0-9_-]*", self._header):
            raise SetupError(f'--sso-header takes only a name, such as X-Forwarded-Email, not "{printable(header)}".')

    def person(self, request: HTTPConnection) -> str:
        """Empty unless a listed proxy sent exactly one name. A second may be the browser's own, passed on."""
        if not (self._networks and request.client and self._is_listed(request.client.host)):
            return ""
        names = request.headers.getlist(self._header)
        if len(names) != 1:
            return ""
        try:
            name = names[0].encode("latin-1").decode().strip()
        except UnicodeDecodeError:
            name = names[0].strip()
        return name if name.isprintable() and len(name) <= MAX_NAME_CHARS else ""

    def _is_listed(self, peer: str) -> bool:
        """The peer is the connection's own. X-Forwarded-For is anyone's to write."""
        address = ip_address(peer)
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self._networks)


def _network(written: str) -> IPv4Network | IPv6Network:
    try:
        network = ip_network(written.strip("[]"), strict=False)
    except ValueError:
        message = f'--sso-proxy takes an address such as 10.0.0.5 or 10.0.0.0/24, not "{printable(written)}".'
        raise SetupError(message) from None
    if not network.prefixlen:
        raise SetupError(f"--sso-proxy {network} would let anyone claim any name. List only your proxy's addresses.")
    return network
