"""Who may use the agent port."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from checkrein.admin.keyring import Keyring
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.origins import HostCheck, is_loopback
from checkrein.runs.keys import PREFIX, Key
from checkrein.server.settings import Settings
from checkrein.store.base import Store
from checkrein.upstream.credentials import Headers, Signing, presented_keys


class RequestCounts(NamedTuple):
    """How many requests each process of the proxy has in flight, and which count is ours to change."""

    of_each: list[int] | memoryview
    own: int


class AgentAuth:
    def __init__(
        self, store: Store, keyring: Keyring, hosts: HostCheck, settings: Settings, counts: RequestCounts | None
    ) -> None:
        self._store, self._keyring, self._hosts, self._settings = store, keyring, hosts, settings
        self._counts = counts or RequestCounts([0], 0)
        # By where we listen, and not by the peer: a gateway on this machine would make every peer look local.
        self._is_on_loopback = is_loopback(settings.host)

    @property
    def requires_a_key(self) -> bool:
        return self._settings.require_key or bool(self._keyring.agent_keys)

    @contextmanager
    def admit(self, headers: Mapping[str, str]) -> Iterator[None]:
        """Refuse a web page or a foreign host, and count the request against `max_requests` while it lasts."""
        if objection := self._hosts.objection(headers) or self._hosts.browser_objection(headers):
            raise ProxyError(Cause.FORBIDDEN, objection)
        in_flight, own = self._counts
        in_flight[own] += 1  # Before it looks, so that two workers do not both take the last place.
        try:
            if sum(in_flight) > self._settings.max_requests:
                raise ProxyError(Cause.UNAVAILABLE, "The proxy has as many requests as it takes at once. Try again.")
            yield
        finally:
            in_flight[own] -= 1

    async def authenticate(self, headers: Headers, raw_query: str) -> Key | None:
        keyring = self._keyring
        secret = next((each for each in presented_keys(headers, raw_query) if each.startswith(PREFIX)), "")
        if not (secret or self.requires_a_key):
            return None
        if secret and not keyring.find(secret):  # Another process may have just made it.
            await self._store.read(keyring.refresh)
        if (key := keyring.find(secret)) and not key.is_approver:
            return key
        if keyring.has_expired(secret):
            raise ProxyError(Cause.UNAUTHENTICATED, "This key has expired or been rotated. Ask for a new one.")
        raise ProxyError(Cause.UNAUTHENTICATED, "Give a valid checkrein key as the API key: see `checkrein keys`.")

    def signing_for(self, key: Key | None, headers: Mapping[str, str]) -> Signing:
        """A proxy may have a cloud role that nobody chose to give it, so it is lent by the request, if at all."""
        return Signing.of(headers.get("authorization", ""), is_allowed=self._is_on_loopback or key is not None)
