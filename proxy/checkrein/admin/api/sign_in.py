"""The routes that sign a browser in to the console, and out again."""

from typing import Literal

from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.models import ApiModel, SignInReply
from checkrein.admin.api.responses import ModelResponse
from checkrein.admin.auth import AdminAuth, cookie_name
from checkrein.admin.roles import ADMIN, Audience, Operator
from checkrein.admin.signing import COOKIE_SECONDS

# What the console may offer, so that it shows no button that would be refused.
_ABILITIES = {
    "decide": Audience.TEAM,
    "explain": Audience.TEAM,
    "audit": Audience.TEAM,
    "cancel": Audience.ADMIN,
    "pause": Audience.ADMIN,
    "keys": Audience.ADMIN,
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


def sign_in_routes(auth: AdminAuth) -> Endpoints:
    api = Endpoints()

    @api.post("/api/sign-in", Audience.PUBLIC)
    async def sign_in(request: Request, body: _SignInRequest) -> ModelResponse[SignInReply]:
        """Trade a token or a link's code for the console's cookie."""
        operator = ADMIN if auth.signer.is_valid_link_code(body.code) else auth.operator_for_token(body.token)
        if operator is None:
            raise HTTPException(401, "This link has expired." if body.code else "That is not the admin token.")
        cookie = auth.signer.make_cookie(operator)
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

    @api.post("/api/sign-out", Audience.SIGNED_IN)
    async def sign_out(request: Request) -> ModelResponse[_SignOutReply]:
        """End the console's cookie."""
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
