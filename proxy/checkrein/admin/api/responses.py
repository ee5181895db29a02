"""Sending a model as an HTTP response."""

from collections.abc import Mapping
from typing import Generic, TypeVar

from pydantic import BaseModel
from starlette.responses import JSONResponse, Response

from checkrein.admin.api.models import ApiModel, ErrorDetail, ErrorReply
from checkrein.core import jsontext

ReplyT = TypeVar("ReplyT", bound=BaseModel)


class ModelResponse(JSONResponse, Generic[ReplyT]):
    def render(self, content: ReplyT) -> bytes:
        return jsontext.dumps(content.as_json() if isinstance(content, ApiModel) else content.model_dump(mode="json"))


def error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return ModelResponse(ErrorReply(error=ErrorDetail(message=message)), status, headers)
