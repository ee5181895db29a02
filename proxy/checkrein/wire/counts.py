"""A request for a count of tokens, in any dialect."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from checkrein.core import jsontext
from checkrein.core.errors import ProxyError
from checkrein.core.jsontext import Json, as_object, as_objects, as_text
from checkrein.core.masking import Masker
from checkrein.core.notices import QUESTION
from checkrein.wire.bedrock import counts as bedrock
from checkrein.wire.bedrock.converse.request import ConverseRequest
from checkrein.wire.bedrock.models import model_in
from checkrein.wire.body import parse_body, parts_of
from checkrein.wire.gemini.fields import get
from checkrein.wire.request import Request

_AROUND_THINKING = ("input", "invokeModel", "converse", "body", "messages", "content")
_STORED_BY_THE_ACCOUNT = ("conversation", "cachedContent", "container", "file_id", "vector_store_ids")


class References(NamedTuple):
    """What a request asks its provider to look up."""

    replies: set[str]  # The ids of replies, and of items in them.
    names_other_storage: bool  # A conversation, a file or the like.


class TokenCount:
    def __init__(self, raw: bytes, path: str) -> None:
        self._raw, self._path, self._body = raw, path, parse_body(raw)
        if path.rstrip("/").endswith("/count-tokens"):
            bedrock.unpack(self._body)
            self.model = model_in(path.rstrip("/"))
        else:
            self.model = as_text(self._body.get("model")) or path.rpartition("/")[2].rpartition(":")[0]

    def encode(self, model: str | None, masker: Masker | None) -> bytes:
        if not (model or masker):
            return self._raw
        body = self._body | {"model": model} if model and "model" in self._body else self._body
        return jsontext.dumps(bedrock.packed(_masked(body, masker) if masker else body))

    @property
    def has_question(self) -> bool:
        """Whether it quotes a question that we put in the chat."""
        invocation = bedrock.invoke_body(self._body)
        return QUESTION.encode() in (jsontext.dumps(invocation) if invocation else self._raw)

    def edit(self, read_request: Callable[[bytes, str], Request], change: Callable[[Request], None]) -> None:
        """Change its history as that of a turn."""
        holder = self._wrapped_turn() or self._body
        if bedrock.converse_body(self._body):
            read_request = ConverseRequest
        with suppress(ProxyError):  # It has no history that we can read, which is for the provider to judge.
            request = read_request(jsontext.dumps(holder), self._path)
            change(request)
            if request.body != holder:
                holder.update(request.body)
                self._raw = jsontext.dumps(bedrock.packed(self._body))

    def references(self) -> References:
        body = self._body
        ids = [body.get("previous_response_id"), as_object(body.get("thread")).get("previous_message_id")]
        ids += [item.get("id") for item in as_objects(body.get("input")) if _is_a_reference(item)]
        return References({str(each) for each in ids if each}, any(map(_names_storage, self._objects())))

    def _wrapped_turn(self) -> Json:
        """Gemini and Bedrock can take a turn's request inside the count's own."""
        body = self._body
        return (
            as_object(get(body, "generateContentRequest")) or bedrock.invoke_body(body) or bedrock.converse_body(body)
        )

    def _objects(self) -> Iterator[Json]:
        for request in (self._body, self._wrapped_turn()):
            yield request
            for part in parts_of(request):
                yield from (part, as_object(part.get("source")))


def _masked(value: Any, masker: Masker) -> Any:
    """The model's signed thinking is its own words, and would be refused if they were changed."""
    if isinstance(value, list):
        return [_masked(each, masker) for each in value]
    if not isinstance(value, dict):
        return masker.mask(value)
    if value.get("type") == "thinking" or "reasoningContent" in value:
        return value
    on_the_way = {
        key: _masked(value[key], masker) for key in _AROUND_THINKING if isinstance(value.get(key), list | dict)
    }
    return masker.mask(value | dict.fromkeys(on_the_way)) | on_the_way


def _is_a_reference(item: Json) -> bool:
    return item.get("type") == "item_reference" or not (item.get("type") or item.get("role"))


def _names_storage(part: Json) -> bool:
    file_uri = as_text(get(as_object(get(part, "fileData")), "fileUri"))
    is_uploaded = file_uri.startswith("files/") or "googleapis.com/" in file_uri
    return is_uploaded or any(get(part, key) for key in _STORED_BY_THE_ACCOUNT)
