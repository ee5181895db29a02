"""Reading a request's query and body into a model."""

from typing import TypeVar, get_origin

from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from checkrein.core.sections import problems_in

MAX_BODY_BYTES = 2**21

ModelT = TypeVar("ModelT", bound=BaseModel)


class ListQuery(BaseModel, defer_build=True, extra="forbid"):
    """An unknown filter is refused. If it were ignored, the caller would take the whole list for the matches."""

    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = None


class OperatorRequest(BaseModel, defer_build=True, extra="forbid"):
    by: str = Field("admin", min_length=1, max_length=100)


def parse_query(request: Request, model: type[ModelT]) -> ModelT:
    given = request.query_params
    lists = {name for name, field in model.model_fields.items() if get_origin(field.annotation) is list}
    try:
        return model.model_validate({name: given.getlist(name) if name in lists else given[name] for name in given})
    except ValidationError as error:
        raise HTTPException(400, problems_in(error)) from None


async def parse_body(request: Request, model: type[ModelT]) -> ModelT:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"The body is larger than {MAX_BODY_BYTES:,} bytes.")
    try:
        return model.model_validate_json(body.strip() or b"{}")
    except ValidationError as error:
        raise HTTPException(400, problems_in(error)) from None
