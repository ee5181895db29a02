"""The routes that sign a browser in to the console, and out again."""

from typing import Literal

from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request

from checkrein.admin.api.actors import actor_of
from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.models import ApiModel, SignInReply
from checkrein.admin.api.responses import ModelResponse
from checkrein.admin.api.services import AdminServices
from checkrein.admin.auth import AdminAuth, cookie_name, operator_for
from checkrein.admin.roles import ADMIN, Audience, Operator
from checkrein.admin.signing import COOKIE_SECONDS
from checkrein.guard.transactions import Transaction
from checkrein.runs.audit import AuditAction
from checkrein.runs.keys import Key, hash_of

# What the console may offer, so that it shows no button that would be refused.
_ABILITIES = {
    "decide": Audience.TEAM,
    "explain": Audience.TEAM,
    "audit": Audience.TEAM,
    "cancel": Audience.ADMIN,
    "pause": Audience.ADMIN,
    "keys": Audience.ADMIN,
    "changes": Audience.ADMIN,
}


class _SignInRequest(BaseModel, defer_build=True, extra="forbid"):
    token: str = ""
    code: str = ""  # From a sign-in link.


class _OperatorReply(ApiModel):
    name: str
    role: Literal["admin", "approver"]
    team: str | None
    may: list[str]


class _SignOutReply(ApiModel):
    pass


class _SingleSignOnReply(ApiModel):
    person: str | None
    is_approver: bool


def sign_in_routes(services: AdminServices, auth: AdminAuth) -> Endpoints:
    api, keyring = Endpoints(), services.keyring

    @api.get("/api/single-sign-on", Audience.PUBLIC)
    async def show_person(request: Request) -> _SingleSignOnReply:
        """Who a single-sign-on proxy says that the sender is, and whether that is enough to sign in."""
        person = auth.single_sign_on.person(request)
        return _SingleSignOnReply(person=person or None, is_approver=bool(person and keyring.approver_named(person)))

    @api.post("/api/sign-in", Audience.PUBLIC)
    async def sign_in(request: Request, body: _SignInRequest) -> ModelResponse[SignInReply]:
        """Trade a token, a link's code or a name from single sign-on for the console's cookie."""
        person, link = auth.single_sign_on.person(request), auth.signer.read_link_code(body.code)
        await services.guard.store.read(keyring.refresh)  # Another replica may have just made or revoked the key.
        key = None if link or auth.is_admin_token(body.token) else approver_for(body, person)
        operator = operator_for(key, person)

        def record(tx: Transaction) -> None:
            if link and not tx.repo.spend_ticket(link.id, link.expires_at, tx.now):
                raise HTTPException(401, "This link has been used. Run `checkrein console` for a new one.")
            way = "link" if link else "token" if body.token else "single_sign_on"
            target = key.name if key else ADMIN.name
            tx.repo.audit(tx.now, actor_of(operator), AuditAction.SIGNED_IN, target, team=operator.team, way=way)

        await services.guard.commit(record)
        cookie = auth.make_cookie(key, person)
        response = ModelResponse[SignInReply](SignInReply(proof=auth.signer.make_proof(cookie)))
        response.set_cookie(
            cookie_name(request.headers),
            cookie,
            max_age=COOKIE_SECONDS,
            path="/api",
            secure=request.headers.get("origin", "").startswith("https:"),
            httponly=True,
            samesite="strict",
        )
        return response

    def approver_for(body: _SignInRequest, person: str) -> Key:
        if key := auth.approver_for_token(body.token):
            if key.hash != hash_of(body.token.strip()):  # Its cookie would outlast the overlap.
                raise HTTPException(401, "That token has been rotated. Sign in with the new one.")
            return key
        if body.code:
            raise HTTPException(401, "This link has expired. Run `checkrein console` for a new one.")
        if body.token or not person:
            raise HTTPException(401, "That is not the admin token or an approver's.")
        if key := keyring.approver_named(person):
            return key
        raise HTTPException(401, f'There is no approver named "{person}". Ask for a key of that name.')

    @api.post("/api/sign-out", Audience.SIGNED_IN)
    async def sign_out(request: Request, operator: Operator) -> ModelResponse[_SignOutReply]:
        """End the console's cookie, and every copy of it."""

        def record(tx: Transaction) -> None:
            if (ticket := auth.ticket_of(request)) and tx.repo.spend_ticket(ticket.id, ticket.expires_at, tx.now):
                tx.repo.audit(tx.now, actor_of(operator), AuditAction.SIGNED_OUT, ticket.key, team=operator.team)

        await services.guard.commit(record)
        response = ModelResponse[_SignOutReply](_SignOutReply())
        response.delete_cookie(cookie_name(request.headers), path="/api")
        return response

    @api.get("/api/me", Audience.SIGNED_IN)
    async def show_operator(operator: Operator) -> _OperatorReply:
        """Who sent the request."""
        may = [name for name, audience in _ABILITIES.items() if not audience.objection(operator)]
        return _OperatorReply(
            name=operator.name, role="admin" if operator.is_admin else "approver", team=operator.team or None, may=may
        )

    return api
