"""What a config file names must exist. Only a proxy checks that, since other commands lack its flags and its files."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from checkrein.core.errors import SetupError
from checkrein.core.origins import is_loopback
from checkrein.core.yamlfile import FileError, Place, suggestion
from checkrein.policy.loader import load_policy
from checkrein.policy.packs import pack_name, pack_path
from checkrein.policy.patterns.paths import Site
from checkrein.server.settings import ConfigFile, Settings
from checkrein.upstream.credentials import KeySource
from checkrein.upstream.targets import Target, upstream_names


class _Mistake(NamedTuple):
    place: Place
    cause: str
    within: str = ""  # What is wrong in the file that it names.


def check_config(config: ConfigFile, settings: Settings) -> None:
    """Raises FileError. A value that a flag has replaced has no line, and is checked when it is used."""
    upstreams = upstream_names(settings.upstream)
    mistakes = [*_missing_policies(settings), *_bad_routes(settings, upstreams), *_bad_keys(settings, upstreams)]
    written = config.settings
    _refuse(
        config, [each for each in mistakes if getattr(written, key := str(each.place[0])) == getattr(settings, key)]
    )


def check_teams(config: ConfigFile | None, settings: Settings, site: Site, known_policies: Iterable[str] = ()) -> None:
    """Raises SetupError unless each team's upstreams are the site's and its policy loads."""
    mistakes, loaded = [], {"", *known_policies}
    for name, team in settings.teams_by_name.items():
        for position, upstream in enumerate(team.upstreams or ()):
            if upstream not in site.upstreams:
                cause = f'team "{name}": {_no_upstream(upstream, site.upstreams)}'
                mistakes.append(_Mistake(("teams", name, "upstreams", position), cause))
        if team.policy not in loaded:
            loaded.add(team.policy)
            place = "teams", name, "policy"
            if absence := _absence(team.policy):
                mistakes.append(_Mistake(place, f'team "{name}": {absence}'))
            elif fault := _fault_of(team.policy, site):
                mistakes.append(_Mistake(place, f'team "{name}": its policy does not load.', fault))
    _refuse(config, mistakes)


def refuse_one_port_for_both(settings: Settings) -> None:
    if settings.port == settings.admin_port != 0:
        raise SetupError(f"--port and --admin-port must differ, and both are {settings.port}.")


def refuse_to_lend_keys(targets: Iterable[Target], host: str, requires_a_key: bool) -> None:
    if any(target.can_spend for target in targets) and not (is_loopback(host) or requires_a_key):
        raise SetupError(
            f"On {host}, anyone could spend the provider keys that the proxy holds. "
            "Add --require-key, and give each agent a key with `checkrein keys create`."
        )


def _refuse(config: ConfigFile | None, mistakes: list[_Mistake]) -> None:
    if mistakes:
        placed = [config.document.problem(each.place, each.cause) if config else each.cause for each in mistakes]
        raise FileError(filter(None, [*placed, *(each.within for each in mistakes)]))


def _missing_policies(settings: Settings) -> Iterator[_Mistake]:
    for key, reference in (("policy", settings.policy), ("baseline", settings.baseline)):
        if reference and (absence := _absence(reference)):
            yield _Mistake((key,), absence)


def _bad_routes(settings: Settings, upstreams: Collection[str]) -> Iterator[_Mistake]:
    for glob, upstream in settings.routes.items():
        if upstream.lower() not in upstreams:
            yield _Mistake(("routes", glob), f"in routes: {_no_upstream(upstream, upstreams)}")


def _bad_keys(settings: Settings, upstreams: Collection[str]) -> Iterator[_Mistake]:
    for spec in settings.provider_key:
        name, kind, place = KeySource.parse(spec)
        if kind not in ("env", "file"):
            continue  # It may be the key itself, so nothing of it is quoted.
        if name.strip().lower() not in upstreams:
            yield _Mistake(("provider_key", name), f"in provider_key: {_no_upstream(name, upstreams)}")
        elif kind == "file" and not _is_there(Path(place).expanduser()):
            yield _Mistake(("provider_key", name), f"Cannot read the key for {name}: there is no such file.")


def _no_upstream(name: str, upstreams: Collection[str]) -> str:
    return f'no upstream is named "{name}". {suggestion(name, upstreams)}'


def _absence(reference: str) -> str:
    try:
        pack = pack_name(reference)
        path = Path(reference).expanduser() if pack is None else pack_path(pack)
    except LookupError as error:
        return f"{reference}: {error}"
    return "" if _is_there(path) else f"there is no policy file at {reference}."


def _is_there(path: Path) -> bool:
    """It is not opened, since it may be a pipe."""
    try:
        return path.exists() and not path.is_dir()
    except OSError:
        return False


def _fault_of(reference: str, site: Site) -> str:
    try:
        load_policy(reference, site=site)
    except SetupError as error:
        return str(error)
    return ""
