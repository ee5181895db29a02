"""Which webhooks there are, and posting to one, signed as Standard Webhooks specifies."""

import asyncio
import base64
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import NamedTuple

import standardwebhooks

from checkrein.core.errors import ProxyError, SetupError
from checkrein.guard.policies import Policies
from checkrein.runs.deliveries import PROXYS_HOOK, WebhookDelivery
from checkrein.server.data_folder import WEBHOOK_SECRET
from checkrein.upstream.client import ProviderClient
from checkrein.upstream.targets import Target, parse_target

TIMEOUT = 5.0
LONGEST_RETRY_AFTER = 3600.0
_FAULTS_OF_THE_MESSAGE = (400, 413, 422)


class PostFailure(NamedTuple):
    cause: str  # It is logged, so it has no part of the URL.
    retry_after: float = 0
    is_refusal: bool = False  # The hook works, and will not take this message.


class Webhooks:
    def __init__(self, url: str, policies: Policies, client: ProviderClient, outbound_proxies: bool) -> None:
        """`url` is the proxy's own webhook, if it has one. Raises SetupError for a bad URL or secret."""
        self._url, self._policies = url, policies
        self._client, self._outbound_proxies = client, outbound_proxies
        if url:
            webhook_target(url, outbound_proxies)
        if self.exist:
            _ = self._signer

    @property
    def exist(self) -> bool:
        return bool(self._url) or any(team.webhook for team in self._policies.teams.values())

    def url_of(self, hook: str) -> str:
        """Looked up at each use, since teams are reloaded."""
        if hook == PROXYS_HOOK:
            return self._url
        team = self._policies.teams.get(hook)
        return team.webhook if team else ""

    def told_of(self, team: str) -> list[str]:
        """The hooks that hear of a team's runs: the proxy's and the team's own, or one of them if they are the same."""
        hooks = [PROXYS_HOOK] if self._url else []
        if team and self.url_of(team) not in ("", self._url):
            hooks.append(team)
        return hooks

    async def post(self, delivery: WebhookDelivery) -> PostFailure | None:
        now = datetime.now(UTC)
        try:
            target = webhook_target(self.url_of(delivery.hook), self._outbound_proxies)
            headers = [
                ("content-type", "application/json"),
                ("webhook-id", delivery.id),
                ("webhook-timestamp", str(int(now.timestamp()))),
                ("webhook-signature", self._signer.sign(delivery.id, now, delivery.body)),
            ]
            async with asyncio.timeout(TIMEOUT):
                body = delivery.body.encode()
                async with await self._client.send(target, "POST", target.base, headers, body, False) as response:
                    status, wait = response.status, seconds_to_wait(response.headers.get("retry-after", ""))
        except (ProxyError, TimeoutError):
            return PostFailure("it did not answer")
        except SetupError as error:
            return PostFailure(str(error).rstrip("."))
        return PostFailure(f"it answered {status}", wait, status in _FAULTS_OF_THE_MESSAGE) if status >= 300 else None

    @cached_property
    def _signer(self) -> standardwebhooks.Webhook:
        return standardwebhooks.Webhook(_signing_key(WEBHOOK_SECRET.read_or_create()))


def webhook_target(url: str, outbound_proxies: bool) -> Target:
    try:
        return parse_target("the webhook", url, outbound_proxies)
    except SetupError:  # Its message quotes the URL.
        cause = "must be a URL that starts with http:// or https://, with no password in it"
        raise SetupError(f"The address for the webhook {cause}.") from None


def seconds_to_wait(retry_after: str) -> float:
    """The header has a number of seconds or a date. Anything else asks for no wait."""
    try:
        is_number = re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after.strip())
        seconds = float(retry_after) if is_number else parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), LONGEST_RETRY_AFTER)


def _signing_key(secret: str) -> bytes:
    """The library would read any secret as base64, and skip the characters that are not."""
    if not secret.startswith("whsec_"):
        return secret.encode()
    with suppress(ValueError):
        if key := base64.b64decode(secret.removeprefix("whsec_"), validate=True):
            return key
    raise SetupError("A webhook secret that starts with whsec_ must go on in base64.")
