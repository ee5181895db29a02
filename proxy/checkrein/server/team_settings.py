"""A team, as the config file writes it."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from checkrein.core.errors import SetupError
from checkrein.core.policy_keys import PeriodBudget
from checkrein.core.sections import listed
from checkrein.core.text import printable
from checkrein.runs.teams import Team


def _checked_name(written: Any) -> str:
    if not re.fullmatch(r"[^\W_][\w.-]{0,63}", str(written)):
        raise ValueError(
            f'"{printable(str(written), 70)}" cannot be a team\'s name, which has up to 64 letters, digits and _.- '
            "and starts with a letter or digit."
        )
    return str(written)


def _checked_webhook(url: str) -> str:
    from checkrein.upstream.targets import parse_target  # Slow to import, and most commands do without it.

    try:
        parse_target("the webhook", url, outbound_proxies=False)
    except SetupError:  # Its message would quote the URL, which may be a secret.
        raise ValueError('"webhook" must be a URL that starts with http:// or https://, with no password.') from None
    return url


def _upstream_list(written: Any) -> Any:
    if written is None:
        raise ValueError('"upstreams" is empty. List some, write [] for none, or leave it out for all.')
    return listed(written)


TeamName = Annotated[str, BeforeValidator(_checked_name)]


class TeamSettings(PeriodBudget):
    policy: str = ""
    upstreams: Annotated[list[str] | None, BeforeValidator(_upstream_list)] = None
    webhook: Annotated[str, Field(repr=False), AfterValidator(lambda url: url and _checked_webhook(url))] = ""

    def as_team(self, name: str) -> Team:
        upstreams = None if self.upstreams is None else tuple(each.lower() for each in self.upstreams)
        return Team(name, self.policy, self.amounts, self.per, upstreams, self.webhook)
