"""The routes of the audit trail, and of the revisions that verdicts name."""

from checkrein.admin.api.audit_reading import AuditEntryReply, AuditQuery, read_audit
from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.lookups import or_404
from checkrein.admin.api.models import ApiModel, Page, Timestamp
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience, Operator
from checkrein.policy.revisions import RevisionFile


class RevisionFileReply(ApiModel):
    name: str
    text: str
    masked: bool


class RevisionReply(ApiModel):
    revision: str
    loaded_at: Timestamp  # For the first time.
    files: list[RevisionFileReply]


def audit_routes(services: AdminServices) -> Endpoints:
    api, read = Endpoints(), services.guard.store.read

    @api.get("/api/audit", Audience.TEAM)
    async def list_audit_entries(query: AuditQuery) -> Page[AuditEntryReply]:
        """What operators did, and which policies were loaded, the newest first."""
        await services.policy_history.catch_up()
        return await read(lambda repo: read_audit(repo, query))

    @api.get("/api/policy/revisions/{revision}", Audience.TEAM)
    async def show_revision(operator: Operator, revision: str) -> RevisionReply:
        """The files behind the revision that a verdict names."""
        await services.policy_history.catch_up()
        found = or_404(await read(lambda repo: repo.find_revision(revision, operator.team)), "revision", revision)
        named = zip(found.names, found.files, strict=True)
        files = [_file_reply(name, RevisionFile(**file), operator) for name, file in named]
        return RevisionReply(revision=revision, loaded_at=found.loaded_at, files=files)

    return api


def _file_reply(name: str, file: RevisionFile, operator: Operator) -> RevisionFileReply:
    if operator.is_admin or file.for_approvers is None:
        return RevisionFileReply(name=name, text=file.text, masked=file.is_masked)
    return RevisionFileReply(name=name, text=file.for_approvers, masked=True)
