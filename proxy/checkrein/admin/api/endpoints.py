"""Declaring a route. Its checks, its parsing and its OpenAPI description all follow from the one declaration:

    @api.get("/api/runs/{run}/events", Audience.TEAM)
    async def list_events(operator: Operator, run: str, query: EventsQuery) -> Page[EventReply]:
        '''The run's events, in order.'''

A handler asks by name for the path's parameters, `query`, `body`, `operator` and `request`. It returns its reply's
model, a `ModelResponse[...]` if it sets headers, or a `Response` of the declared `media_type`.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, compile_path

from checkrein.admin.api.requests import parse_body, parse_query
from checkrein.admin.api.responses import ModelResponse
from checkrein.admin.roles import Audience, Operator

JSON = "application/json"

Handler = Callable[..., Awaitable[BaseModel | Response]]


@dataclass(frozen=True)
class ApiRoute:
    method: str
    path: str
    audience: Audience
    handler: Handler
    media_type: str = JSON

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise TypeError(f"{self.method} {self.path}: {problem}")

    @property
    def path_parameters(self) -> list[str]:
        return list(compile_path(self.path)[2])

    @property
    def query(self) -> type[BaseModel] | None:
        return self._types.get("query")

    @property
    def body(self) -> type[BaseModel] | None:
        return self._types.get("body")

    @property
    def reply(self) -> type[BaseModel] | None:
        """None if it is not JSON."""
        returned = self._types.get("return")
        model = get_args(returned)[0] if get_origin(returned) is ModelResponse else returned
        return model if isinstance(model, type) and issubclass(model, BaseModel) else None

    def route(self) -> Route:
        return Route(self.path, self._serve, methods=[self.method])

    @property
    def _types(self) -> dict[str, Any]:
        return self.handler.__annotations__

    @property
    def _filters_by_team(self) -> bool:
        return self.query is not None and "team" in self.query.model_fields

    def _problem(self) -> str | None:
        if not self.handler.__doc__:
            return "say what it does in a docstring."
        if self.media_type == JSON and not self.reply:
            return "annotate the model that it returns, or give its media_type."
        if unknown := self._types.keys() - {"query", "body", "operator", "request", "return", *self.path_parameters}:
            return f"nothing fills {', '.join(sorted(unknown))}."
        if self.audience is Audience.TEAM and not ("operator" in self._types or self._filters_by_team):
            return "take `operator`, or a query with a `team`, to keep an approver to their team."
        return None

    async def _serve(self, request: Request) -> Response:
        given: dict[str, Any] = {"request": request, **request.path_params}
        if self.audience is not Audience.PUBLIC:
            given["operator"] = request.user
            if objection := self.audience.objection(request.user):
                raise HTTPException(403, objection)
        if self.query:
            given["query"] = parse_query(request, self.query)
            if self._filters_by_team:
                given["query"] = _kept_to_team(given["query"], request.user)
        if self.body:
            given["body"] = await parse_body(request, self.body)
        reply = await self.handler(**{name: value for name, value in given.items() if name in self._types})
        return reply if isinstance(reply, Response) else ModelResponse(reply)


def _kept_to_team(query: Any, operator: Operator) -> Any:
    """Another team is refused whether or not it exists. An empty list would say that it has done nothing."""
    if not operator.team:
        return query
    if query.team and query.team != operator.team:
        raise HTTPException(403, f'You see only the team "{operator.team}".')
    return query.model_copy(update={"team": operator.team})


class Endpoints(list[ApiRoute]):
    def __init__(self) -> None:
        self.get, self.post, self.patch = (partial(self._declare, method) for method in ("GET", "POST", "PATCH"))

    def _declare(
        self, method: str, path: str, audience: Audience, media_type: str = JSON
    ) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.append(ApiRoute(method, path, audience, handler, media_type))
            return handler

        return add
