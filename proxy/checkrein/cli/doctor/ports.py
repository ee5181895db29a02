"""Whether each port is free, ours, or another program's."""

from collections.abc import Iterator

from checkrein.cli.doctor.findings import Diagnosis, ok, problem, unchecked, warning
from checkrein.cli.doctor.network import PortState, PortUser, port_state
from checkrein.cli.doctor.setup import Setup
from checkrein.server.config_checks import refuse_one_port_for_both
from checkrein.server.sockets import http_url

_USERS = {
    PortUser.AGENT_PORT: "the agent port of a checkrein",
    PortUser.ADMIN_API: "the admin port of a checkrein",
    PortUser.OTHER: "another program",
}


def check_ports(setup: Setup) -> Iterator[Diagnosis]:
    host, port, admin_port = setup.settings.host, setup.settings.port, setup.settings.admin_port
    refuse_one_port_for_both(setup.settings)
    if not (serving := setup.serving):
        yield _of_a_port(port, "--port", port_state(host, port, "--port"))
        yield _of_a_port(admin_port, "--admin-port", setup.admin_port.result())
    elif serving.is_temporary:
        yield warning(
            f"The proxy at the admin port {admin_port} is one that `exec` started, and ends with its agent. "
            "Until then, `serve` needs another --admin-port."
        )
    else:
        url = http_url(serving.admin.host, serving.agent_port)
        yield ok(f"checkrein is serving agents at {url}, and its admin API on port {admin_port}.")


def _of_a_port(port: int, flag: str, state: PortState) -> Diagnosis:
    if state.fault:
        return problem(state.fault)
    if not port:
        return unchecked(f"{flag} is 0, so the system chooses the port when the proxy starts.")
    if state.user is PortUser.NOBODY:
        return ok(f"{flag} {port} is free.")
    user = "a program that does not answer HTTP, or has hung" if state.is_silent else _USERS[state.user]
    advice = f"Stop it, or choose another {flag}."
    if state.health:
        user += f" whose agent port is {state.health['agent_port']}"
    if state.user is not PortUser.OTHER:
        advice += " If that is the proxy you mean, give its own --port and --admin-port."
    return problem(f"{flag} {port} is taken by {user}. {advice}")
