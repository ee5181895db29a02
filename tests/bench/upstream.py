"""A provider that answers from prepared bytes, and a sink for traces: `python -m tests.bench.upstream PORT DIALECT`."""

import sys

import uvloop
from aiohttp import web

from tests.support.provider import call, text
from tests.support.provider.encoding import json_bytes
from tests.support.provider.reply import Reply, new_token
from tests.support.provider.request import Request

from .workloads import CALLED_TOOL, NONCE, WORKLOADS, request_for

THE_CALL = call(CALLED_TOOL, id=7)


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
        return chunks_of(THE_CALL)
    words = workload.events - len(chunks_of(text("word ", pieces=1), THE_CALL)) + 1
    return chunks_of(text("word " * words, pieces=words), THE_CALL)


class Upstream:
    def __init__(self, dialect):
        small, burst = WORKLOADS
        [self.document] = prepared_reply(dialect, small)
        self.events = prepared_reply(dialect, burst)
        self.trace_exports = 0

    async def answer(self, request):
        body = await request.read()
        nonce, token = NONCE.encode(), new_token().encode()
        # Telling the workloads apart by size saves parsing them.
        if len(body) < 50_000:
            return web.Response(body=self.document.replace(nonce, token), content_type="application/json")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for event in self.events:
            await response.write(event.replace(nonce, token))
        return response

    async def collect(self, request):
        await request.read()
        self.trace_exports += request.match_info["signal"] == "traces"
        return web.Response(content_type="application/x-protobuf")

    async def status(self, request):
        return web.json_response({"trace_exports": self.trace_exports})


def main(port, dialect):
    upstream = Upstream(dialect)
    app = web.Application(client_max_size=2**26)
    app.router.add_get("/readyz", upstream.status)
    app.router.add_post("/otlp/v1/{signal}", upstream.collect)
    app.router.add_post("/{path:.*}", upstream.answer)
    web.run_app(app, host="127.0.0.1", port=int(port), access_log=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    main(*sys.argv[1:])
