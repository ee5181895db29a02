"""A request to Ollama's /api/chat. Its messages and tools are nearly those of Chat Completions."""

from checkrein.core.conversation import Prompt
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.wire.chat.request import ChatRequest
from checkrein.wire.dialect import NotATurnError
from checkrein.wire.history import History
from checkrein.wire.ollama.reply import OllamaReader
from checkrein.wire.plain_prompts import asks_for_calls
from checkrein.wire.reader import Reader
from checkrein.wire.tool_lists import listed_in

_FIELDS = frozenset({"model", "messages", "tools", "options", "format", "stream"})


class OllamaRequest(ChatRequest):
    def _read(self, path: str) -> Prompt:
        if path.endswith("/api/generate"):
            raise self._what_becomes_of_a_plain_prompt()
        history, body = History(), self.body
        for key in body.keys() - _FIELDS:
            if key.casefold() in _FIELDS:  # Ollama would read it, and no rule would.
                raise ProxyError(Cause.BAD_REQUEST, f'Write "{key}" as "{key.casefold()}".')
        for message in self._entries():
            _read_message(message, history)
        tools = as_objects(body.get("tools"))
        return history.as_prompt(
            tools,
            model=as_text(body.get("model")),
            streamed=body.get("stream") is not False,
            has_tools=bool(tools),
            needs_structure=bool(body.get("format")),
            max_output_tokens=as_count(self._sampling().get("num_predict")),
            tool_count=len(tools),
        )

    def _what_becomes_of_a_plain_prompt(self) -> ProxyError:
        if not asks_for_calls(self.body, ("prompt", "template"), self._text_calls):
            return NotATurnError(self.raw)
        return ProxyError(
            Cause.UNSUPPORTED,
            "This prompt asks for tool calls, which cannot be checked on /api/generate. Use /api/chat, as LangChain's "
            "ChatOllama and litellm's ollama_chat/ do. If it is no agent's, set \"text_calls: off\" in the policy.",
        )

    @property
    def least_output_tokens(self) -> int:
        return 1

    def may_exceed(self, tokens: int) -> bool:
        return not 0 < self.prompt.max_output_tokens <= tokens

    def _limit_output(self, tokens: int) -> None:
        self.body["options"] = self._sampling() | {"num_predict": tokens}

    def _turn_tools_off(self) -> None:
        """Ollama has no choice of tool, and takes a history with calls though none is declared."""
        self.body.pop("tools", None)

    def hosted_tools(self) -> list[str]:
        return []

    def ask_for_usage(self) -> None:
        """The last line always has it."""

    def _dialect_reader(self) -> Reader:
        return OllamaReader()

    def _sampling(self) -> Json:
        return as_object(self.body.get("options"))

    def _entries(self) -> list[Json]:
        """A request with no messages loads or unloads the model."""
        return [] if self.body.get("messages") is None else super()._entries()


def _read_message(message: Json, history: History) -> None:
    images = [{"image": image} for image in listed_in(message, "images")]
    content = [{"text": as_text(message.get("content"))}, *images]
    match as_text(message.get("role")).lower():
        case "tool":
            history.result(
                message.get("tool_call_id"), message.get("tool_name") or message.get("name"), content, message
            )
        case "assistant":
            history.model(message.get("content"))
            history.place_reply(message)
            for call in as_objects(message.get("tool_calls")):
                function = as_object(call.get("function"))
                history.call(call.get("id"), function.get("name"), function.get("arguments"))
        case "system":
            history.system(content)
        case _:
            history.user(content)
