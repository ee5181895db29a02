"""The routes of keys."""

import time

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from checkrein.core.jsontext import Json
from checkrein.exchange.keys import NewKey, create_key, describe_keys, revoke_key
from checkrein.exchange.parties import Services
from checkrein.exchange.transaction import Transaction
from checkrein.server.admin.shapes import JsonResponse, body_of, found


def key_routes(services: Services) -> list[Route]:
    async def list_keys(request: Request) -> Response:
        items = await services.store.read(lambda ledger: describe_keys(ledger, time.time()))
        return JsonResponse({"items": items, "next": None})

    async def create(request: Request) -> Response:
        new = await body_of(request, NewKey)
        return await in_force(await services.commit(lambda tx: create_key(tx.ledger, new, tx.now)))

    async def revoke(request: Request) -> Response:
        def change(tx: Transaction) -> Json:
            name = request.path_params["name"]
            return revoke_key(tx.ledger, found(tx.ledger.find_key(name), "key", name), tx.now)

        return await in_force(await services.commit(change))

    async def in_force(key: Json) -> Response:
        await services.store.read(services.keyring.refresh)
        return JsonResponse(key)

    return [
        Route("/api/keys", list_keys),
        Route("/api/keys", create, methods=["POST"]),
        Route("/api/keys/{name}/revoke", revoke, methods=["POST"]),
    ]
