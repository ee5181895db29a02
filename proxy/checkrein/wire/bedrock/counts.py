"""CountTokens, whose input is the body of a turn."""

import base64
from contextlib import suppress

from checkrein.core import jsontext
from checkrein.core.errors import ProxyError
from checkrein.core.jsontext import Json, as_object, as_text
from checkrein.wire.body import parse_body


def unpack(count: Json) -> None:
    """Decode an InvokeModel body in place, so that it can be read and edited."""
    invocation = _invocation(count)
    with suppress(ValueError, ProxyError):  # The provider will say what is wrong with it.
        invocation["body"] = parse_body(base64.b64decode(as_text(invocation.get("body"))))


def packed(count: Json) -> Json:
    if not (body := invoke_body(count)):
        return count
    invocation = _invocation(count) | {"body": base64.b64encode(jsontext.dumps(body)).decode()}
    return count | {"input": count["input"] | {"invokeModel": invocation}}


def invoke_body(count: Json) -> Json:
    return as_object(_invocation(count).get("body"))


def converse_body(count: Json) -> Json:
    return as_object(as_object(count.get("input")).get("converse"))


def _invocation(count: Json) -> Json:
    return as_object(as_object(count.get("input")).get("invokeModel"))
