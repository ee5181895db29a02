"""A sandboxed program's connection as a call, and the places that it may reach only if the policy names them."""

import ipaddress
from collections.abc import Sequence

from checkrein.core.calls import Call, Source
from checkrein.core.origins import is_loopback
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.tools import Part

CONNECTION_TOOL = "sandbox.connect"
LOOPBACK = ("127.0.0.1", "[::1]")
# Clouds' metadata services that are outside the link-local ranges.
_METADATA = ("[fd00:ec2::254]", "[fd20:ce::254]", "100.100.100.200", "168.63.129.16")


def connection_call(host: str, port: int, addresses: Sequence[str] = ()) -> Call:
    """Hosts are in their canonical spelling. `addresses` are what the name resolves to, once that is known."""
    resolved = {"addresses": list(addresses)} if addresses and list(addresses) != [host] else {}
    return Call("", CONNECTION_TOOL, {"host": host, "port": port} | resolved, source=Source.SANDBOX)


def read_connection(call: Call) -> Part:
    """An address can be denied, and needs no allow of its own."""
    port, addresses = call.args["port"], call.args.get("addresses", ())
    by_address = (Action(Kind.FETCH, f"{address}:{port}", implied=True) for address in addresses)
    return Part(call, [Action(Kind.FETCH, f"{call.args['host']}:{port}"), *by_address])


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return True


def is_this_machine(host: str) -> bool:
    """A connection to the unspecified address goes to loopback."""
    return is_loopback(host) or host in ("0.0.0.0", "[::]")


def is_link_local(address: str) -> bool:
    return address in _METADATA or ipaddress.ip_address(address.strip("[]")).is_link_local
