"""The admin port. docs/api.md describes its routes."""

import secrets

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from checkrein.core.errors import StoreError
from checkrein.core.jsontext import Json
from checkrein.exchange.parties import Services
from checkrein.runs.states import IllegalTransitionError
from checkrein.server.admin.approvals import approval_routes
from checkrein.server.admin.runs import run_routes
from checkrein.server.admin.shapes import JsonResponse
from checkrein.telemetry.observers import Telemetry

_OPEN_PATHS = ("/healthz", "/readyz", "/metrics")


class _RequireToken:
    """On loopback too: the agent that is being guarded often has a shell on this host."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        has_token = scheme.lower() == b"bearer" and secrets.compare_digest(token.strip(), self._token)
        if has_token or scope["path"] in _OPEN_PATHS:
            await self._app(scope, receive, send)
        else:
            error = {"error": {"message": "Send the admin token as: Authorization: Bearer TOKEN"}}
            await JsonResponse(error, 401, {"www-authenticate": "Bearer"})(scope, receive, send)


def admin_app(services: Services, telemetry: Telemetry, token: str, about: Json) -> Starlette:
    async def healthz(request: Request) -> Response:
        return JsonResponse({"status": "ok"} | about)

    async def readyz(request: Request) -> Response:
        revision = await services.commit(lambda tx: tx.policy.revision)
        return JsonResponse(
            {"status": "ok", "policy_revision": revision, "paused": not services.signals.unpaused.is_set()}
        )

    async def scrape(request: Request) -> Response:
        return Response(telemetry.scrape(), media_type=telemetry.metrics.content_type)

    open_routes = [Route(path, endpoint) for path, endpoint in zip(_OPEN_PATHS, (healthz, readyz, scrape), strict=True)]
    return Starlette(
        routes=[*open_routes, *run_routes(services), *approval_routes(services)],
        middleware=[Middleware(_RequireToken, token=token)],
        exception_handlers=dict.fromkeys(
            (HTTPException, ValidationError, IllegalTransitionError, StoreError), _explain
        ),
    )


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, message = error.status_code, error.detail
        case ValidationError():
            status, message = 400, "; ".join(f"{(*each['loc'], 'body')[0]}: {each['msg']}" for each in error.errors())
        case IllegalTransitionError():
            status, message = 409, str(error)
        case _:
            status, message = 503, f"The store is unavailable: {error}."
    return JsonResponse({"error": {"message": message}}, status)
