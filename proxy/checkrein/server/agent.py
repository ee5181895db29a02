"""The agent port: `[/run/NAME | /session/NAME] [/to/UPSTREAM]` and then the provider's own path."""

from collections.abc import Mapping
from functools import partial
from urllib.parse import unquote

from starlette.types import Receive, Scope, Send

from checkrein.core.errors import Cause, ProxyError
from checkrein.core.text import printable
from checkrein.gateway.agent import AgentGoneError
from checkrein.gateway.context import Gateway
from checkrein.gateway.delivery import send_error
from checkrein.gateway.errors import as_proxy_error
from checkrein.gateway.idempotency import take_keyed_turn
from checkrein.gateway.passthrough import STORAGE_IS_CLOSED, check_references, pass_through
from checkrein.gateway.stored.access import StoredRequest
from checkrein.gateway.stored.background import take_background_turn
from checkrein.gateway.stored.histories import relay_history
from checkrein.gateway.stored.replies import fetch_reply
from checkrein.gateway.turn import take_turn
from checkrein.gateway.typed.counts import edit_typed_texts
from checkrein.gateway.typed.refusals import refusals_for
from checkrein.guard.guard import Guard
from checkrein.runs.keys import PREFIX as KEY_PREFIX
from checkrein.runs.refused_messages import Refusals
from checkrein.server.auth import AgentAuth
from checkrein.server.bodies import BodyReader
from checkrein.server.connection import AgentConnection
from checkrein.server.incoming import IncomingRequest, Upstreams, split_prefixes
from checkrein.server.memory import MemoryPool, MemoryReservation
from checkrein.server.settings import Settings
from checkrein.upstream.credentials import without_keys
from checkrein.upstream.targets import RequestHead, Target, default_upstream
from checkrein.wire.added_routes import AddedRoutes
from checkrein.wire.chat.request import ChatRequest
from checkrein.wire.clients import identify
from checkrein.wire.counts import References, TokenCount
from checkrein.wire.dialect import NotATurnError
from checkrein.wire.responses.socket import is_socket_route
from checkrein.wire.routes import Purpose, Route, find_route, find_stored_route, may_carry_calls
from checkrein.wire.stored import StoredAccess, StoredRoute


class AgentApp:
    """A plain ASGI app with no router, since the paths are the providers' and a reply's status is chosen late."""

    def __init__(
        self, guard: Guard, gateway: Gateway, auth: AgentAuth, targets: Mapping[str, Target], settings: Settings
    ) -> None:
        self._guard, self._gateway, self._auth = guard, gateway, auth
        self._targets = targets
        self._upstreams, self._added_routes = Upstreams(targets, settings.routes), AddedRoutes(settings.relay)
        self._bodies, self._memory = BodyReader(), MemoryPool(settings.body_memory * 10**6)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        agent, method = AgentConnection(scope, receive, send), scope.get("method", "GET")
        prefixes, raw_path = split_prefixes(scope["raw_path"].decode("latin-1"))
        # Header values are UTF-8 in practice, and starlette reads them as Latin-1.
        pairs = [(name.decode("latin-1").lower(), value.decode(errors="replace")) for name, value in scope["headers"]]
        headers, query = dict(pairs), scope["query_string"].decode("latin-1")
        route, stored = self._find_route(method, unquote(raw_path), headers)
        try:
            with self._auth.admit(headers):
                authenticate = partial(self._auth.authenticate, pairs, query)
                if key := await authenticate():
                    pairs, query = without_keys(pairs, query, holding=KEY_PREFIX)
                default = default_upstream(route, headers.get("user-agent", ""), self._targets)
                target = self._upstreams.named(prefixes.get("to", default))
                head = RequestHead(
                    route.dialect, target, method, raw_path, query, pairs, self._auth.signing_for(key, headers)
                )
                guard = await self._guard.for_agent(key)
                incoming = IncomingRequest(head, headers, prefixes, key, guard, self._upstreams)
                if scope["type"] == "websocket" and is_socket_route(unquote(raw_path)):
                    from checkrein.server.agent_socket import AgentSocket, SocketServices
                    from checkrein.server.socket_connection import SocketConnection

                    count = partial(self._auth.admit, headers)
                    services = SocketServices(
                        self._guard, self._gateway, self._bodies, self._memory, authenticate, count
                    )
                    await AgentSocket(incoming, SocketConnection(receive, send), services).serve()
                else:
                    await self._serve(route.purpose, stored, incoming, agent)
        except AgentGoneError:
            pass
        except Exception as error:
            problem = as_proxy_error(error)
            # A relayed body that has begun is left unfinished, which is how its client learns of the failure.
            if not agent.started:
                await send_error(agent, route.dialect, problem)

    def close(self) -> None:
        self._bodies.close()

    def _find_route(self, method: str, path: str, headers: Mapping[str, str]) -> tuple[Route, StoredRoute | None]:
        route = find_route(method, path, headers)
        may_be_stored = route.purpose is Purpose.UNCHECKABLE or method == "DELETE"
        if may_be_stored and (found := find_stored_route(method, path)):
            dialect, stored = found
            return Route(Purpose.STORAGE, dialect), stored
        if route.purpose is Purpose.UNCHECKABLE and self._added_routes.opens(method, path):
            return Route(Purpose.RELAY, route.dialect), None
        return route, None

    async def _serve(
        self, purpose: Purpose, stored: StoredRoute | None, incoming: IncomingRequest, agent: AgentConnection
    ) -> None:
        _refuse_if_uncheckable(purpose, incoming)
        with MemoryReservation(self._memory) as reservation:
            if purpose is Purpose.TURN:
                await self._take_turn(incoming, agent, reservation)
            elif stored:
                await self._serve_stored(stored, incoming, agent, reservation)
            else:
                await self._relay(purpose, incoming, agent, reservation)

    async def _take_turn(
        self, incoming: IncomingRequest, agent: AgentConnection, reservation: MemoryReservation
    ) -> None:
        try:
            context = await self._bodies.read(agent.body_chunks(), incoming.headers, reservation, incoming.context_for)
        except NotATurnError as other:
            await self._relay(Purpose.RELAY, incoming, agent, reservation, other.body)
            return
        take = take_background_turn if context.request.runs_in_background else take_turn
        if context.idempotency_key:
            await take_keyed_turn(take, context, agent, self._gateway)
        else:
            await take(context, agent, self._gateway)

    async def _serve_stored(
        self, route: StoredRoute, incoming: IncomingRequest, agent: AgentConnection, reservation: MemoryReservation
    ) -> None:
        stored, key = incoming.head.dialect.stored, incoming.key.name if incoming.key else ""
        assert stored
        asked = StoredRequest(route, stored, incoming.guard, key, incoming.routed_back_to)
        if route.access in (StoredAccess.FETCH, StoredAccess.CANCEL):
            await fetch_reply(asked, agent, self._gateway)
        else:
            body = await self._bodies.read(agent.body_chunks(), incoming.headers, reservation, bytes)
            await relay_history(asked, body, agent, self._gateway)

    async def _relay(
        self,
        purpose: Purpose,
        incoming: IncomingRequest,
        agent: AgentConnection,
        reservation: MemoryReservation,
        body: bytes | None = None,
    ) -> None:
        """`body` is given if it has been read already."""
        guard, policy = incoming.guard, incoming.guard.policy
        is_token_count = purpose is Purpose.COUNT
        refusals = await _refusals_for(incoming) if is_token_count and policy.refuses_messages else Refusals({})
        is_routed = self._upstreams.routes or incoming.head.target.model
        may_be_edited = policy.in_force.outputs.redact or refusals or is_routed or policy.settings.approvals.in_chat
        if is_token_count and (may_be_edited or (incoming.key and incoming.head.target.key)):
            parse = partial(_parse_token_count, incoming, refusals)
            head, references, body = await self._bodies.read(agent.body_chunks(), incoming.headers, reservation, parse)
            if incoming.key and head.target.key:
                await check_references(references, incoming.key.name, guard.store)
        else:
            head = incoming.unrouted()
        if head.target.translates(head.dialect.name):
            raise ProxyError(Cause.NOT_FOUND, f"Only turns can be translated for {head.target.model}.")
        if incoming.key and head.target.key and purpose is Purpose.STORAGE:
            raise ProxyError(Cause.FORBIDDEN, STORAGE_IS_CLOSED)
        if not (is_token_count or head.method in ("GET", "HEAD")):
            _refuse_if_budgeted(incoming)
        await pass_through(head, agent, self._gateway.providers, body)


