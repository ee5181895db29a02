"""The admin port. docs/api.md describes its routes."""

import secrets
import time
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from checkrein.core import jsontext
from checkrein.core.errors import StoreError
from checkrein.core.events import Event
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.exchange.endings import cancel
from checkrein.exchange.parties import Services
from checkrein.runs.model import Run
from checkrein.runs.states import IllegalTransitionError, State
from checkrein.store.ledger import Ledger
from checkrein.telemetry.observers import Telemetry

_OPEN_PATHS = ("/healthz", "/readyz", "/metrics")


class _RunsQuery(BaseModel, defer_build=True):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = None
    state: State | None = None
    session: str | None = None


class _EventsQuery(BaseModel, defer_build=True):
    limit: int = Field(1000, ge=1, le=10_000)
    cursor: int = Field(0, ge=0, lt=2**62)


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return jsontext.dumps(content)


class _RequireToken:
    """On loopback too: the agent that is being guarded often has a shell on this host."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        if scope["path"] in _OPEN_PATHS or (
            scheme.lower() == b"bearer" and secrets.compare_digest(token.strip(), self._token)
        ):
            await self._app(scope, receive, send)
        else:
            error = {"error": {"message": "Send the admin token as: Authorization: Bearer TOKEN"}}
            await _Json(error, 401, {"www-authenticate": "Bearer"})(scope, receive, send)


def admin_app(services: Services, telemetry: Telemetry, token: str) -> Starlette:
    store = services.store

    async def healthz(request: Request) -> Response:
        return _Json({"status": "ok"})

    async def readyz(request: Request) -> Response:
        await store.write(lambda ledger: None, services.policy().record)
        return _Json({"status": "ok", "policy_revision": services.policy().revision})

    async def scrape(request: Request) -> Response:
        return Response(telemetry.scrape(), media_type=telemetry.metrics.content_type)

    async def list_runs(request: Request) -> Response:
        query = _RunsQuery.model_validate(dict(request.query_params))
        runs = await store.read(lambda ledger: ledger.runs(query.limit + 1, query.cursor, query.state, query.session))
        return _page(list(map(_describe_run, runs)), query.limit, "id")

    async def show_run(request: Request) -> Response:
        return _Json(_describe_run(await store.read(lambda ledger: _find_run(ledger, request))))

    async def list_events(request: Request) -> Response:
        query = _EventsQuery.model_validate(dict(request.query_params))
        events = await store.read(
            lambda ledger: ledger.events(_find_run(ledger, request).id, query.cursor, query.limit + 1)
        )
        return _page(list(map(_describe_event, events)), query.limit, "seq")

    async def cancel_run(request: Request) -> Response:
        def change(ledger: Ledger) -> Run:
            cancel(ledger, run := _find_run(ledger, request), time.time())
            return run

        return _Json(_describe_run(await store.write(change, services.policy().record)))

    return Starlette(
        routes=[
            Route("/healthz", healthz),
            Route("/readyz", readyz),
            Route("/metrics", scrape),
            Route("/api/runs", list_runs),
            Route("/api/runs/{run}", show_run),
            Route("/api/runs/{run}/events", list_events),
            Route("/api/runs/{run}/cancel", cancel_run, methods=["POST"]),
        ],
        middleware=[Middleware(_RequireToken, token=token)],
        exception_handlers=dict.fromkeys(
            (HTTPException, ValidationError, IllegalTransitionError, StoreError), _explain
        ),
    )


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, message = error.status_code, error.detail
        case ValidationError():
            status, message = 400, "; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
        case IllegalTransitionError():
            status, message = 409, str(error)
        case _:
            status, message = 503, f"The store is unavailable: {error}."
    return _Json({"error": {"message": message}}, status)


def _find_run(ledger: Ledger, request: Request) -> Run:
    key = request.path_params["run"]
    if run := ledger.run(key) or ledger.latest_run_named(key):
        return run
    raise HTTPException(404, f'No run has the id or name "{printable(key)}".')


def _page(items: list[Json], limit: int, key: str) -> Response:
    return _Json({"items": items[:limit], "next": str(items[limit - 1][key]) if len(items) > limit else None})


def _describe_run(run: Run) -> Json:
    fields = (
        "id session name state stop_reason model turns tool_calls input_tokens output_tokens estimated usd trace_id"
    )
    times = {"started_at": _timestamp(run.started_at), "ended_at": run.ended_at and _timestamp(run.ended_at)}
    return {field: getattr(run, field) for field in fields.split()} | times


def _describe_event(event: Event) -> Json:
    times = {key: _timestamp(value) for key, value in event.data.items() if key.endswith("_at")}
    return {"seq": event.seq, "type": event.type, "at": _timestamp(event.at)} | event.data | times


def _timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
