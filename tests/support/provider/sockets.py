"""The provider with Responses over WebSocket."""

import asyncio
import json
import threading
from collections import defaultdict

from aiohttp import WSMsgType, web

from .encoding import json_bytes
from .provider import Provider
from .reply import Reply
from .request import Request
from .rules import RejectionError, accepted_history
from .script import Pause, Raw
from .server import LARGEST_BODY

WARM_UP_USAGE = (40, 0)


def messages(*each, abort=False):
    """Exactly these messages, whatever was asked. With `abort`, the provider then hangs up."""
    return Raw([json_bytes(one) if isinstance(one, dict) else one for one in each], content_type=None, abort=abort)


class SocketProvider(Provider):
    def reset(self):
        super().reset()
        self.sockets, self.warm_ups = [], []
        self.handshake_status, self.handshake_headers = 101, {}
        self._server.serve_socket = self._serve_socket

    async def _serve_socket(self, http):
        if self.handshake_status != 101:
            return web.Response(status=self.handshake_status, headers=self.handshake_headers)
        socket = Socket(self, http)
        self.sockets.append(socket)
        return await socket.serve()

    def answer_message(self, request, remembered):
        """`remembered` has the ids that can be continued on the message's socket."""
        previous = request.json.get("previous_response_id")
        if previous and previous not in remembered and not self._is_kept(previous):
            self.rejections.append(f"{previous} is not on this socket")
            return Raw(json_bytes({"error": {"message": "Not found.", "code": "previous_response_not_found"}}), 400)
        if request.json.get("generate") is not False:
            return self._answer(request)[1]
        self.warm_ups.append(request)
        try:
            history = accepted_history(request, self._memory)
        except RejectionError as rejection:
            self.rejections.append(str(rejection))
            return Raw(json_bytes(request.wire.error(str(rejection))), 400)
        return self._produce(request, history, Reply([], WARM_UP_USAGE, weak_ids=False))[1]

    def _is_kept(self, reply_id):
        return not any(reply_id in socket.unstored for socket in self.sockets)


class Socket:
    """As at the real provider, a reply with `store: false` is kept only while it is the latest in its lane."""

    def __init__(self, provider, http):
        self.path, self.headers, self.received, self.sent = http.raw_path, http.headers, [], []
        self.closed, self.unstored = threading.Event(), set()
        self._provider, self._http, self._loop = provider, http, asyncio.get_running_loop()
        self._socket = web.WebSocketResponse(max_msg_size=LARGEST_BODY)
        self._lanes, self._latest = defaultdict(asyncio.Lock), {}

    def push(self, *each):
        """Send what nobody asked for."""
        asyncio.run_coroutine_threadsafe(self._send_all(messages(*each), lane=None), self._loop).result(10)

    def close(self, code=1000):
        asyncio.run_coroutine_threadsafe(self._socket.close(code=code), self._loop)

    async def serve(self):
        self._socket.headers.update(self._provider.handshake_headers)
        await self._socket.prepare(self._http)
        replies = []
        try:
            async for message in self._socket:
                assert message.type is WSMsgType.TEXT
                self.received.append(message.data.encode())
                request = Request("POST", self.path, self.headers, self.received[-1])
                if request.json["type"] == "response.create":
                    replies.append(asyncio.create_task(self._reply_to(request)))
        finally:
            for reply in replies:
                reply.cancel()
            self.closed.set()
        return self._socket

    async def _reply_to(self, request):
        lane = request.json.get("stream_id")
        async with self._lanes[lane]:
            raw = self._provider.answer_message(request, self._latest.values())
            await self._send_all(raw, lane, is_stored=request.json.get("store") is not False)

    async def _send_all(self, raw, lane, is_stored=True):
        for chunk in raw.chunks:
            if isinstance(chunk, Pause):
                await chunk.wait()
                continue
            if raw.content_type:
                event = json.loads(chunk.partition(b"data: ")[2] or chunk)
                if raw.status != 200:
                    event = {"type": "error", "status": raw.status, **event}
                elif event["type"] == "response.created":
                    self._latest[lane] = event["response"]["id"]
                    if not is_stored:
                        self.unstored.add(self._latest[lane])
                chunk = json_bytes(event | {"stream_id": lane} if lane else event)
            self.sent.append(chunk)
            await self._socket.send_frame(chunk, WSMsgType.TEXT)
        if raw.abort:
            self._http.transport.close()
