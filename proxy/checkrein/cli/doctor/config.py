"""The settings that `serve` would refuse, apart from those that have a check of their own."""

import os
from collections.abc import Callable, Iterator

from checkrein.admin.single_sign_on import SingleSignOn
from checkrein.cli.doctor.findings import Diagnosis, ok, problem, problems_of, unchecked, warning
from checkrein.cli.doctor.setup import Setup
from checkrein.cli.doctor.store import why_not_writable
from checkrein.core.errors import SetupError
from checkrein.server.config_checks import check_config
from checkrein.server.data_folder import ADMIN_TOKEN, data_folder
from checkrein.server.webhooks.hooks import webhook_target
from checkrein.server.workers.load_table import LoadTable
from checkrein.telemetry.exporters import chosen_exporters
from checkrein.upstream.client import ProviderClient
from checkrein.upstream.timeouts import Timeouts
from checkrein.wire.added_routes import AddedRoutes


def check_settings(setup: Setup) -> Iterator[Diagnosis]:
    settings, config = setup.settings, setup.config_file
    problems = _refusals(lambda: check_config(config, settings)) if config else []
    problems += _refusals(lambda: settings.workers > 1 and LoadTable.create(settings.workers))
    problems += _refusals(lambda: AddedRoutes(settings.relay))
    problems += _refusals(lambda: SingleSignOn(settings.sso_header, settings.sso_proxy))
    problems += _refusals(lambda: settings.webhook and webhook_target(settings.webhook, outbound_proxies=False))
    problems += _refusals(lambda: ProviderClient(Timeouts(settings.provider_timeout, settings.reply_timeout)))
    problems += _refusals(chosen_exporters)
    if not ADMIN_TOKEN.read() and (cause := why_not_writable(data_folder() / ADMIN_TOKEN.file_name)):
        problems.append(problem(f"The admin token cannot be saved: {cause}. Set {ADMIN_TOKEN.variable}."))
    yield from problems or [ok(f"{config.path} loads." if config else "No config file, and the options are valid.")]
    if settings.workers > (cores := os.cpu_count() or settings.workers):
        yield warning(f"--workers {settings.workers} is more than there are cores, and gains nothing. Give {cores}.")
    if settings.webhook or any(team.webhook for team in settings.teams_by_name.values()):
        yield unchecked("Whether a webhook answers, since a trial would post a message.")


def _refusals(attempt: Callable[[], object]) -> list[Diagnosis]:
    try:
        attempt()
    except SetupError as error:
        return problems_of(error)
    return []