def _refuse_if_budgeted(incoming: IncomingRequest) -> None:
    for whose, owner in (("This key", incoming.key), ("This key's team", incoming.guard.team_of(incoming.key))):
        if owner and owner.budget:
            raise ProxyError(Cause.FORBIDDEN, f"{whose} has a budget, and what this route costs cannot be counted.")


async def _refusals_for(incoming: IncomingRequest) -> Refusals:
    """A token count has its session's name in its address or headers, if anywhere."""
    named = incoming.prefixes.get("session") or incoming.headers.get("x-checkrein-session", "")
    caller = identify(incoming.headers, ChatRequest(b'{"messages": []}', ""))
    caller = caller._replace(session_name=named.strip(), key=incoming.key.name if incoming.key else "")
    return await incoming.guard.store.read(partial(refusals_for, caller=caller))


def _parse_token_count(
    incoming: IncomingRequest, refusals: Refusals, body: bytes
) -> tuple[RequestHead, References, bytes]:
    """A token count sends the provider the whole history, so it is routed and edited as a turn is."""
    count = TokenCount(body, unquote(incoming.head.raw_path))
    policy, read_request = incoming.guard.policy, incoming.head.dialect.request
    redact = policy.in_force.outputs.redact
    if count.has_question:
        count.edit(read_request, lambda request: request.remove_questions())
    if refusals or redact.messages:
        masker = policy.masker if redact.messages else None
        count.edit(read_request, partial(edit_typed_texts, refusals=refusals, masker=masker))
    masker = policy.masker if redact.results else None
    head = incoming.routed_by_model(count.model)
    return head, count.references(), count.encode(head.target.model and head.target.model.name, masker)


def _refuse_if_uncheckable(purpose: Purpose, incoming: IncomingRequest) -> None:
    if "websocket" in incoming.headers.get("upgrade", "").lower():
        raise ProxyError(Cause.UPGRADE, "This WebSocket cannot be checked. Use HTTP.")
    if purpose is Purpose.UNCHECKABLE:
        method, path = incoming.head.method, unquote(incoming.head.raw_path)
        message = f"{method} {printable(path)} is refused: it is no route whose tool calls can be checked."
        if not may_carry_calls(path):
            message += " If it carries none, the proxy can be started with --relay for it."
        raise ProxyError(Cause.UNSUPPORTED, message)
