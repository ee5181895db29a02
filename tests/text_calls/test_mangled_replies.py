"""Seeded fuzzing of the reader of calls in text."""

import json
from contextlib import suppress
from random import Random

import httpx
import pytest

from checkrein.core.errors import ProxyError
from checkrein.wire.gate import Gate
from checkrein.wire.routes import find_route
from tests.support.provider import call, text, thinking
from tests.text_calls.test_replies import BEARER, DELETION, READABLE, request_of
from tests.wire.test_mangled_bytes import ROUNDS, mangled


def through_a_gate(dialect, request, body):
    gate = Gate(dialect, request)
    sent = gate.feed(body)
    gate.finish()
    return gate, sent


@pytest.mark.parametrize("name", READABLE)
def test_what_is_left_of_a_withheld_reply_has_no_call(provider, name):
    random, originals = Random(name), []
    for stream in (True, False):
        path, body = request_of(name, stream)
        for reply in ([thinking("Hm."), text(DELETION, 9)], [text("Thought: Go.\n"), text(DELETION), call("refund")]):
            provider.replies(reply)
            originals.append(httpx.post(provider.url + path, json=body, headers=BEARER, trust_env=False).content)
    path = path.partition("?")[0]
    dialect, withheld = find_route("POST", path, {}).dialect, 0
    request = dialect.request(json.dumps(body).encode(), path)

    for _ in range(ROUNDS // 2):
        with suppress(ProxyError):
            gate, sent = through_a_gate(dialect, request, mangled(random, random.choice(originals)))
            if gate.reply().calls or gate.reply().alternative_readings:
                left = through_a_gate(dialect, request, sent + gate.withhold("Denied."))[0].reply()
                assert (left.calls, left.alternative_readings) == ([], [])
                withheld += 1

    assert withheld > 5
