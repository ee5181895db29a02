"""Making, listing and revoking keys, for the admin API and for the command line without a proxy."""

import re
from typing import Self, TypeVar

from pydantic import BaseModel, model_validator

from checkrein.admin.api.models import CreatedKeyReply, KeyReply, KeyUsage
from checkrein.core.errors import SetupError
from checkrein.core.jsontext import Json
from checkrein.core.sections import Count, Dollars
from checkrein.policy.loader import load_policy
from checkrein.runs.keys import Key, Period, hash_of, new_secret
from checkrein.runs.states import IllegalTransitionError
from checkrein.store.repository import Repository

ReplyT = TypeVar("ReplyT", bound=KeyReply)


class NewKey(BaseModel, defer_build=True, extra="forbid"):
    name: str
    approver: bool = False
    team: str = ""
    policy: str = ""
    usd: Dollars | None = None
    tokens: Count | None = None
    turns: Count | None = None
    per: Period = Period.MONTH
    by: str = ""

    @property
    def budget(self) -> Json:
        return self.model_dump(include={"usd", "tokens", "turns"}, exclude_none=True)

    @model_validator(mode="after")
    def _validate(self) -> Self:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}", self.name):
            raise ValueError("A key's name has up to 64 letters, digits and _.@- and starts with a letter or digit.")
        if self.approver and (self.policy or self.budget):
            raise ValueError("An approver has no policy or budget.")
        if self.policy:
            try:
                load_policy(self.policy)
            except SetupError as error:
                raise ValueError(str(error)) from None
        return self


def create_key(repo: Repository, new: NewKey, now: float) -> CreatedKeyReply:
    """Only a hash of the secret is stored, so this reply is the one chance to read it."""
    if repo.find_key(new.name):
        raise IllegalTransitionError(f'There already is, or was, a key named "{new.name}".')
    secret = new_secret()
    key = Key(new.name, hash_of(secret), new.approver, new.policy, new.budget, new.per, now, team=new.team)
    repo.save_key(key)
    return _describe(repo, key, now, CreatedKeyReply, key=secret)


def revoke_key(repo: Repository, key: Key, now: float) -> KeyReply:
    if key.revoked_at:
        raise IllegalTransitionError("The key is already revoked.")
    key.revoked_at = now
    repo.save_key(key)
    return _describe(repo, key, now, KeyReply)


def describe_keys(repo: Repository, now: float) -> list[KeyReply]:
    return [_describe(repo, key, now, KeyReply) for key in repo.all_keys()]


def _describe(repo: Repository, key: Key, now: float, /, model: type[ReplyT], **more: str) -> ReplyT:
    spent = repo.spent_by_key(key, now)
    return model(
        name=key.name,
        approver=key.is_approver,
        team=key.team or None,
        policy=key.policy or None,
        budget=key.budget,
        per=key.period,
        used=KeyUsage(usd=spent.micro_usd / 1e6, tokens=spent.tokens, turns=spent.turns),
        priced=repo.priced_for_key(key, now),
        created_at=key.created_at,
        revoked_at=key.revoked_at,
        **more,
    )
