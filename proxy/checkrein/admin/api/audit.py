"""The routes of the audit trail."""

from checkrein.admin.api.audit_reading import AuditEntryReply, AuditQuery, read_audit
from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.models import Page
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience


def audit_routes(services: AdminServices) -> Endpoints:
    api, read = Endpoints(), services.guard.store.read

    @api.get("/api/audit", Audience.TEAM)
    async def list_audit_entries(query: AuditQuery) -> Page[AuditEntryReply]:
        """What operators did, and which policies were loaded, the newest first."""
        return await read(lambda repo: read_audit(repo, query))

    return api
