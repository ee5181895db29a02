"""Responses over WebSocket. A `response.create` message is a request, and each event of its reply is a message."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from checkrein.core import jsontext
from checkrein.core.conversation import Prompt
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json, as_count, as_object, as_text
from checkrein.core.text import printable
from checkrein.wire.frames import Frame
from checkrein.wire.openai_shapes import openai_error
from checkrein.wire.responses import RESPONSES
from checkrein.wire.responses.reply import ResponsesReader
from checkrein.wire.responses.request import ResponsesRequest
from checkrein.wire.responses.rewriting import TERMINAL
from checkrein.wire.routes import Purpose, find_route
from checkrein.wire.socket_messages import SocketMessages

CREATE = "response.create"
# These fill a buffer with audio for a later request to name, and start no reply.
_BUFFER_MESSAGES = tuple(f"content_part_buffer.{verb}" for verb in ("create", "append", "delete"))
_BUFFER_EVENTS = tuple(f"content_part_buffer.{verb}" for verb in ("created", "appended", "deleted"))
_NO_PART_OF_A_REPLY = ("error", "keepalive", "codex.rate_limits", *_BUFFER_EVENTS)
_TURN_METADATA = "x-codex-turn-metadata"


class SocketRequest(ResponsesRequest):
    def _read(self, path: str) -> Prompt:
        if self.runs_in_background:
            raise ProxyError(Cause.UNSUPPORTED, "A background response cannot be asked for over a WebSocket. Use HTTP.")
        return replace(super()._read(path), streamed=True)

    @property
    def _is_resumable(self) -> bool:
        return True  # Even with `store: false`, the socket keeps it.

    @property
    def _must_continue_the_attempt(self) -> bool:
        # With `store: false`, the socket has only its latest reply, and no longer the one that the agent named.
        return bool(self.body.get("previous_response_id")) or super()._must_continue_the_attempt


class RequestAfterEmptyWarmUp(SocketRequest):
    """It names a reply that has no history, so it holds the whole history itself. Codex opens every socket so."""

    @property
    def _continues(self) -> str:
        return ""


def _error_event(error: ProxyError) -> tuple[int, Json]:
    """Codex treats it as it would that status over HTTP."""
    status, body = openai_error(error)
    details = body["error"] | {"headers": error.headers} if error.headers else body["error"]
    return status, {"type": "error", "status": status, "error": details}


OVER_SOCKET = replace(RESPONSES, request=SocketRequest, error=_error_event, framings=(SocketMessages,))
AFTER_EMPTY_WARM_UP = replace(OVER_SOCKET, request=RequestAfterEmptyWarmUp)


def is_socket_route(path: str) -> bool:
    return path.rstrip("/").endswith("/responses") and find_route("POST", path, {}).purpose is Purpose.TURN


class AgentMessage(NamedTuple):
    kind: str
    lane: str  # The replies of one lane come in order, and those of different lanes are interleaved.
    continues: str
    is_empty_warm_up: bool  # It has no history.
    is_blank_warm_up: bool  # It has no instructions or tools either.
    headers: Mapping[str, str]  # What it says in place of those of the handshake.

    @classmethod
    def read(cls, body: Json) -> "AgentMessage":
        lane, continues = body.get("stream_id"), as_text(body.get("previous_response_id"))
        if not isinstance(lane, str | None):
            raise ProxyError(Cause.BAD_REQUEST, "A stream_id must be a string.")
        has_history = continues or any(body.get(key) for key in ("input", "conversation", "prompt"))
        is_empty = body.get("generate") is False and not has_history
        metadata = as_text(as_object(body.get("client_metadata")).get(_TURN_METADATA))
        return cls(
            as_text(body.get("type")),
            lane or "",
            continues,
            is_empty,
            is_empty and not (body.get("instructions") or body.get("tools")),
            {_TURN_METADATA: metadata} if metadata else {},
        )

    @property
    def is_turn(self) -> bool:
        return self.kind == CREATE

    def refuse_if_uncheckable(self) -> None:
        """`response.steer` and `response.inject` make the model go on with no turn to admit or to judge."""
        if not (self.is_turn or self.kind in _BUFFER_MESSAGES):
            message = f'A message of the type "{printable(self.kind)}" is refused: what it leads to cannot be checked.'
            raise ProxyError(Cause.UNSUPPORTED, f"{message} Send {CREATE} once the reply has ended.")


class ProviderMessage:
    def __init__(self, raw: bytes) -> None:
        self.raw, event = raw, _as_event(raw)
        self._kind, self.lane = as_text(event.get("type")), as_text(event.get("stream_id"))
        self.reply_id = as_text(as_object(event.get("response")).get("id"))
        self.opens, self.ends = self._kind == "response.created", self._kind in TERMINAL
        self.is_error = self._kind == "error"
        status = as_count(event.get("status") or event.get("status_code"))
        self.status = status if self.is_error and 400 <= status <= 599 else 200

    @property
    def is_harmless(self) -> bool:
        """Whether it may go to the agent outside any turn."""
        if self._kind not in _NO_PART_OF_A_REPLY:
            return False
        frame = Frame(self.raw, self.raw)
        return not (frame.repeats_a_key() or ResponsesReader(resumable=False).see(frame))


def in_lane(message: bytes, lane: str) -> bytes:
    """An event that we wrote needs the lane that the provider's own have."""
    if lane and (event := _as_event(message)) and "stream_id" not in event:
        return jsontext.dumps(event | {"stream_id": lane})
    return message


def _as_event(message: bytes) -> Json:
    try:
        return as_object(jsontext.loads(message))
    except ValueError:
        return {}
