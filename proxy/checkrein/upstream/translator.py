"""The process in which litellm runs. It reads a token, prints its port, and serves until its input closes."""

import asyncio
import hmac
import logging
import os
import re
import sys
import threading
import warnings
from collections.abc import AsyncIterator
from typing import Any

from aiohttp import web

from checkrein.core import jsontext
from checkrein.core.errors import Cause, RefusalError
from checkrein.core.jsontext import Json, as_object, as_objects
from checkrein.core.masking import Masker
from checkrein.upstream.credentials import scrubbed
from checkrein.upstream.gemini_bridge import fill_empty_chunk, number_calls, whole_messages
from checkrein.upstream.translation import ORDER_HEADER, TOKEN_HEADER
from checkrein.wire.dialect import Dialect
from checkrein.wire.frames import EventStream, Outgoing
from checkrein.wire.gemini.fields import get
from checkrein.wire.routes import find_route

# litellm takes its own settings, such as api_base and mock_response, beside the request's. Only these get through.
_SHARED = "tools tool_choice temperature top_p stream"
_FIELDS = {
    "chat": f"{_SHARED} messages max_tokens max_completion_tokens stop seed n response_format parallel_tool_calls "
    "reasoning_effort presence_penalty frequency_penalty stream_options",
    "responses": f"{_SHARED} input instructions max_output_tokens reasoning text parallel_tool_calls",
    "messages": f"{_SHARED} messages system max_tokens stop_sequences top_k thinking output_config output_format",
    "gemini": "contents tools toolConfig systemInstruction generationConfig",
}
_STATEFUL = {"previous_response_id": "previous_response_id", "thread": "a thread", "cachedContent": "cached content"}


async def _translate(request: web.BaseRequest) -> web.StreamResponse:
    order, dialect = jsontext.loads(request.headers[ORDER_HEADER]), find_route("POST", request.path, {}).dialect
    body = as_object(jsontext.loads(await request.content.read()))
    try:
        _check(dialect, request.path, body, order["model"])
        reply = await _ask(dialect, body, order, is_streamed=bool(body.get("stream")) or ":stream" in request.path)
        if not hasattr(reply, "__aiter__"):
            return web.Response(body=jsontext.dumps(_plain(reply)), content_type="application/json")
        events = _events(reply, dialect)
        first = await anext(events)  # Many failures show only now, and can still have their status.
    except Exception as error:
        return _error(error, dialect, body, order)
    if dialect.streams_arrays and request.query.get("alt") != "sse":
        return web.Response(
            body=jsontext.dumps([first, *[each async for each in events]]), content_type="application/json"
        )
    response, framing = (
        web.StreamResponse(headers={"content-type": "text/event-stream"}),
        EventStream(dialect.named_events),
    )
    await response.prepare(request)
    try:
        await response.write(framing.write_ending([first], begun=True))
        async for event in events:
            await response.write(framing.write_ending([event], begun=True))
        await response.write(b"data: [DONE]\n\n" if dialect.name == "chat" else b"")
    except Exception:
        if request.transport:  # The proxy then sees a reply that broke off, and releases nothing of it.
            request.transport.close()
    return response


def _check(dialect: Dialect, path: str, body: Json, model: str) -> None:
    lost = [words for key, words in _STATEFUL.items() if body.get(key)] + ["compaction"] * path.endswith("/compact")
    lost += ["MCP tools"] * any(tool.get("type") == "mcp" for tool in as_objects(body.get("tools")))
    if lost:
        raise RefusalError(
            Cause.UNSUPPORTED, f"A {dialect.name} request with {lost[0]} cannot be translated for {model}."
        )


async def _ask(dialect: Dialect, body: Json, order: Json, is_streamed: bool) -> Any:
    import litellm
    from litellm import google_genai

    given = {field: value for field in _FIELDS[dialect.name].split() if (value := get(body, field)) is not None}
    settings = order | {"num_retries": 0, "max_retries": 0, "drop_params": True}
    match dialect.name:
        case "chat":
            return await litellm.acompletion(**given | settings)
        case "responses":
            return await litellm.aresponses(**given | settings, use_chat_completions_api=True)
        case "messages":
            return await litellm.anthropic_messages(**given | settings)
    given["contents"] = whole_messages(as_objects(given.get("contents")))
    given["config"] = given.pop("generationConfig", None)
    generate = google_genai.agenerate_content_stream if is_streamed else google_genai.agenerate_content
    return await generate(**given | settings)


async def _events(stream: Any, dialect: Dialect) -> AsyncIterator[Outgoing]:
    framing = EventStream(dialect.named_events)
    async for chunk in stream:
        is_framed = isinstance(chunk, bytes | str)
        frames = framing.feed(chunk.encode() if isinstance(chunk, str) else chunk) if is_framed else []
        for event in [frame.data for frame in frames if frame.data] if is_framed else [_plain(chunk)]:
            fill_empty_chunk(event)
            yield event


def _plain(reply: Any) -> Json:
    return as_object(reply if isinstance(reply, dict) else reply.model_dump(mode="json", exclude_none=True))


def _error(error: Exception, dialect: Dialect, body: Json, order: Json) -> web.Response:
    if isinstance(error, RefusalError):
        status, written = dialect.error(error)
        if body.get("thread"):  # On this, Anthropic's SDK falls back to sending the whole history.
            written["error"]["details"] = {"error_code": "thread_unsupported_request"}
        return web.Response(body=jsontext.dumps(written), status=status, content_type="application/json")
    given = getattr(error, "status_code", None)
    was_reached = isinstance(given, int) and 400 <= given < 600 and not re.search("(?i)connect", str(error)[:300])
    status = int(given or 0) if was_reached else 502
    said = Masker().mask(str(error).partition("\nTraceback")[0][:2000])
    cause = Cause.BAD_REQUEST if status < 500 and status != 429 else Cause.PROVIDER
    _, written = dialect.error(RefusalError(cause, f"{order['model']} failed, with a {dialect.name} request: {said}"))
    keys = [value for name, value in os.environ.items() if re.search("KEY|SECRET|TOKEN", name) and len(value) > 7]
    message = scrubbed(jsontext.dumps(written), [order.get("api_key", ""), *keys])
    return web.Response(body=message, status=status, content_type="application/json")


async def _serve(token: str, announce: int) -> None:
    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        is_ours = hmac.compare_digest(request.headers.get(TOKEN_HEADER, "").encode(errors="replace"), token.encode())
        return await _translate(request) if is_ours else web.Response(status=403)

    runner = web.ServerRunner(web.Server(handle, access_log=None, handler_cancellation=True))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    os.write(announce, f"{runner.addresses[0][1]}\n".encode())
    await asyncio.Event().wait()


def main() -> None:
    token, announce = sys.stdin.readline().strip(), os.dup(1)
    threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
    # What litellm prints and logs can hold prompts and keys.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    logging.disable()
    warnings.simplefilter("ignore")
    _set_up_litellm()
    asyncio.run(_serve(token, announce))


def _set_up_litellm() -> None:
    import litellm
    from litellm.integrations.custom_logger import CustomLogger

    class Hook(CustomLogger):
        async def async_pre_call_deployment_hook(self, kwargs: Json, call_type: Any) -> Json:
            number_calls(as_objects(kwargs.get("messages")))
            return kwargs

    litellm.callbacks = [Hook()]
    litellm.suppress_debug_info = litellm.disable_hf_tokenizer_download = True
    litellm.use_chat_completions_url_for_anthropic_messages = True


if __name__ == "__main__":
    main()
