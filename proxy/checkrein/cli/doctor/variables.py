"""Whether an agent that is started from this shell would come through the proxy. No address here is dialled."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL

from checkrein.cli.admin_client import reachable_host
from checkrein.cli.doctor.findings import Diagnosis, ok, problem, unchecked, warning
from checkrein.cli.doctor.network import leads_to
from checkrein.cli.doctor.setup import Setup
from checkrein.cli.exec.aws import aws_warning
from checkrein.cli.exec.redirection import BASE_URLS, BaseUrl, base_urls_in
from checkrein.core.errors import SetupError
from checkrein.core.origins import HostCheck
from checkrein.core.yamlfile import suggestion
from checkrein.server.incoming import split_prefixes
from checkrein.server.sockets import http_url
from checkrein.upstream.targets import upstream_names
from checkrein.wire.routes import without_turn_ending

_KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY"}
_ENDS_IN_VERSION = re.compile(r"/v\d+(alpha|beta)?$")


def check_variables(setup: Setup) -> Iterator[Diagnosis]:
    urls = list(base_urls_in(os.environ))
    for each in urls:
        yield _of_a_base_url(setup, each)
    if not urls:
        yield unchecked(
            "No base URL is set in this shell. Start an agent with `checkrein exec -- COMMAND`, or set one, "
            f"as in OPENAI_BASE_URL={_address(setup)}/v1"
        )
        return
    for provider, (variable, ending) in BASE_URLS.items():
        if os.environ.get(_KEY_VARIABLES[provider]) and not os.environ.get(variable):
            yield warning(
                f"{_KEY_VARIABLES[provider]} is set and {variable} is not, so its clients go unguarded. "
                f"Set it to {_address(setup)}{ending}"
            )
    if any(each.provider == "bedrock" for each in urls) and (ignored := aws_warning(os.environ)):
        yield problem(f"{ignored} Unset it.")
    if os.environ.get("OPENAI_BASE_URL") and shutil.which("codex"):
        yield unchecked("Codex, which takes its base URL from its own configuration. `checkrein exec` sets that too.")


def _address(setup: Setup) -> str:
    return http_url(reachable_host(setup.settings.host), setup.agent_port)


def _of_a_base_url(setup: Setup, base: BaseUrl) -> Diagnosis:
    settings, name = setup.settings, base.variable
    remedy = f"Set it to {_address(setup)}{base.ending}"
    if not (url := _parsed(base.url)):
        return problem(f"{name} is not a URL that starts with http://, with no spaces or quotes. {remedy}")
    host, ports = url.host or "", (setup.agent_port, settings.admin_port)
    if not (url.port in ports and leads_to(host, settings.host)):
        return _of_another_address(setup, base, url, remedy)
    if url.port != setup.agent_port:
        return problem(f"{name} points at the admin port, which serves no agents. {remedy}")
    if url.scheme == "https":
        return problem(f"{name} starts with https://, and the proxy speaks plain HTTP. {remedy}")
    if objection := HostCheck(settings.host, settings.allow_host).objection({"host": url.raw_authority}):
        return problem(f"{name}: {objection}")
    if variable := _outbound_proxy_for(url):
        return problem(f"{name} points here, but {variable} sends its requests elsewhere. Add {host} to NO_PROXY.")
    if finding := _of_the_path(setup, base, url, remedy):
        return finding
    if not setup.serving:
        return warning(f"{name} is right, but no proxy was found serving there. Start one with `checkrein serve`.")
    return ok(f"{name} points at the proxy.")


def _parsed(written: str) -> URL | None:
    with suppress(ValueError):
        url = URL(written)
        if url.scheme in ("http", "https") and url.host and url.port and not re.search(r"[\s\"']", written):
            return url.with_user(None)
    return None


def _of_another_address(setup: Setup, base: BaseUrl, url: URL, remedy: str) -> Diagnosis:
    where = f"{base.variable} points at {url.host_port_subcomponent}"
    if not setup.agent_port:
        return unchecked(f"{where}. With --port 0, it is not known whether that is the proxy.")
    if url.host in [name.lower() for name in setup.settings.allow_host]:
        return unchecked(f"{where}, which --allow-host names. Whether that leads to the proxy cannot be seen here.")
    # Ollama's server reads the same variable, to learn where to listen.
    level = warning if base.provider == "ollama" else problem
    return level(f"{where}, so without `checkrein exec` an agent does not come through this proxy. {remedy}")


def _outbound_proxy_for(url: URL) -> str:
    """The variable that has Python's clients and curl send a request for loopback to another proxy, if one does."""
    proxies = getproxies_environment()
    if proxy_bypass_environment(url.raw_authority, proxies) or proxy_bypass_environment(url.host, proxies):
        return ""
    return next((f"{scheme.upper()}_PROXY" for scheme in ("http", "all") if proxies.get(scheme)), "")


def _of_the_path(setup: Setup, base: BaseUrl, url: URL, remedy: str) -> Diagnosis | None:
    """None if it is right. A path that is not the usual one may be the upstream's own, as Azure's is."""
    prefixes, path = split_prefixes(url.raw_path)
    name, path, known = base.variable, path.rstrip("/"), upstream_names(setup.settings.upstream)
    if (upstream := prefixes.get("to", base.provider).lower()) not in known:
        if setup.serving and not setup.is_given("upstream"):
            return unchecked(f'{name} names the upstream "{upstream}". Give doctor the same --upstream as serve.')
        return problem(f'{name}: no upstream is named "{upstream}". {suggestion(upstream, known)}')
    if path == base.ending:
        return None
    if without_turn_ending(path) != path or (not base.ending and _ENDS_IN_VERSION.search(path)):
        return problem(f"{name} ends in /{path.rpartition('/')[2]}, which the client adds itself. {remedy}")
    with suppress(SetupError):  # The check of the upstreams says why.
        target = setup.targets[upstream]
        sent, usual = (target.url_for(f"{each}/models", "", base.provider) for each in (path, base.ending))
        if sent == usual and (setup.is_named(target) or not setup.serving):
            return None
    return warning(f"{name} has a path that most upstreams answer with 404. {remedy} unless yours needs it.")
