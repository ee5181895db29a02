"""The list of the admin API's routes."""

from checkrein.admin.api.approval_queue import approval_queue_routes
from checkrein.admin.api.approvals import approval_routes
from checkrein.admin.api.audit import audit_routes
from checkrein.admin.api.changes import change_routes
from checkrein.admin.api.endpoints import ApiRoute
from checkrein.admin.api.keys import key_routes
from checkrein.admin.api.launches import launch_routes
from checkrein.admin.api.openapi import openapi_routes
from checkrein.admin.api.overview import overview_routes
from checkrein.admin.api.pause import pause_routes
from checkrein.admin.api.policy import policy_routes
from checkrein.admin.api.policy_files import policy_file_routes
from checkrein.admin.api.policy_trials import policy_trial_routes
from checkrein.admin.api.remedies import remedy_routes
from checkrein.admin.api.runs import run_routes
from checkrein.admin.api.services import AdminServices
from checkrein.admin.api.session_list import session_list_routes
from checkrein.admin.api.sessions import session_routes
from checkrein.admin.api.sign_in import sign_in_routes
from checkrein.admin.api.spend import spend_routes
from checkrein.admin.api.story import story_routes
from checkrein.admin.api.tasks import task_routes
from checkrein.admin.api.teams import team_routes
from checkrein.admin.auth import AdminAuth


def all_routes(monitoring: list[ApiRoute], services: AdminServices, auth: AdminAuth, temporary: bool) -> list[ApiRoute]:
    endpoints = [
        *monitoring,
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
    return [*endpoints, *openapi_routes(endpoints)]
