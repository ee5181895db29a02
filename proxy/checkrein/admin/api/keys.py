"""The routes of keys."""

import time

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.lookups import or_404
from checkrein.admin.api.models import CreatedKeyReply, KeyReply, Page
from checkrein.admin.api.services import AdminServices
from checkrein.admin.keys import NewKey, create_key, describe_keys, revoke_key
from checkrein.admin.roles import Audience
from checkrein.guard.transactions import Transaction


def key_routes(services: AdminServices) -> Endpoints:
    api, read = Endpoints(), services.guard.store.read

    @api.get("/api/keys", Audience.ADMIN)
    async def list_keys() -> Page[KeyReply]:
        """Every key, with what it has used."""
        return Page(items=await read(lambda repo: describe_keys(repo, time.time())))

    @api.post("/api/keys", Audience.ADMIN)
    async def create(body: NewKey) -> CreatedKeyReply:
        """Make a key. Its secret is shown only in this reply."""
        created = await services.guard.commit(lambda tx: create_key(tx.repo, body, tx.now))
        await read(services.keyring.refresh)
        return created

    @api.post("/api/keys/{name}/revoke", Audience.ADMIN)
    async def revoke(name: str) -> KeyReply:
        """Revoke a key."""

        def change(tx: Transaction) -> KeyReply:
            return revoke_key(tx.repo, or_404(tx.repo.find_key(name), "key", name), tx.now)

        revoked = await services.guard.commit(change)
        await read(services.keyring.refresh)
        return revoked

    return api
