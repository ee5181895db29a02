"""Reads a token, prints its port, and serves until its input closes."""

import asyncio
import gc
import hmac
import logging
import os
import sys
import threading
import warnings
from collections.abc import AsyncIterator
from typing import Any

from aiohttp import web

from checkrein.core import jsontext
from checkrein.core.errors import ProxyError
from checkrein.core.jsontext import Json, as_object
from checkrein.upstream.translation import OPTIONS_HEADER, TOKEN_HEADER
from checkrein.upstream.translator import gemini
from checkrein.upstream.translator.asking import ask, set_up_litellm
from checkrein.upstream.translator.failures import failure_response, proxy_error_response
from checkrein.upstream.translator.witness import WITNESS, BrokenCallError, Witness
from checkrein.wire.dialect import Dialect
from checkrein.wire.routes import find_route


async def _translate(request: web.BaseRequest) -> web.StreamResponse:
    options, dialect = jsontext.loads(request.headers[OPTIONS_HEADER]), find_route("POST", request.path, {}).dialect
    body = as_object(jsontext.loads(await request.content.read()))
    WITNESS.set(Witness())
    try:
        reply = await ask(dialect, request.path, body, options)
        if not hasattr(reply, "__aiter__"):
            return _json(_checked(reply))
        events = _events(reply, dialect)
        if dialect.streams_arrays and request.query.get("alt") != "sse":
            return _json([each async for each in events])
        first = await anext(events)  # Many failures show only now, and can still have their status.
    except BrokenCallError:
        return _break_off(request, await _begin_stream(request))
    except ProxyError as error:
        return proxy_error_response(error, dialect, body)
    except Exception as error:
        return failure_response(error, dialect, options)
    response, framing = await _begin_stream(request), dialect.event_stream()
    try:
        await response.write(framing.write_ending([first], begun=True))
        async for event in events:
            await response.write(framing.write_ending([event], begun=True))
        await response.write(b"data: [DONE]\n\n" if dialect.name == "chat" else b"")
    except Exception:
        return _break_off(request, response)
    return response


async def _events(stream: Any, dialect: Dialect) -> AsyncIterator[Json]:
    framing = dialect.event_stream()
    async for chunk in stream:
        if isinstance(chunk, bytes | str):
            for frame in framing.feed(chunk.encode() if isinstance(chunk, str) else chunk):
                if frame.data:
                    yield _checked(frame.data)
        else:
            yield _checked(chunk)
    WITNESS.get().check()


def _checked(reply: Any) -> Json:
    witness = WITNESS.get()
    witness.check()
    plain = as_object(reply if isinstance(reply, dict) else reply.model_dump(mode="json", exclude_none=True))
    gemini.complete_chunk(plain, witness.finished.usage if witness.finished else None)
    return plain


def _json(value: Any) -> web.Response:
    return web.Response(body=jsontext.dumps(value), content_type="application/json")


async def _begin_stream(request: web.BaseRequest) -> web.StreamResponse:
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    return response


def _break_off(request: web.BaseRequest, response: web.StreamResponse) -> web.StreamResponse:
    """The proxy releases nothing of such a reply, and charges for it by estimate."""
    if request.transport:
        request.transport.close()
    return response


async def _serve(token: str, port_pipe: int) -> None:
    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        is_ours = hmac.compare_digest(request.headers.get(TOKEN_HEADER, "").encode(errors="replace"), token.encode())
        return await _translate(request) if is_ours else web.Response(status=403)

    runner = web.ServerRunner(web.Server(handle, access_log=None, handler_cancellation=True))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    os.write(port_pipe, f"{runner.addresses[0][1]}\n".encode())
    await asyncio.Event().wait()


def main() -> None:
    token, port_pipe = sys.stdin.readline().strip(), os.dup(1)
    threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
    # What litellm prints and logs can hold prompts and keys.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    logging.disable()
    warnings.simplefilter("ignore")
    gc.disable()  # What the imports make lives for good.
    set_up_litellm()
    gc.freeze()
    gc.set_threshold(10_000)
    gc.enable()
    asyncio.run(_serve(token, port_pipe))


if __name__ == "__main__":
    main()
