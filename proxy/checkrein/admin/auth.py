"""Who may use the admin port. Loopback gets no exception, since the guarded agent often has a shell there."""

import hmac
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.requests import cookie_parser
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from checkrein.admin.api.responses import error_response
from checkrein.admin.keyring import Keyring
from checkrein.admin.roles import ADMIN, Operator
from checkrein.admin.signing import ConsoleSigner
from checkrein.core.origins import HostCheck, is_cross_origin

PROOF_HEADER = "x-checkrein-console"


class AdminAuth:
    """Tells who sent a request, from its bearer token or its cookie."""

    def __init__(self, admin_token: str, keyring: Keyring) -> None:
        self._admin_token, self._keyring = admin_token.encode(), keyring
        self.signer = ConsoleSigner(admin_token)

    def authenticate(self, method: str, headers: Headers) -> Operator | None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.operator_for_token(token)
        cookie = cookie_parser(headers.get("cookie", "")).get(cookie_name(headers), "")
        # A browser sends the cookie to every port of this host, the agent's own web app included. So a change also
        # needs the proof, which only pages of our origin can read.
        if method != "GET" and not self.signer.is_valid_proof(cookie, headers.get(PROOF_HEADER, "")):
            return None
        operator = self.signer.read_cookie(cookie)
        if operator is None or operator.is_admin:
            return operator
        key = self._keyring.approver_named(operator.name)
        return Operator(key.name, team=key.team) if key else None

    def operator_for_token(self, token: str) -> Operator | None:
        token = token.strip()
        if hmac.compare_digest(token.encode(errors="replace"), self._admin_token):
            return ADMIN
        key = self._keyring.find(token)
        return Operator(key.name, team=key.team) if key and key.is_approver else None


class AuthMiddleware:
    """Refuses a sender who is not known, except on `public` paths. Routes find the `Operator` in `request.user`."""

    def __init__(self, app: ASGIApp, auth: AdminAuth, hosts: HostCheck, public: Collection[str]) -> None:
        self._app, self._auth, self._hosts = app, auth, hosts
        self._public = {"/", "/favicon.ico", *public}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(scope) or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers, method, path = Headers(scope=scope), scope["method"], scope["path"]
        if objection := self._hosts.objection(headers):
            return error_response(403, objection)
        if is_cross_origin(headers):
            return error_response(403, "Another site may not use this API.")
        if path in self._public or path.startswith("/console/"):
            return None
        operator = self._auth.authenticate(method, headers)
        if operator is None:
            message = "Send the admin token as: Authorization: Bearer TOKEN"
            return error_response(401, message, {"www-authenticate": "Bearer"})
        scope["user"] = operator
        return None


def cookie_name(headers: Headers) -> str:
    """It includes the port, so that two proxies on one host do not overwrite each other's cookie."""
    port = headers.get("host", "").rpartition(":")[2]
    return f"checkrein_{port if port.isascii() and port.isdigit() else ''}"
