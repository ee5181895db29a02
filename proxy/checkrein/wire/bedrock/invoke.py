"""InvokeModel. Its body is in the model's own format, which for Anthropic's models is Messages."""

import base64

from checkrein.core import jsontext
from checkrein.core.conversation import Prompt
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.wire.bedrock.errors import stream_error
from checkrein.wire.bedrock.event_stream import AwsEventStream
from checkrein.wire.bedrock.models import is_another_makers, is_claude, model_in
from checkrein.wire.dialect import NotATurnError
from checkrein.wire.frames import Frame, Outgoing, unreadable
from checkrein.wire.messages.reply import MessagesReader
from checkrein.wire.messages.request import MessagesRequest
from checkrein.wire.plain_prompts import asks_for_calls
from checkrein.wire.reader import Reader

# What the models for embeddings, images, ranking and plain completions take as their input.
_PLAIN_INPUTS = frozenset(
    {"inputText", "inputImage", "inputType", "input_type", "texts", "images", "image", "documents"}
    | {"taskType", "text_prompts", "prompt"}
)
_CONVERSATIONS = ("message", "chat", "tool", "function")  # The words by which a field's name shows one.
# Where the replies of other makers' models have their content.
_OTHER_FORMATS = frozenset({"choices", "output", "outputs", "tool_calls", "contentBlockStart", "contentBlockDelta"})


class InvokeChunks(AwsEventStream):
    """Each event is in base64, as the `bytes` of a chunk."""

    def _read_event(self, name: str, frame: Frame) -> Frame:
        if "bytes" not in frame.data:
            return frame
        try:
            return Frame(frame.raw, base64.b64decode(frame.data["bytes"], validate=True))
        except (TypeError, ValueError):
            raise unreadable("a part of it is not base64") from None

    def _write_event(self, event: Json) -> tuple[str, Json]:
        return "chunk", {"bytes": base64.b64encode(jsontext.dumps(event)).decode()}


class InvokeRequest(MessagesRequest):
    def _read(self, path: str) -> Prompt:
        model = model_in(path)
        if _has_a_plain_input(self.body):
            # A text to embed may well be an agent's prompt, and nothing answers it.
            if "embed" in model or not asks_for_calls(self.body, ("prompt", "inputText"), self._text_calls):
                raise NotATurnError(self.raw)
            raise _refusal(model)
        if not is_claude(model) and (is_another_makers(model) or "anthropic_version" not in self.body):
            raise _refusal(model)
        prompt = super()._read(path)
        prompt.model, prompt.streamed = model, path.endswith("-stream")
        return prompt

    def _dialect_reader(self) -> Reader:
        return _InvokeReader(resumable="thread" in self.body)


class _InvokeReader(MessagesReader):
    def see(self, frame: Frame) -> bool:
        _refuse_other_formats(frame)
        return super().see(frame)

    def see_whole(self, frame: Frame) -> None:
        _refuse_other_formats(frame)
        super().see_whole(frame)

    def failure(self, error: ProxyError) -> list[Outgoing]:
        return [stream_error(error)]


def _refusal(model: str) -> ProxyError:
    return ProxyError(
        Cause.UNSUPPORTED,
        f'InvokeModel is refused for "{printable(model)}": its tool calls can be checked only in '
        "Anthropic's Messages format. Use Converse for this model.",
    )


def _has_a_plain_input(body: Json) -> bool:
    is_a_conversation = any(word in key.lower() for key in body for word in _CONVERSATIONS)
    return not is_a_conversation and not _PLAIN_INPUTS.isdisjoint(body)


def _refuse_other_formats(frame: Frame) -> None:
    """An ARN can stand for any model, and some ignore the fields that they do not know."""
    if not _OTHER_FORMATS.isdisjoint(frame.data):
        raise unreadable("it is not in Anthropic's Messages format")
