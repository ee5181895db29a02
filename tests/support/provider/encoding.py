"""JSON and server-sent events, as providers write them."""

import json

from .script import Pause, Raw


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def json_bytes(value):
    # A lone surrogate has no UTF-8 form, and its backslash form happens to be its JSON escape.
    return compact(value).encode(errors="backslashreplace")


def data_frame(event, ending=b"\n\n"):
    return b"data: " + json_bytes(event) + ending


def named_frame(event):
    return f"event: {event['type']}\n".encode() + data_frame(event)


def event_stream(events, frame, closing=()):
    chunks = [event if isinstance(event, Pause) else frame(event) for event in events]
    return Raw([*chunks, *closing], content_type="text/event-stream; charset=utf-8")
