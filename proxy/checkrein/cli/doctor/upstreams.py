"""Whether the upstreams that the settings name can be reached, and whether their keys can be read."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from checkrein.admin.keyring import Keyring
from checkrein.cli.doctor.background import in_background
from checkrein.cli.doctor.findings import Diagnosis, ok, problem, unchecked, warning
from checkrein.cli.doctor.network import PortUser, leads_to, probe
from checkrein.cli.doctor.setup import Setup
from checkrein.cli.doctor.store import stored
from checkrein.core.errors import SetupError
from checkrein.core.origins import is_loopback
from checkrein.server.config_checks import refuse_to_lend_keys
from checkrein.upstream.bedrock import lacks_region
from checkrein.upstream.credentials import KeySource, read_provider_keys
from checkrein.upstream.targets import DEFAULT_PROVIDERS, Target, parse_targets


def check_upstreams(setup: Setup) -> Iterator[Diagnosis]:
    targets = setup.targets
    yield from _of_the_keys(setup)
    by_address: defaultdict[str, list[Target]] = defaultdict(list)
    for target in filter(setup.is_named, targets.values()):
        by_address[str(target) if target.model else str(target.base.origin())].append(target)
    for check in [in_background(partial(_of_an_address, setup, each)) for each in by_address.values()]:
        yield check.result()
    if defaults := [name for name, target in targets.items() if not setup.is_named(target)]:
        yield unchecked(
            f"{', '.join(defaults)}: only an upstream that the options name is tried, "
            f"as in --upstream {defaults[0]}={DEFAULT_PROVIDERS[defaults[0]]}"
        )


def _of_the_keys(setup: Setup) -> Iterator[Diagnosis]:
    settings, keys = setup.settings, dict[str, str]()
    for spec in settings.provider_key:
        try:
            keys |= read_provider_keys([spec])
        except SetupError as error:
            _, kind, place = KeySource.parse(spec)
            # What follows env: is not quoted, since a shell may have put the key itself there.
            advice = {"file": f" Put it in {place}, or correct --provider-key.", "env": " Set it where serve runs."}
            yield problem(f"{error}{advice.get(kind, '')}")
    try:
        targets = parse_targets(settings.upstream, keys=keys)
        refuse_to_lend_keys(targets.values(), settings.host, settings.require_key or _has_agent_keys(setup))
    except SetupError as error:
        yield problem(str(error))
        return
    for name in keys:
        yield unchecked(f"Whether {name} accepts its key, which can be read and was not sent.")


def _has_agent_keys(setup: Setup) -> bool:
    keyring = Keyring()
    with suppress(SetupError), stored(setup) as repo:  # The check of the store says why it cannot be read.
        if repo:
            keyring.refresh(repo)
    return bool(keyring.agent_keys)


def _of_an_address(setup: Setup, targets: list[Target]) -> Diagnosis:
    target, names = targets[0], ", ".join(each.name for each in targets)
    base = target.base
    if target.model and not target.model.native.base:
        return unchecked(f"{names}: only litellm knows the address of {target.model}.")
    if lacks_region(target):
        return unchecked(f"{names}: its address depends on each request's region.")
    where = f"{names}: {base.origin()}"
    if base.port in (setup.agent_port, setup.settings.admin_port) and leads_to(base.host or "", setup.settings.host):
        return problem(f"{where} is the proxy itself. Give --upstream the provider's address.")
    result = probe(target)
    is_refused = result.status == 407 or result.status >= 500  # Any other status shows a server at work.
    if target.proxy and is_loopback(base.host or "") and (result.failure or is_refused):
        return problem(f"{where} is asked through your outbound proxy, which fails. Add {base.host} to NO_PROXY.")
    if result.failure:
        suspect = "your outbound proxy" if target.proxy else "the server"
        return problem(f"{names}: {result.failure} Check the address in --upstream, and {suspect}.")
    if result.sender is PortUser.ADMIN_API:
        return problem(f"{where} is the admin port of a checkrein. Give --upstream the provider's address.")
    if result.sender is PortUser.AGENT_PORT:
        return warning(f"{where} is another checkrein. See that its own upstream does not lead back here.")
    if is_refused:
        return warning(f"{where} answers HTTP {result.status}, so it may be down. Try it without checkrein.")
    if base.scheme == "http" and result.location.startswith("https://"):
        return problem(f"{where} redirects to HTTPS, and the proxy follows no redirect. Write https:// in --upstream.")
    return ok(f"{where} answers.")
