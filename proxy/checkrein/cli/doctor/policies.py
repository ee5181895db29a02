"""Whether the policies load, what the linter says of them, and whether the proxy that is serving has them."""

from collections.abc import Iterator

from checkrein.cli.admin_client import Json
from checkrein.cli.doctor.findings import Diagnosis, ok, problem, problems_of, unchecked, warning
from checkrein.cli.doctor.network import PortUser, probe
from checkrein.cli.doctor.setup import Setup
from checkrein.core.errors import SetupError
from checkrein.policy.decider import Policy
from checkrein.server.config_checks import check_teams
from checkrein.sidecar.client import SidecarClient
from checkrein.upstream.targets import Target


def check_policies(setup: Setup) -> Iterator[Diagnosis]:
    if setup.is_given("policy") or setup.is_given("baseline") or not setup.serving:
        yield from _of_the_settings(setup)
    yield from _of_the_teams(setup)
    if setup.serving:
        yield from _of_the_proxy(setup)
    if setup.settings.sidecar:
        yield _of_the_sidecar(setup.settings.sidecar)


def _of_the_settings(setup: Setup) -> Iterator[Diagnosis]:
    try:
        policy = setup.policy.result()
    except SetupError as error:
        yield from problems_of(error)
        return
    if setup.settings.baseline:
        yield from _of_a_loaded(f"The baseline {setup.settings.baseline}", policy.members[0])
    yield from _of_a_loaded(setup.settings.policy, policy.members[-1])


def _of_the_teams(setup: Setup) -> Iterator[Diagnosis]:
    references = dict.fromkeys(team.policy for team in setup.settings.teams_by_name.values() if team.policy)
    try:
        check_teams(setup.config_file, setup.settings, setup.site)
    except SetupError as error:
        yield from problems_of(error)
        return
    for reference in references:
        try:
            yield from _of_a_loaded(reference, setup.load_policy(reference).members[-1])
        except SetupError:
            yield unchecked(f"{reference} beside the baseline, which does not load.")


def _of_a_loaded(name: str, policy: Policy) -> Iterator[Diagnosis]:
    yield from map(warning, policy.warnings)
    if not policy.enforced:
        yield warning(f"{name} is in report mode, so it stops nothing. To enforce it, remove `mode: report`.")
    elif not policy.warnings:
        yield ok(f"{name} loads.")


def _of_the_proxy(setup: Setup) -> Iterator[Diagnosis]:
    try:
        served = setup.served_policy.result() or {}
    except SetupError as error:
        yield unchecked(f"The policy of the proxy that is serving. {error}")
        return
    findings = [*_of_a_served(served, setup.is_given("policy"))]
    if baseline := served.get("baseline"):
        findings += _of_a_served(baseline, setup.is_given("baseline"))
    yield from findings or _differences(setup, served) or [ok(f"The proxy is serving {served['source']}.")]


def _of_a_served(served: Json, is_linted_already: bool) -> Iterator[Diagnosis]:
    if (error := served.get("error")) and error.get("stands", True):
        for line in error["message"].splitlines():
            yield problem(f"The proxy keeps an older revision, since the latest edit does not load: {line}")
    if not is_linted_already:
        yield from map(warning, served.get("warnings", ()))
        if not served["enforced"]:
            yield warning(f"The proxy serves {served['source']} in report mode, so it stops nothing.")


def _differences(setup: Setup, served: Json) -> list[Diagnosis]:
    if setup.policy.exception():
        return []
    members = setup.policy.result().members
    pairs = {"policy": (members[-1], served), "baseline": (members[0], served.get("baseline") or {})}
    return [
        problem(
            f"The proxy that is serving has another {key}: {theirs.get('source', 'none')}. "
            f"Restart it with --{key} {getattr(setup.settings, key)}"
        )
        for key, (ours, theirs) in pairs.items()
        if setup.is_given(key) and ours.revision != theirs.get("revision")
    ]


def _of_the_sidecar(written: str) -> Diagnosis:
    url = SidecarClient(written).url.with_user(None)
    result, where = probe(Target("sidecar", url, None)), url.host_port_subcomponent
    if result.failure or result.sender is not PortUser.OTHER:
        return problem(f"No sidecar answers at {where}, so no call would be released. Start it, or correct --sidecar.")
    return unchecked(f"The sidecar's rules, which replace the policy's. Something does answer at {where}.")
