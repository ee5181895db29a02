"""The provider's socket: an HTTP server on loopback, in a thread of its own."""

import asyncio
import threading

from aiohttp import web

from .request import Request
from .script import Pause

LARGEST_BODY = 256 * 2**20
UNTYPED = "application/x-untyped"


class Server:
    def __init__(self, answer, ssl_context):
        self._answer = answer
        self._ssl_context = ssl_context
        self.serve_socket = refuse_socket

    def start(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="provider", daemon=True)
        self._thread.start()
        port = self._run(self._listen())
        return f"{'https' if self._ssl_context else 'http'}://127.0.0.1:{port}"

    def stop(self):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(timeout=10)

    async def _listen(self):
        app = web.Application(client_max_size=LARGEST_BODY)
        app.router.add_route("*", "/{path:.*}", self._handle)
        app.on_response_prepare.append(drop_placeholder_type)
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._ssl_context, backlog=1024).start()
        return self._runner.addresses[0][1]

    async def _handle(self, http):
        if http.headers.get("upgrade", "").lower() == "websocket":
            return await self.serve_socket(http)
        request = Request(http.method, http.raw_path, http.headers, await http.read())
        pauses, raw = self._answer(request)
        response = response_head(raw)
        try:
            for pause in pauses:
                await pause.wait()
            await send(http, response, raw)
        except ConnectionError:
            request.hung_up.set()
        except asyncio.CancelledError:
            request.hung_up.set()
            raise
        return response


async def refuse_socket(http):
    return web.Response(status=404)


def response_head(raw):
    response = web.StreamResponse(status=raw.status, headers=raw.headers)
    response.headers.setdefault("Content-Type", raw.content_type or UNTYPED)
    if isinstance(raw.body, bytes) and not raw.abort:
        response.content_length = len(raw.body)
    return response


async def drop_placeholder_type(http, response):
    # aiohttp gives every response a content type, and this hook is the only place to take it off again.
    if response.headers.get("Content-Type") == UNTYPED:
        del response.headers["Content-Type"]


async def send(http, response, raw):
    await response.prepare(http)
    for chunk in raw.chunks:
        if isinstance(chunk, Pause):
            await chunk.wait()
        elif http.method != "HEAD":
            await response.write(chunk)
    if raw.abort:
        http.transport.close()
    else:
        await response.write_eof()
