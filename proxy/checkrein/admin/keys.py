"""Making, changing, listing and revoking keys, for the admin API and for the command line without a proxy."""

from collections.abc import Collection
from typing import Any, TypeVar

from checkrein.admin.api.key_models import CreatedKeyReply, KeyReply
from checkrein.admin.budgets import BudgetReader
from checkrein.admin.key_requests import KeyChange, KeyRotation, NewKey
from checkrein.core.errors import SetupError
from checkrein.core.events import timestamp
from checkrein.core.jsontext import Json
from checkrein.core.periods import BUDGET_UNITS
from checkrein.core.text import printable
from checkrein.core.yamlfile import suggestion
from checkrein.runs.audit import Actor, AuditAction
from checkrein.runs.keys import Key, hash_of, new_secret
from checkrein.runs.states import IllegalTransitionError
from checkrein.store.repository import Repository

ReplyT = TypeVar("ReplyT", bound=KeyReply)


class BadKeyError(SetupError):
    """No key can have these settings."""


class UnknownKeyError(SetupError):
    pass


def create_key(repo: Repository, new: NewKey, teams: Collection[str], by: Actor, now: float) -> CreatedKeyReply:
    """Only a hash of the secret is stored, so this reply is the one chance to read it."""
    if repo.key_to_change(new.name):
        raise IllegalTransitionError(f'There already is, or was, a key named "{new.name}".')
    secret = new_secret()
    key = Key(new.name, hash_of(secret), new.approver, "", {}, new.per, now)
    _apply(new, key, teams)
    repo.save_key(key)
    settings = {name: value for name, value in _settings(key).items() if value is not None}
    repo.audit(now, by, AuditAction.KEY_CREATED, key.name, key.team, approver=key.is_approver, **settings)
    return _describe(key, BudgetReader(repo, now), CreatedKeyReply, key=secret)


def update_key(
    repo: Repository, name: str, change: KeyChange, teams: Collection[str], by: Actor, now: float
) -> KeyReply:
    key = _unrevoked(repo, name)
    before, team_before = _settings(key), key.team
    _apply(change, key, teams)
    repo.save_key(key)
    changes = {
        each: {"from": before[each], "to": value} for each, value in _settings(key).items() if value != before[each]
    }
    if key.team != team_before:
        changes["moved"] = {"from": team_before or None, "to": key.team or None}
    # A move names two teams, so neither's approvers are shown it.
    repo.audit(now, by, AuditAction.KEY_UPDATED, key.name, key.team if key.team == team_before else "", **changes)
    return _describe(key, BudgetReader(repo, now), KeyReply)


def rotate_key(repo: Repository, name: str, rotation: KeyRotation, by: Actor, now: float) -> CreatedKeyReply:
    """The name stays, and with it the key's usage, runs and sessions."""
    key, secret = _unrevoked(repo, name), new_secret()
    if "expires" in rotation.model_fields_set:
        was_live, key.expires_at = key.is_live(now), rotation.expires
    elif not (was_live := key.is_live(now)):
        raise IllegalTransitionError('The key has expired, so its new secret would not work. Give "expires" too.')
    overlap = rotation.overlap if was_live else 0
    key.previous_hash, key.previous_expires_at = (key.hash, now + overlap) if overlap else ("", None)
    key.hash, key.rotated_at = hash_of(secret), now
    repo.save_key(key)
    repo.audit(
        now, by, AuditAction.KEY_ROTATED, key.name, key.team, overlap=overlap, expires_at=timestamp(key.expires_at)
    )
    return _describe(key, BudgetReader(repo, now), CreatedKeyReply, key=secret)


def revoke_key(repo: Repository, name: str, by: Actor, now: float) -> KeyReply:
    key = _unrevoked(repo, name)
    key.revoked_at = now
    repo.save_key(key)
    repo.audit(now, by, AuditAction.KEY_REVOKED, key.name, key.team)
    return _describe(key, BudgetReader(repo, now), KeyReply)


def describe_keys(repo: Repository, now: float) -> list[KeyReply]:
    budgets = BudgetReader(repo, now)
    return [_describe(key, budgets, KeyReply) for key in repo.all_keys()]


def _unrevoked(repo: Repository, name: str) -> Key:
    if not (key := repo.key_to_change(name) if name.isprintable() else None):
        raise UnknownKeyError(f'No key is known as "{printable(name)}".')
    if key.revoked_at:
        raise IllegalTransitionError("The key is already revoked.")
    return key


def _apply(change: KeyChange, key: Key, teams: Collection[str]) -> None:
    given = change.model_fields_set
    if "team" in given:
        key.team = _known_team(change.team, teams) if change.team else ""
    if "policy" in given:
        key.policy = change.policy or ""
    if "per" in given:
        key.period = change.per
    if "expires" in given:
        key.expires_at = change.expires
    budget = {unit: getattr(change, unit) if unit in given else key.budget.get(unit) for unit in BUDGET_UNITS}
    key.budget = {unit: most for unit, most in budget.items() if most is not None}
    if key.is_approver and (key.policy or key.budget):
        raise BadKeyError("An approver has no policy or budget.")


def _known_team(team: str, teams: Collection[str]) -> str:
    if team not in teams:
        advice = suggestion(team, teams) if teams else 'Teams are listed under "teams" in the file that --config names.'
        raise BadKeyError(f'No team is named "{printable(team)}". {advice}')
    return team


def _settings(key: Key) -> Json:
    budget = {unit: key.budget.get(unit) for unit in BUDGET_UNITS}
    return budget | {"per": key.period, "policy": key.policy or None, "expires_at": timestamp(key.expires_at)}


def _describe(key: Key, budgets: BudgetReader, /, model: type[ReplyT], **more: Any) -> ReplyT:
    return model(
        name=key.name,
        approver=key.is_approver,
        team=key.team or None,
        policy=key.policy or None,
        created_at=key.created_at,
        revoked_at=key.revoked_at,
        expires_at=key.expires_at,
        rotated_at=key.rotated_at,
        previous_expires_at=key.previous_expires_at,
        **budgets.of(key).fields,
        **more,
    )
