"""The admin port. docs/reference/api.md describes its routes."""

import asyncio
from collections.abc import Callable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from checkrein.admin.api.endpoints import ApiRoute
from checkrein.admin.api.monitoring import monitoring_routes
from checkrein.admin.api.responses import error_response
from checkrein.admin.api.services import AdminServices
from checkrein.admin.auth import AdminAuth, AuthMiddleware
from checkrein.admin.console import console_routes
from checkrein.admin.roles import Audience
from checkrein.admin.security_headers import SecurityHeadersMiddleware
from checkrein.core.errors import ProxyError, StoreError
from checkrein.core.origins import HostCheck
from checkrein.runs.states import IllegalTransitionError

_EXPECTED_ERRORS = (HTTPException, IllegalTransitionError, ProxyError, StoreError)


def admin_app(services: AdminServices, auth: AdminAuth, hosts: HostCheck, agent_port: int, temporary: bool) -> ASGIApp:
    monitoring = monitoring_routes(services, agent_port, temporary)

    def serving(endpoints: list[ApiRoute]) -> ASGIApp:
        routes = [*(each.route() for each in endpoints), *console_routes()]
        app = Starlette(routes=routes, exception_handlers=dict.fromkeys(_EXPECTED_ERRORS, _handle_error))
        public = [each.path for each in endpoints if each.audience is Audience.PUBLIC]
        return SecurityHeadersMiddleware(AuthMiddleware(app, auth, hosts, public))

    def serving_all() -> ASGIApp:
        from checkrein.admin.api.routes import all_routes

        return serving(all_routes(monitoring, services, auth, temporary))

    return _GrowingApp(serving(monitoring), [each.path for each in monitoring], serving_all)


class _GrowingApp:
    """Builds the whole app when a path other than `paths` is first asked for. Many a proxy gets only probes."""

    def __init__(self, app: ASGIApp, paths: list[str], build_whole: Callable[[], ASGIApp]) -> None:
        self._app, self._paths, self._build_whole = app, paths, build_whole
        self._is_whole, self._building = False, asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._is_whole and scope["path"] not in self._paths:
            async with self._building:  # Routes keep state, so there must be only one of each.
                if not self._is_whole:
                    self._app, self._is_whole = await asyncio.to_thread(self._build_whole), True
        await self._app(scope, receive, send)


async def _handle_error(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return error_response(error.status_code, error.detail)
        case IllegalTransitionError():
            return error_response(409, str(error))
        case ProxyError():
            return error_response(503, error.message)
        case _:
            return error_response(503, f"The store is unavailable: {error}.")
