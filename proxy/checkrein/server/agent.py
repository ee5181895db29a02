"""The agent port: `[/run/NAME | /session/NAME] [/to/UPSTREAM]` and then the provider's own path."""

import re
import time
from collections.abc import Mapping
from urllib.parse import unquote

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from checkrein.core import jsontext
from checkrein.core.errors import Cause, RefusalError
from checkrein.core.masking import Masker
from checkrein.core.text import printable
from checkrein.core.yamlfile import suggestion
from checkrein.exchange.delivery import send_refusal
from checkrein.exchange.idempotency import take_keyed_turn
from checkrein.exchange.outcomes import as_refusal
from checkrein.exchange.parties import AgentGoneError, Arrival, Envelope, Services
from checkrein.exchange.passthrough import pass_through
from checkrein.exchange.turn import take_turn
from checkrein.runs.marks import Marks
from checkrein.server.bodies import read_body
from checkrein.server.connection import AgentConnection
from checkrein.upstream.targets import Target
from checkrein.wire.clients import identify
from checkrein.wire.routes import Purpose, Route, find_route

MAX_NAME_CHARS = 200
_TRACEPARENT = re.compile(r"^[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_PREFIX = re.compile(r"/+(run|session|to)/([^/]+)")


class AgentApp:
    """Plain ASGI below starlette's request, since the path is the provider's and the reply's status is chosen late."""

    def __init__(self, services: Services, targets: Mapping[str, Target]) -> None:
        self._services, self._targets = services, targets

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        agent = AgentConnection(request, send)
        prefixes, raw_path = _split_prefixes(scope["raw_path"].decode("latin-1"))
        # Header values are UTF-8 in practice, and starlette reads them as Latin-1.
        pairs = [(name.decode("latin-1"), value.decode(errors="replace")) for name, value in scope["headers"]]
        route = find_route(request.method, unquote(raw_path), dict(pairs))
        try:
            target = self._target(prefixes.get("to", route.dialect.maker))
            envelope = Envelope(
                route.dialect, target, request.method, raw_path, scope["query_string"].decode("latin-1"), pairs
            )
            await self._serve(route, envelope, prefixes, agent)
        except AgentGoneError:
            pass
        except Exception as error:
            refusal = as_refusal(error)
            # A relayed body that has begun is left unfinished, which is how its client learns of the failure.
            if not agent.started:
                await send_refusal(agent, route.dialect, refusal)

    async def _serve(self, route: Route, envelope: Envelope, prefixes: dict[str, str], agent: AgentConnection) -> None:
        headers, path = dict(envelope.headers), unquote(envelope.raw_path)
        if "websocket" in headers.get("upgrade", "").lower():
            raise RefusalError(Cause.UPGRADE, "WebSockets cannot be checked. Use HTTP.")
        if route.purpose is Purpose.UNCHECKABLE:
            where = f"{envelope.method} {printable(path)}"
            raise RefusalError(
                Cause.UNSUPPORTED, f"{where} is refused: it is no route whose tool calls can be checked."
            )
        if route.purpose is not Purpose.TURN:
            policy = self._services.policy()
            is_masked = route.purpose is Purpose.COUNT and policy.enforced and policy.settings.outputs.redact
            body = _masked(await read_body(agent.body_chunks(), headers), policy.masker) if is_masked else None
            await pass_through(envelope, agent, self._services, body)
            return
        body, read_at = await read_body(agent.body_chunks(), headers), time.monotonic()
        request = route.dialect.request(body, path.rstrip("/"))
        caller = identify(headers, request)
        caller = caller._replace(
            run_name=_checked_name(prefixes.get("run") or headers.get("x-checkrein-run", "")),
            session_name=_checked_name(prefixes.get("session") or headers.get("x-checkrein-session", "")),
            client_session=printable(caller.client_session),
            traceparent="".join(_TRACEPARENT.findall(headers.get("traceparent", ""))),
        )
        arrival = Arrival(envelope, request, caller, Marks(request.prompt), read_at, headers.get("idempotency-key", ""))
        await (take_keyed_turn if arrival.idempotency_key else take_turn)(arrival, agent, self._services)

    def _target(self, name: str) -> Target:
        if target := self._targets.get(name.lower()):
            return target
        raise RefusalError(
            Cause.NOT_FOUND, f'No upstream is named "{printable(name)}". {suggestion(name, self._targets)}'
        )


def _masked(body: bytes, masker: Masker) -> bytes:
    """A request for a token count sends the provider the whole history, results included."""
    try:
        return jsontext.dumps(masker.mask(jsontext.loads(body)))
    except ValueError as error:
        raise RefusalError(Cause.BAD_REQUEST, f"The request body is not valid JSON: {error}.") from None


def _split_prefixes(raw_path: str) -> tuple[dict[str, str], str]:
    prefixes: dict[str, str] = {}
    while (prefix := _PREFIX.match(raw_path)) and prefix[1] not in prefixes:
        prefixes[prefix[1]], raw_path = unquote(prefix[2]), raw_path[prefix.end() :]
    return prefixes, "/" + raw_path.lstrip("/")


def _checked_name(name: str) -> str:
    if len(name) > MAX_NAME_CHARS or not name.isprintable():
        raise RefusalError(
            Cause.BAD_REQUEST, f"A run's or session's name must be at most {MAX_NAME_CHARS} printable characters."
        )
    return name.strip()
