"""A reply through the gate alone, with no sockets."""

import json

from checkrein.wire.gate import Gate
from checkrein.wire.routes import find_route
from tests.support.bodies import opening


def request_for(path, body):
    dialect = find_route("POST", path.partition("?")[0], {}).dialect
    return dialect, dialect.request(json.dumps(body).encode(), path)


def read_request(dialect, **more):
    return request_for(*opening(dialect, **more))[1]


def gated(dialect, reply, stream=True, **more):
    """The finished gate, and what it let through at once."""
    gate = Gate(*request_for(*opening(dialect, stream, **more)))
    sent = gate.feed(reply if isinstance(reply, bytes) else json.dumps(reply).encode())
    gate.finish()
    return gate, sent


def readings(gate):
    reply = gate.reply()
    return [(call.name, call.fault or call.args) for call in [*reply.calls, *reply.alternative_readings]]
