"""From a request as it came, over HTTP or in a socket's message, to the context of a turn."""

import re
import time
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote

from checkrein.core.errors import Cause, ProxyError, SetupError
from checkrein.core.text import printable
from checkrein.core.yamlfile import suggestion
from checkrein.gateway.context import RequestContext
from checkrein.guard.guard import Guard
from checkrein.runs.correlation import CorrelationIds
from checkrein.runs.keys import Key
from checkrein.upstream.credentials import without_keys
from checkrein.upstream.targets import RequestHead, Target
from checkrein.wire.clients import identify
from checkrein.wire.end_users import end_user_of

MAX_NAME_CHARS = 200
_TRACEPARENT = re.compile(r"^[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_PREFIX = re.compile(r"/+(run|session|to)/([^/]+)")


class Upstreams:
    def __init__(self, targets: Mapping[str, Target], routes: Mapping[str, str]) -> None:
        self._targets = targets
        try:
            self.routes = {glob: self.named(name).name for glob, name in routes.items()}
        except ProxyError as error:
            raise SetupError(f"In routes: {error.message}") from None

    def named(self, name: str) -> Target:
        if target := self._targets.get(name.lower()):
            return target
        raise ProxyError(
            Cause.NOT_FOUND, f'No upstream is named "{printable(name)}". {suggestion(name, self._targets)}'
        )


class IncomingRequest(NamedTuple):
    """A request that may be served, before its body is read."""

    head: RequestHead  # What is sent on comes from the methods below, which hold a team to its upstreams.
    headers: dict[str, str]  # As they came, with any key.
    prefixes: dict[str, str]
    key: Key | None
    guard: Guard
    upstreams: Upstreams

    def context_for(self, body: bytes) -> RequestContext:
        headers, prefixes, key = self.headers, self.prefixes, self.key.name if self.key else ""
        read_at = time.monotonic()
        request = self.head.dialect.request(
            body, unquote(self.head.raw_path).rstrip("/"), self.guard.policy.settings.text_calls
        )
        head = self.routed_by_model(request.prompt.model)
        if model := head.target.model:
            request.set_model(model.name)
        caller = identify(headers, request)
        caller = caller._replace(
            run_name=_checked_name(prefixes.get("run") or headers.get("x-checkrein-run", "")),
            session_name=_checked_name(prefixes.get("session") or headers.get("x-checkrein-session", "")),
            client_session=printable(caller.client_session),
            is_side_request=caller.is_side_request or request.is_warm_up,
            traceparent="".join(_TRACEPARENT.findall(headers.get("traceparent", ""))),
            key=key,
            team=self.key.team if self.key else "",
            end_user=end_user_of(headers, request.body),
        )
        correlation = CorrelationIds(request.prompt, key)
        return RequestContext(
            self.guard, head, request, caller, correlation, read_at, headers.get("idempotency-key", "")
        )

    def routed_by_model(self, model: str) -> RequestHead:
        matching = (name for glob, name in self.upstreams.routes.items() if fnmatchcase(model, glob))
        return self._routed_to(next(matching, ""))

    def routed_back_to(self, upstream: str) -> RequestHead:
        """A request for a stored reply names no model, so it goes where `routes` sent that reply's request."""
        return self._routed_to(upstream if upstream in self.upstreams.routes.values() else "")

    def unrouted(self) -> RequestHead:
        return self._routed_to("")

    def _routed_to(self, upstream: str) -> RequestHead:
        """If the upstream changes, the agent's provider key is removed, so that it cannot leak."""
        head = self.head
        if upstream and "to" not in self.prefixes and upstream != head.target.name:
            headers, query = without_keys(head.headers, head.raw_query)
            head = head._replace(target=self.upstreams.named(upstream), headers=headers, raw_query=query)
        if (team := self.guard.team_of(self.key)) and not team.may_use(head.target.name):
            allowed = ", ".join(team.upstreams or ["none"])
            message = f'The team "{team.name}" may not use the upstream "{head.target.name}". It may use: {allowed}.'
            raise ProxyError(Cause.FORBIDDEN, message)
        return head


def split_prefixes(raw_path: str) -> tuple[dict[str, str], str]:
    prefixes: dict[str, str] = {}
    while (prefix := _PREFIX.match(raw_path)) and prefix[1] not in prefixes:
        prefixes[prefix[1]], raw_path = unquote(prefix[2]), raw_path[prefix.end() :]
    return prefixes, "/" + raw_path.lstrip("/")


def _checked_name(name: str) -> str:
    if len(name) > MAX_NAME_CHARS or not name.isprintable():
        raise ProxyError(
            Cause.BAD_REQUEST, f"A run's or session's name must be at most {MAX_NAME_CHARS} printable characters."
        )
    return name.strip()
