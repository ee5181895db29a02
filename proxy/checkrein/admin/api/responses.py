"""Sending a model as an HTTP response."""

from collections.abc import Callable, Mapping

from starlette.responses import JSONResponse

from checkrein.admin.api.models import ApiModel, ErrorDetail, ErrorReply, ItemT, Page
from checkrein.core import jsontext


class ModelResponse(JSONResponse):
    def render(self, content: ApiModel) -> bytes:
        return jsontext.dumps(content.as_json())


def error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> ModelResponse:
    return ModelResponse(ErrorReply(error=ErrorDetail(message=message)), status, headers)


def page_response(items: list[ItemT], limit: int, cursor_of: Callable[[ItemT], object]) -> ModelResponse:
    return ModelResponse(Page.of(items, limit, cursor_of))
