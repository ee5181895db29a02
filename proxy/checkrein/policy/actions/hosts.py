"""The host of a URL in one spelling, as `host:port`. The port is empty if it is not known."""

import ipaddress
import re
from collections.abc import Iterator
from urllib.parse import unquote

from yarl import URL

from checkrein.core.origins import is_loopback
from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.marks import FOUND, SEVERAL, UNKNOWN, has_glob, has_unknown, without_glob
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.actions.paths import touch

ANY_HOST = f"{UNKNOWN}:"
OPEN_PAGE = f"{FOUND}:"  # The host that a browser is at, which was judged when it went there.

_SCHEME = lazy_regex(r"([a-z][a-z0-9+.-]*):/+|(https?):", re.IGNORECASE)
_AUTHORITY = lazy_regex(r"[^/?#]*")
_NAME = lazy_regex(r"[a-z0-9_.-]+")
_NUMBER = lazy_regex(r"0x[0-9a-f]*|\d+")
_URL_IN_TEXT = lazy_regex(r"\b(?:https?|file):/\S+", re.IGNORECASE)


def fetch(url: str, kind: Kind = Kind.FETCH) -> Iterator[Action]:
    """The scheme may be left out, as curl allows."""
    url = re.sub(r"[\t\r\n]|^[\0- ]+", "", without_glob(url)).strip()  # As browsers do.
    if url[:5].lower() == "file:":
        path = unquote(re.sub(r"^//[^/]*|[?#].*", "", url[5:])).replace("{", UNKNOWN)
        yield from touch(Kind.READ if kind is Kind.FETCH else Kind.WRITE, path, "/")
        return
    if SEVERAL in url:
        yield Action(kind, ANY_HOST)
    yield Action(kind, host_and_port(url))


def urls_in(text: str) -> list[str]:
    return [url.rstrip(".,;:!?)]>\"'`") for url in _URL_IN_TEXT.findall(text)]


def host_and_port(url: str) -> str:
    scheme = _SCHEME.match(url)
    authority = _AUTHORITY.findall(url[scheme.end() if scheme else 0 :])[0]
    # Browsers take a backslash for a slash and curl does not, so the two would go to different hosts.
    if has_unknown(authority) or "\\" in authority or len(authority) > 2000:
        return ANY_HOST
    try:
        parsed = URL(f"{(scheme[1] or scheme[2]).lower() if scheme else 'unknown'}://{authority}")
        return f"{canonical_host(unquote(parsed.raw_host or ''))}:{parsed.port or ''}"
    except (ValueError, IndexError):  # yarl raises the second for `[]@`.
        return ANY_HOST


def with_port(target: str, given: str, usual: str) -> str:
    """For a program that takes the port apart from the host. `usual` is the port that it uses if given none."""
    host, _, port = target.rpartition(":")
    if port:
        return target
    if re.fullmatch(r"[0-9]{1,5}", given):
        return f"{host}:{int(given)}"
    if not is_loopback(host):
        return target
    if has_unknown(given) or has_glob(given):
        return f"{host}:{UNKNOWN}"
    return target if given else f"{host}:{usual}"


def canonical_host(host: str) -> str:
    """Raises ValueError for anything but a name or an address."""
    if ":" in host:
        address = ipaddress.IPv6Address(host)
        return str(address.ipv4_mapped or f"[{address}]")
    name = (URL.build(host=host).raw_host or "").lower().rstrip(".")
    if not _NAME.fullmatch(name):
        raise ValueError("not a host")
    parts = name.split(".")
    return _dotted(parts) if len(parts) <= 4 and all(map(_NUMBER.fullmatch, parts)) else name


def _dotted(parts: list[str]) -> str:
    """Resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as 127.0.0.1."""
    *bytes_, rest = (int(part, 16 if part.startswith("0x") else 8 if part.startswith("0") else 10) for part in parts)
    if rest >= 256 ** (4 - len(bytes_)):
        raise ValueError("not an address")
    return str(ipaddress.IPv4Address(bytes(bytes_) + rest.to_bytes(4 - len(bytes_))))
