"""Who may use the admin port. Loopback gets no exception, since the guarded agent often has a shell there."""

import hmac
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from checkrein.admin.api.responses import error_response
from checkrein.admin.keyring import Keyring
from checkrein.admin.roles import ADMIN, Operator
from checkrein.admin.signing import ConsoleSigner, Ticket
from checkrein.admin.single_sign_on import SingleSignOn
from checkrein.core.errors import StoreError
from checkrein.core.origins import HostCheck, is_cross_origin
from checkrein.runs.keys import Key, hash_of
from checkrein.store.base import Store

PROOF_HEADER = "x-checkrein-console"


class AdminAuth:
    """Tells who sent a request, from its bearer token or its cookie."""

    def __init__(self, admin_token: str, keyring: Keyring, store: Store, single_sign_on: SingleSignOn) -> None:
        self._admin_token, self._keyring, self._store = admin_token.encode(), keyring, store
        self.signer, self.single_sign_on = ConsoleSigner(admin_token), single_sign_on

    async def authenticate(self, request: HTTPConnection) -> Operator | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            if self.is_admin_token(token):
                return ADMIN
            if key := self.approver_for_token(token):
                return operator_for(key)
            if not self.single_sign_on.person(request):  # Such a proxy may pass on a bearer token of its own.
                return None
        return await self._operator_for_cookie(request)

    def is_admin_token(self, token: str) -> bool:
        return hmac.compare_digest(token.strip().encode(errors="replace"), self._admin_token)

    def approver_for_token(self, token: str) -> Key | None:
        key = self._keyring.find(token.strip())
        return key if key and key.is_approver else None

    def make_cookie(self, key: Key | None, person: str) -> str:
        """For an approver's key, or with none for the admin."""
        if key is None:
            return self.signer.make_cookie(ADMIN.name, True, person=person)
        return self.signer.make_cookie(key.name, False, _version_of(key), person)

    def ticket_of(self, request: HTTPConnection) -> Ticket | None:
        return self.signer.read_cookie(_cookie_of(request))

    async def _operator_for_cookie(self, request: HTTPConnection) -> Operator | None:
        # A browser sends the cookie to every port of this host, the agent's own web app included. So a change also
        # needs the proof, which only pages of our origin can read.
        proof = request.headers.get(PROOF_HEADER, "")
        if request.scope["method"] != "GET" and not self.signer.is_valid_proof(_cookie_of(request), proof):
            return None
        ticket = self.ticket_of(request)
        if ticket is None or ticket.person != self.single_sign_on.person(request):
            return None
        if await self._store.read(lambda repo: repo.is_ticket_spent(ticket.id)):
            return None
        if ticket.is_admin:
            return operator_for(None, ticket.person)
        key = self._keyring.approver_named(ticket.key)
        return operator_for(key, ticket.person) if key and _version_of(key) == ticket.key_version else None


class AuthMiddleware:
    """Refuses a sender who is not known, except on `public` paths. Routes find the `Operator` in `request.user`."""

    def __init__(self, app: ASGIApp, auth: AdminAuth, hosts: HostCheck, public: Collection[str]) -> None:
        self._app, self._auth, self._hosts = app, auth, hosts
        self._public = {"/", "/favicon.ico", *public}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (await self._refusal(scope) or self._app)(scope, receive, send)

    async def _refusal(self, scope: Scope) -> Response | None:
        request, path = HTTPConnection(scope), scope["path"]
        if objection := self._hosts.objection(request.headers):
            return error_response(403, objection)
        if is_cross_origin(request.headers):
            return error_response(403, "Another site may not use this API.")
        if path in self._public or path.startswith("/console/"):
            return None
        try:
            scope["user"] = await self._auth.authenticate(request)
        except StoreError as error:
            return error_response(503, f"The store is unavailable: {error}.")
        if scope["user"] is None:
            message = "Send the admin token as: Authorization: Bearer TOKEN"
            return error_response(401, message, {"www-authenticate": "Bearer"})
        return None


def operator_for(key: Key | None, person: str = "") -> Operator:
    """With the rights of an approver's key, or with none the admin's."""
    return Operator(person or key.name, team=key.team) if key else ADMIN._replace(name=person or ADMIN.name)


def cookie_name(headers: Headers) -> str:
    """It includes the port, so that two proxies on one host do not overwrite each other's cookie."""
    port = headers.get("host", "").rpartition(":")[2]
    return f"checkrein_{port if port.isascii() and port.isdigit() else ''}"


def _cookie_of(request: HTTPConnection) -> str:
    return request.cookies.get(cookie_name(request.headers), "")


def _version_of(key: Key) -> str:
    return hash_of(key.hash)[:16]
