"""The admin port. docs/reference/api.md describes its routes."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from checkrein.admin.api.approval_queue import approval_queue_routes
from checkrein.admin.api.approvals import approval_routes
from checkrein.admin.api.audit import audit_routes
from checkrein.admin.api.changes import change_routes
from checkrein.admin.api.keys import key_routes
from checkrein.admin.api.launches import launch_routes
from checkrein.admin.api.monitoring import monitoring_routes
from checkrein.admin.api.openapi import openapi_routes
from checkrein.admin.api.overview import overview_routes
from checkrein.admin.api.pause import pause_routes
from checkrein.admin.api.policy import policy_routes
from checkrein.admin.api.policy_files import policy_file_routes
from checkrein.admin.api.policy_trials import policy_trial_routes
from checkrein.admin.api.remedies import remedy_routes
from checkrein.admin.api.responses import error_response
from checkrein.admin.api.runs import run_routes
from checkrein.admin.api.services import AdminServices
from checkrein.admin.api.session_list import session_list_routes
from checkrein.admin.api.sessions import session_routes
from checkrein.admin.api.sign_in import sign_in_routes
from checkrein.admin.api.spend import spend_routes
from checkrein.admin.api.story import story_routes
from checkrein.admin.api.tasks import task_routes
from checkrein.admin.api.teams import team_routes
from checkrein.admin.auth import AdminAuth, AuthMiddleware
from checkrein.admin.console import console_routes
from checkrein.admin.roles import Audience
from checkrein.admin.security_headers import SecurityHeadersMiddleware
from checkrein.core.errors import ProxyError, StoreError
from checkrein.core.origins import HostCheck
from checkrein.runs.states import IllegalTransitionError

_EXPECTED_ERRORS = (HTTPException, IllegalTransitionError, ProxyError, StoreError)


def admin_app(services: AdminServices, auth: AdminAuth, hosts: HostCheck, agent_port: int, temporary: bool) -> ASGIApp:
    endpoints = [
        *monitoring_routes(services, agent_port, temporary),
        *sign_in_routes(services, auth),
        *run_routes(services),
        *story_routes(services),
        *change_routes(services),
        *task_routes(services),
        *session_routes(services),
        *launch_routes(services, temporary),
        *pause_routes(services),
        *approval_queue_routes(services),  # First, or "queue" would be taken for an id.
        *approval_routes(services),
        *key_routes(services),
        *team_routes(services),
        *overview_routes(services),
        *spend_routes(services),
        *session_list_routes(services),
        *policy_routes(services),
        *policy_file_routes(services),
        *policy_trial_routes(services),
        *remedy_routes(services),
        *audit_routes(services),
    ]
    endpoints += openapi_routes(list(endpoints))
    routes = [*(each.route() for each in endpoints), *console_routes()]
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(_EXPECTED_ERRORS, _handle_error))
    public = [each.path for each in endpoints if each.audience is Audience.PUBLIC]
    return SecurityHeadersMiddleware(AuthMiddleware(app, auth, hosts, public))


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
