"""Recorded traffic: the stored exchanges as they were, and every recorded stream as the messages of a socket."""

import json
import random
from itertools import groupby, pairwise

import pytest
from openai._models import construct_type_unchecked
from openai.types.responses import ResponsesServerEvent

from tests.stateful.clients import AgentSocket, used
from tests.support.bodies import RESPONSES, events_in, sse
from tests.support.provider import Provider, Raw
from tests.support.provider.sockets import messages
from tests.support.proxy import ALLOW_ALL, DENY_ALL
from tests.support.sdk_reading import read_with_sdk
from tests.support.shared import read_lines

STORED = {"background", "conversation"}


def stored_exchanges():
    rows = [row for row in read_lines("protocols") if row["protocol"].startswith("responses")]
    return [list(each) for _, each in groupby(rows, lambda row: row["source"]["path"])]


def streams():
    for conversation in read_lines("recordings"):
        for number, exchange in enumerate(conversation["exchanges"]):
            tags = set(exchange["tags"])
            if exchange["dialect"] == "responses" and "stream" in tags and not tags & {*STORED, "event:error"}:
                lines = exchange["body"].encode().splitlines()
                sent = [line.removeprefix(b"data: ") for line in lines if line.startswith(b"data: {")]
                yield f"{conversation['id']} #{number}", exchange, sent


@pytest.mark.parametrize("policy", [ALLOW_ALL, DENY_ALL])
def test_stored_exchanges(policy, serve):
    rng = random.Random(0)
    with Provider() as provider:
        proxy = serve(policy, upstreams=[provider.url])
        for number, rows in enumerate(stored_exchanges()):
            usage_by_reply = {}
            for row in rows:
                body = row["body"].encode()
                cuts = sorted({0, len(body), *rng.sample(range(len(body)), 20)})
                chunks = [body[start:end] for start, end in pairwise(cuts)]
                provider.replies(Raw(chunks, row["status"], content_type=row["content_type"]))

                response = proxy.http.request(
                    row["method"], f"{proxy.url}/run/{number}{row['path']}", json=row["request"]
                )

                assert (response.status_code, provider.requests[-1].path) == (row["status"], row["path"])
                if policy == DENY_ALL and row["calls"]:
                    reading = read_with_sdk("responses", response.content, "stream" in row["tags"])
                    assert (reading.calls, "[checkrein] Denied" in reading.text) == ([], True)
                else:
                    assert response.content == body
                if policy == ALLOW_ALL:
                    assert provider.requests[-1].json == row["request"]
                if row["usage"]:
                    reply = events_in(body)[-1]["response"] if "stream" in row["tags"] else json.loads(body)
                    usage_by_reply[reply["id"]] = row["usage"]
            expected = [sum(each[side] for each in usage_by_reply.values()) for side in ("input", "output")]
            assert used(proxy.runs()[-1]) == (*expected, False)


@pytest.mark.parametrize("policy", [ALLOW_ALL, DENY_ALL])
def test_recorded_streams_over_a_socket(policy, serve, provider):
    proxy, with_calls = serve(policy), 0
    provider.answer_message = lambda *_: messages(*sent)
    try:
        for number, (name, exchange, sent) in enumerate(streams()):
            if policy == DENY_ALL and not exchange["tool_calls"]:
                continue
            agent = AgentSocket(proxy, f"/run/{number}{RESPONSES}")
            with agent.socket:
                received = agent.create(**exchange["request"]).messages()
            (run,) = proxy.admin("/api/runs?limit=1").json()["items"]

            if policy == ALLOW_ALL:
                assert received == sent, name
                assert used(run) == (exchange["usage"]["input"], exchange["usage"]["output"], False), name
            else:
                with_calls += 1
                events = list(map(json.loads, received))
                parsed = [construct_type_unchecked(type_=ResponsesServerEvent, value=each) for each in events]
                assert [each.type for each in parsed] == [each["type"] for each in events], name
                assert b"[checkrein] Denied" in received[-1] + received[-2], name
                proposed = proxy.events("call.proposed", run)
                assert not any(each["call_id"].encode() in b"".join(received) for each in proposed), name
                if not exchange["label_check"].startswith("sdk-raises"):
                    assert read_with_sdk("responses", sse(*events), True).calls == [], name
    finally:
        del provider.answer_message
    assert policy == ALLOW_ALL or with_calls > 20
