"""AWS's binary event streams, as Bedrock writes them."""

import struct
import zlib

from ..encoding import json_bytes
from ..script import Pause, Raw

CONTENT_TYPE = "application/vnd.amazon.eventstream"


def header(name, value):
    return struct.pack(f"!B{len(name)}sBH{len(value)}s", len(name), name.encode(), 7, len(value), value.encode())


def message(headers, payload):
    prelude = struct.pack("!II", 16 + len(headers) + len(payload), len(headers))
    start = prelude + struct.pack("!I", zlib.crc32(prelude)) + headers + payload
    return start + struct.pack("!I", zlib.crc32(start))


def frame(name, payload, kind="event"):
    headers = (
        header(f":{kind}-type", name) + header(":content-type", "application/json") + header(":message-type", kind)
    )
    return message(headers, payload if isinstance(payload, bytes) else json_bytes(payload | {"p": "abcdefg"}))


def binary_stream(events, framed):
    return Raw([each if isinstance(each, Pause) else framed(each) for each in events], content_type=CONTENT_TYPE)
