"""What the API says of the audit trail. `checkrein audit` calls this too when it reads a store."""

from difflib import get_close_matches

from pydantic import field_validator

from checkrein.admin.api.models import ApiModel, Page, Timestamp
from checkrein.admin.api.periods import Moment, ZoneName
from checkrein.admin.api.requests import ListQuery
from checkrein.admin.audit_wording import entry_in_words
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.core.yamlfile import suggestion
from checkrein.runs.audit import ActorRole, AuditAction, AuditEntry
from checkrein.store.audit import AuditFilter
from checkrein.store.repository import Repository


class AuditQuery(ListQuery):
    by: str = ""
    action: str = ""  # One, as in key.created, or a kind, as in key.
    target: str = ""
    team: str = ""
    zone: ZoneName = ""  # Before the two that are read in it.
    since: Moment | None = None
    until: Moment | None = None

    @field_validator("action")
    @classmethod
    def _must_be_known(cls, action: str) -> str:
        if action and not _actions_named(action):
            kinds = dict.fromkeys(each.partition(".")[0] for each in AuditAction)
            advice = suggestion(action, AuditAction if get_close_matches(action.lower(), AuditAction) else kinds)
            raise ValueError(f'there is no action "{printable(action, 60)}". {advice}')
        return action


class AuditEntryReply(ApiModel):
    id: str
    at: Timestamp
    by: str
    role: ActorRole
    claimed_name: str | None
    action: AuditAction
    target: str
    team: str | None
    details: Json
    what: str  # The action and its details, in a sentence.


def read_audit(repo: Repository, query: AuditQuery) -> Page[AuditEntryReply]:
    only = AuditFilter(query.by, _actions_named(query.action), query.target, query.team, query.since, query.until)
    entries = repo.audit_entries(only, query.limit + 1, query.cursor)
    return Page.of(list(map(_reply, entries)), query.limit, lambda entry: entry.id)


def _actions_named(name: str) -> list[AuditAction]:
    return [action for action in AuditAction if name in (action, action.partition(".")[0])]


def _reply(entry: AuditEntry) -> AuditEntryReply:
    return AuditEntryReply(
        id=entry.id,
        at=entry.at,
        by=entry.actor,
        role=entry.role,
        claimed_name=entry.claimed or None,
        action=entry.action,
        target=entry.target,
        team=entry.team or None,
        details=entry.details,
        what=entry_in_words(entry.action, entry.details),
    )
