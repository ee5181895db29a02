"""A provider that answers from prepared bytes, a slow sidecar and a sink for traces.

Start it with `python -m benchmarks.upstream PORT`.
"""

import asyncio
import re
import sys
import time
from collections import Counter
from dataclasses import replace
from functools import cache

import uvloop
from aiohttp import web

from tests.support.provider import call, text
from tests.support.provider.dialects import dialect_of
from tests.support.provider.encoding import json_bytes
from tests.support.provider.reply import Reply, new_token
from tests.support.provider.request import Request

from .workloads import CALLED_TOOL, COMMAND, NONCE, SIDECAR_SECONDS, STAMP, WORKLOADS, request_for, scripts

THE_CALL = replace(call(CALLED_TOOL, command=COMMAND), pieces=1)
BY_NAME = {workload.name.encode(): workload for workload in WORKLOADS}
REQUESTS_BY_DIALECT = Counter()
GATHERING_SECONDS = 5
LAST_ARRIVAL = {}


@cache
def prepared_reply(dialect, workload):
    path, body = request_for(dialect, workload)
    request = Request("POST", path, {}, body)

    def chunks_of(*parts):
        reply = Reply(list(parts), usage=(len(body) // 4, 200), weak_ids=False)
        wire = request.wire
        chunks = wire.stream(request, reply).chunks if workload.events else [json_bytes(wire.document(request, reply))]
        for number, token in enumerate(reply.tokens):
            chunks = [chunk.replace(token.encode(), f"{NONCE}r{number}".encode()) for chunk in chunks]
        return chunks

    if not workload.events:
        return chunks_of(*(call(CALLED_TOOL, command=script) for script in scripts(workload)), THE_CALL)
    words = workload.events - len(chunks_of(text(STAMP, pieces=1), THE_CALL)) + 1
    return chunks_of(text(STAMP * words, pieces=words), THE_CALL)


async def answer(request):
    workload = BY_NAME[re.search(rb"reply-as-(\w+)", await request.read())[1]]
    dialect = dialect_of("POST", request.raw_path).NAME
    REQUESTS_BY_DIALECT[dialect] += 1
    chunks = prepared_reply(dialect, workload)
    nonce, stamp, token = NONCE.encode(), STAMP.encode(), new_token().encode()
    if not workload.events:
        return web.Response(body=chunks[0].replace(nonce, token), content_type="application/json")
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for number, event in enumerate(chunks):
        if workload.gap:
            await asyncio.sleep(workload.gap)
        # Responses repeats the whole text at the end, which is no new text.
        if event.count(stamp) == 1:
            event = event.replace(stamp, b"@%.7f;" % time.monotonic())
        await response.write(event.replace(nonce, token))
        if workload.gathers and not number:
            await until_no_more_come(workload)
    return response


async def until_no_more_come(workload):
    LAST_ARRIVAL[workload] = time.monotonic()
    while (left := LAST_ARRIVAL[workload] + GATHERING_SECONDS - time.monotonic()) > 0:  # noqa: ASYNC110
        await asyncio.sleep(left)


async def allow_slowly(request):
    await request.read()
    await asyncio.sleep(SIDECAR_SECONDS)
    return web.json_response({"result": {"verdict": "allow"}})


async def count_requests(request):
    return web.json_response(REQUESTS_BY_DIALECT)


def main(port):
    exports = []

    async def collect(request):
        exports.append(len(await request.read()))
        return web.Response(content_type="application/x-protobuf")

    async def count_exports(request):
        return web.json_response(len(exports))

    app = web.Application(client_max_size=2**26)
    app.add_routes([web.get("/readyz", count_exports), web.post("/otlp/v1/traces", collect)])
    app.add_routes([web.get("/dialects", count_requests)])
    app.add_routes([web.post("/sidecar", allow_slowly), web.post("/{path:.*}", answer)])
    web.run_app(app, host="127.0.0.1", port=int(port), backlog=2048, access_log=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    main(*sys.argv[1:])
