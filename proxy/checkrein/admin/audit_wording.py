"""An entry of the audit trail in a sentence. Its actor and its target are shown beside that."""

from typing import Any

from checkrein.core.figures import count, duration_in_words
from checkrein.core.jsontext import Json
from checkrein.core.periods import BUDGET_UNITS
from checkrein.core.text import printable
from checkrein.runs.audit import AuditAction

_MOST_CHARS = 2500
_PLAIN = {
    AuditAction.KEY_REVOKED: "Revoked a key",
    AuditAction.PAUSED: "Paused all agents",
    AuditAction.RESUMED: "Resumed all agents",
    AuditAction.RUN_CANCELLED: "Cancelled a run",
    AuditAction.SIGNED_IN: "Signed in",
    AuditAction.SIGNED_OUT: "Signed out",
}
_SCOPES = {"similar": ", and similar calls in its run", "run": ", and all such calls in its run"}
_POLICIES = {"proxy": "the proxy's policy", "baseline": "the baseline", "team": "a team's policy"}
_SETTINGS = {"usd": "dollars", "per": "period", "expires_at": "expiry", "moved": "team"}


def entry_in_words(action: AuditAction, details: Json) -> str:
    return printable(_PLAIN.get(action) or _with_details(action, details), _MOST_CHARS)


def _with_details(action: AuditAction, details: Json) -> str:
    policy = _POLICIES.get(details.get("of", ""), "a key's policy")
    match action:
        case AuditAction.APPROVED | AuditAction.REJECTED:
            note = f": “{details['note']}”" if details.get("note") else ""
            verb = "Approved" if action is AuditAction.APPROVED else "Rejected"
            return f"{verb} {details['tool']}{_SCOPES.get(details['scope'], '')}{note}"
        case AuditAction.KEY_CREATED if details["approver"]:
            return "Created an approver's key"
        case AuditAction.KEY_CREATED:
            return "Created an agent's key" + _budget(details)
        case AuditAction.KEY_UPDATED:
            changes = (
                f"{_SETTINGS.get(name, name)} from {_setting(change['from'])} to {_setting(change['to'])}"
                for name, change in details.items()
            )
            return f"Changed a key: {', '.join(changes)}" if details else "Saved a key with no change"
        case AuditAction.KEY_ROTATED:
            overlap = (
                f"worked for {duration_in_words(details['overlap'])} more" if details["overlap"] else "ended at once"
            )
            return f"Gave a key a new secret. The old one {overlap}"
        case AuditAction.SESSION_CANCELLED:
            return f"Cancelled a session with {count(details['runs'], 'open run')}"
        case AuditAction.WORKSPACE_SET:
            return f"Set a session's workspace to {details['workspace']}"
        case AuditAction.POLICY_LOADED:
            previous = f", in place of {details['previous']}" if details["previous"] else ""
            return f"Loaded revision {details['revision']} of {policy}{previous}"
        case AuditAction.POLICY_FAILED:
            return f"Could not load {policy}: see {', '.join(details['places']) or 'the log'}"
        case _:
            return action.replace(".", " ").replace("_", " ").capitalize()


def _budget(details: Json) -> str:
    limits = [f"{_setting(details[unit])} {_SETTINGS.get(unit, unit)}" for unit in BUDGET_UNITS if unit in details]
    return f" with {' and '.join(limits)} a {details['per']}" if limits else ""


def _setting(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:,}".removesuffix(".0")
    return "none" if value is None else str(value)
