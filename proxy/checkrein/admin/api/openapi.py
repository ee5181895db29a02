"""The API's OpenAPI description, made from the declarations of its routes."""

import inspect
import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, models_json_schema
from starlette.routing import compile_path

from checkrein.admin.api.endpoints import ApiRoute, Endpoints
from checkrein.admin.api.models import ApiModel, ErrorReply
from checkrein.admin.roles import Audience
from checkrein.core.jsontext import Json

_REFERENCE = "#/components/schemas/"
_WHO = {
    Audience.PUBLIC: "It needs no token.",
    Audience.SIGNED_IN: "For the admin and any approver.",
    Audience.TEAM: "For the admin and any approver. A team's approver gets only what is that team's.",
    Audience.ALL_TEAMS: "For the admin, and approvers who have no team.",
    Audience.ADMIN: "For the admin.",
}


class _OpenApiReply(ApiModel, extra="allow"):
    openapi: str


class _SchemaWriter(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def normalize_name(self, name: str) -> str:
        """`Page[RunReply]` is `PageRunReply`, and `_Private` is `Private`."""
        return super().normalize_name(name).replace("_", "")

    def field_is_required(self, field: object, total: bool) -> bool:
        """A reply has all its fields, even those with a default."""
        return self.mode == "serialization" or super().field_is_required(field, total)  # type: ignore[arg-type]


def openapi_routes(others: Sequence[ApiRoute]) -> Endpoints:
    api = Endpoints()
    description = cache(lambda: _OpenApiReply(**describe_api([*others, *api])))

    @api.get("/api/openapi.json", Audience.SIGNED_IN)
    async def describe() -> _OpenApiReply:
        """This description."""
        return description()

    return api


def describe_api(routes: Sequence[ApiRoute]) -> Json:
    models = _Models(routes)
    paths: dict[str, Json] = {}
    for route in routes:
        paths.setdefault(compile_path(route.path)[1], {})[route.method.lower()] = _operation(route, models)
    return {
        "openapi": "3.1.0",
        "info": {"title": "checkrein admin API", "version": version("checkrein")},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": models.components,
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer", "description": "The admin token, or an approver's."}
            },
        },
    }


class _Models:
    """The JSON Schemas of the routes' models, with what they share named once."""

    def __init__(self, routes: Sequence[ApiRoute]) -> None:
        uses: list[tuple[type[BaseModel] | None, JsonSchemaMode]] = [(ErrorReply, "serialization")]
        for route in routes:
            uses += [(route.query, "validation"), (route.body, "validation"), (route.reply, "serialization")]
        self._references, shared = models_json_schema(
            [(model, mode) for model, mode in uses if model],
            ref_template=_REFERENCE + "{model}",
            schema_generator=_SchemaWriter,
        )
        self._all: Json = shared["$defs"]
        # A query is described by its parameters.
        queries = {self._name(route.query) for route in routes if route.query}
        self.components = {name: schema | {"title": name} for name, schema in self._all.items() if name not in queries}

    def reference(self, model: type[BaseModel], mode: JsonSchemaMode) -> Json:
        return self._references[model, mode]

    def request_schema(self, model: type[BaseModel]) -> Json:
        schema: Json = self._all[self._name(model)]
        return schema

    def _name(self, model: type[BaseModel]) -> str:
        return str(self.reference(model, "validation")["$ref"]).removeprefix(_REFERENCE)


def _operation(route: ApiRoute, models: _Models) -> Json:
    summary, _, more = inspect.cleandoc(route.handler.__doc__ or "").partition("\n\n")
    reply = {"schema": models.reference(route.reply, "serialization")} if route.reply else {}
    error = {"application/json": {"schema": models.reference(ErrorReply, "serialization")}}
    operation: Json = {
        "operationId": route.handler.__name__,
        "tags": [re.split("[/.]", route.path)[2] if route.path.startswith("/api/") else "monitoring"],
        "summary": " ".join(summary.split()),
        "description": f"{more}\n\n{_WHO[route.audience]}".strip(),
        "x-audience": route.audience.value,
        "parameters": list(_parameters(route, models)),
        "responses": {
            "200": {"description": "It succeeded.", "content": {route.media_type: reply}},
            "4XX": {"description": "It was refused, and nothing has changed.", "content": error},
            "503": {"description": "The store or a policy is unavailable.", "content": error},
        },
    }
    if route.body:
        operation["requestBody"] = {
            "required": "required" in models.request_schema(route.body),
            "content": {"application/json": {"schema": models.reference(route.body, "validation")}},
        }
    if route.audience is Audience.PUBLIC:
        operation["security"] = []
    return operation


def _parameters(route: ApiRoute, models: _Models) -> Iterator[Json]:
    for name in route.path_parameters:
        yield {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
    query = models.request_schema(route.query) if route.query else {}
    for name, schema in query.get("properties", {}).items():
        yield {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": _not_null(schema)}


def _not_null(schema: Json) -> Json:
    """A query has no null. Such a parameter is left out instead."""
    options = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    rest = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
    return rest | ({"anyOf": options} if len(options) > 1 else next(iter(options), {}))
