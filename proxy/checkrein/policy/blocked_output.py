"""Finding a sandbox's refusals in what a tool printed. Programs report them as ordinary errors."""

import re
from collections.abc import Iterator
from itertools import islice

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.actions.paths import expand_home, normalise
from checkrein.policy.confinement import Confinement

MOST_LINES = 20
_LINE_CHARS = 400

_READ_ONLY = "Read-only file system|read-only file system|EROFS"
_BUSY = "Device or resource busy|EBUSY"  # A mount cannot be deleted or replaced.
_UNREADABLE = "Permission denied|permission denied|EACCES|No such file|no such file|ENOENT|does not exist"
_NO_NETWORK = "Network is unreachable|ENETUNREACH|Temporary failure in name resolution|EAI_AGAIN|Could not resolve host"
_REFUSED = "Connection refused|ECONNREFUSED|Couldn't connect to server|Could not connect to server"
_ERROR = lazy_regex(
    f"(?P<read_only>{_READ_ONLY})|(?P<busy>{_BUSY})|(?P<unreadable>{_UNREADABLE})"
    f"|(?P<no_network>{_NO_NETWORK})|(?P<refused>{_REFUSED})"
)
_QUOTED = lazy_regex("['\"\u2018]([^'\"\u2018\u2019]+)['\"\u2019]")
_BARE_PATH = lazy_regex(r"[\w.~/@+-]*[/.][\w./@+-]+")
_LOCAL_PORT = lazy_regex(r"(?:localhost|127\.0\.0\.1|::1)\W{0,4}(?:port\W?)?(\d{2,5})\b(?!\.\d)")
_ERRNO = lazy_regex(r"(: |\[Errno 30\] )[Rr]ead-only file system|EROFS:")

_SOME_WRITE = (
    'A write outside the workspace was refused. To allow it, add its folder to "sandbox.writable" in the policy, '
    "and start the agent again."
)
_DIRECT_CONNECTION = (
    "The sandbox has no network of its own, so only programs that use HTTP_PROXY or HTTPS_PROXY can connect. "
    "No policy key changes that."
)


def blocks_in(text: str, confinement: Confinement) -> list[str]:
    """What the sandbox seems to have refused, each with the key that would allow it."""
    found = []
    for error in islice(_ERROR.finditer(text), MOST_LINES):
        line = _line_around(text, error)
        match error.lastgroup:
            case "read_only":
                found.append(
                    _about_a_path(line, confinement, Kind.WRITE) or (_SOME_WRITE if _ERRNO.search(line) else "")
                )
            case "busy":
                found.append(_about_a_path(line, confinement, Kind.WRITE))
            case "unreadable":
                found.append(_about_a_path(line, confinement, Kind.READ))
            case "no_network":
                found.append(_DIRECT_CONNECTION)
            case "refused":
                found.append(_about_a_port(line, confinement))
    return list(dict.fromkeys(filter(None, found)))


def _line_around(text: str, error: re.Match[str]) -> str:
    """Some tools give their output as a JSON string, in which a line ends with a backslash and an n."""
    before, after = text[max(0, error.start() - _LINE_CHARS) : error.start()], text[error.end() :][:_LINE_CHARS]
    return re.split(r"\n|\\n", before)[-1] + error[0] + re.split(r"\n|\\n", after)[0]


def _about_a_path(line: str, confinement: Confinement, kind: Kind) -> str:
    actions = (Action(kind, normalise(expand_home(path), confinement.workspace)) for path in _paths_in(line))
    return next(filter(None, map(confinement.blocks, actions)), "")


def _paths_in(line: str) -> Iterator[str]:
    """The last comes first, since a line often opens with the program's own path."""
    yield from (each.rstrip("\\") for each in reversed(_QUOTED.findall(line)))
    yield from _BARE_PATH.findall(line)[-1:]


def _about_a_port(line: str, confinement: Confinement) -> str:
    if not (local := _LOCAL_PORT.search(line)) or int(local[1]) in confinement.ports:
        return ""
    if int(local[1]) == confinement.admin_port:
        return f"Port {local[1]} is checkrein's own, and no policy key opens it."
    return (
        f"Nothing in the sandbox listens on port {local[1]}. If that is a service of the host, add the port to "
        '"sandbox.ports" in the policy, and start the agent again.'
    )
