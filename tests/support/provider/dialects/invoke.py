"""Bedrock's InvokeModel, for Anthropic's models."""

import base64

from ..encoding import json_bytes
from ..rules import RejectionError
from . import messages
from .event_stream import binary_stream, frame

NAME = "invoke"
produced, previous_id, is_stored, document = (
    messages.produced,
    messages.previous_id,
    messages.is_stored,
    messages.document,
)


def history(body):
    if "anthropic_version" not in body or body.keys() & {"model", "stream"}:
        raise RejectionError("the body needs anthropic_version, and takes no model or stream")
    return messages.history(body)


def is_streamed(request):
    return request.path.endswith("-stream")


def error(reason):
    return {"message": reason}


def stream(request, reply):
    *events, stop = messages.events(request, reply)
    metrics = {"amazon-bedrock-invocationMetrics": {"invocationLatency": 9, "firstByteLatency": 3}}
    return binary_stream([*events, stop | metrics], chunk)


def chunk(event):
    return frame("chunk", {"bytes": base64.b64encode(json_bytes(event)).decode()})
