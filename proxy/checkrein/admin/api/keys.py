"""The routes of keys."""

import time
from collections.abc import Callable
from typing import TypeVar

from starlette.exceptions import HTTPException

from checkrein.admin.api.actors import actor_of
from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.key_models import CreatedKeyReply, KeyReply
from checkrein.admin.api.models import Page
from checkrein.admin.api.requests import OperatorRequest
from checkrein.admin.api.services import AdminServices
from checkrein.admin.key_requests import KeyChange, KeyRotation, NewKey
from checkrein.admin.keys import (
    BadKeyError,
    UnknownKeyError,
    create_key,
    describe_keys,
    revoke_key,
    rotate_key,
    update_key,
)
from checkrein.admin.roles import Audience, Operator
from checkrein.guard.transactions import Transaction

T = TypeVar("T")


def key_routes(services: AdminServices) -> Endpoints:
    api, read = Endpoints(), services.guard.store.read

    async def change(step: Callable[[Transaction], T]) -> T:
        try:
            reply = await services.guard.commit(step)
        except (BadKeyError, UnknownKeyError) as error:
            raise HTTPException(400 if isinstance(error, BadKeyError) else 404, str(error)) from None
        await read(services.keyring.refresh)
        return reply

    @api.get("/api/keys", Audience.ADMIN)
    async def list_keys() -> Page[KeyReply]:
        """Every key, with what it has used."""
        return Page(items=await read(lambda repo: describe_keys(repo, time.time())))

    @api.post("/api/keys", Audience.ADMIN)
    async def create(operator: Operator, body: NewKey) -> CreatedKeyReply:
        """Make a key. Its secret is shown only in this reply."""
        return await change(lambda tx: create_key(tx.repo, body, tx.teams, actor_of(operator, body.by), tx.now))

    @api.patch("/api/keys/{name}", Audience.ADMIN)
    async def update(operator: Operator, name: str, body: KeyChange) -> KeyReply:
        """Change a key's budget, team, policy or expiry."""
        return await change(lambda tx: update_key(tx.repo, name, body, tx.teams, actor_of(operator, body.by), tx.now))

    @api.post("/api/keys/{name}/rotate", Audience.ADMIN)
    async def rotate(operator: Operator, name: str, body: KeyRotation) -> CreatedKeyReply:
        """Give a key a new secret, which is shown only in this reply."""
        return await change(lambda tx: rotate_key(tx.repo, name, body, actor_of(operator, body.by), tx.now))

    @api.post("/api/keys/{name}/revoke", Audience.ADMIN)
    async def revoke(operator: Operator, name: str, body: OperatorRequest) -> KeyReply:
        """Revoke a key."""
        return await change(lambda tx: revoke_key(tx.repo, name, actor_of(operator, body.by), tx.now))

    return api
