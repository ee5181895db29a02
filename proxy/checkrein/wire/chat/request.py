"""A Chat Completions request."""

import re

from checkrein.core.conversation import Prompt
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.wire.chat import hosted, limits
from checkrein.wire.chat.reply import ChatReader
from checkrein.wire.history import History, remove_status_lines
from checkrein.wire.openai_shapes import forces_a_tool
from checkrein.wire.reader import Reader
from checkrein.wire.request import Request
from checkrein.wire.tool_lists import DeclaredTool, listed_in

_FALLBACKS = ("models", "fallbacks", "context_window_fallbacks", "content_policy_fallbacks")
_AZURE_PATH = re.compile(r"/deployments/|^/openai/v1/")


class ChatRequest(Request):
    # `ask_for_usage` sets these, so that its edit can be undone.
    _asks_for_usage = False
    _body_without_usage: Json
    _was_edited_before: bool

    def _read(self, path: str) -> Prompt:
        history, body = History(), self.body
        for message in self._entries():
            match message.get("role"):
                case "tool" | "function":
                    tool = None if message.get("tool_call_id") else message.get("name")
                    history.result(message.get("tool_call_id"), tool, message.get("content"), message)
                case "assistant":
                    _read_reply(message, history)
                case "system" | "developer":
                    history.system(message.get("content"))
                case role if role != "user" and self._is_reply(message):
                    _read_reply(message, history)
                case _:
                    history.user(message.get("content"))
        tools = body.get("tools") or body.get("functions")
        return history.as_prompt(
            tools,
            model=as_text(body.get("model")) or path.partition("/deployments/")[2].partition("/")[0],
            streamed=bool(body.get("stream")) and body["stream"] not in ("false", "False", "0"),
            has_tools=bool(tools),
            needs_structure=forces_a_tool(body.get("tool_choice") or body.get("function_call"))
            or as_text(as_object(body.get("response_format")).get("type")).startswith("json"),
            max_output_tokens=as_count(body.get("max_completion_tokens") or body.get("max_tokens")),
            tool_count=len(as_objects(tools)),
            # Gateways pass Claude's thinking on in this dialect.
            binds_thinking=history.has_signatures,
        )

    def _is_reply(self, entry: Json) -> bool:
        """Ollama repeats the role in each chunk, and OpenAI's SDK joins them: "assistantassistant"."""
        role = as_text(entry.get("role"))
        return role.startswith("assistant") and not role.replace("assistant", "")

    def _remove_status_lines(self) -> None:
        kept = []
        for message in self.body["messages"]:
            if self._is_reply(message) and not remove_status_lines(message, "content"):
                message["content"] = None
                if not (message.get("tool_calls") or message.get("function_call")):  # The wait was interrupted.
                    continue
            kept.append(message)
        self.body["messages"] = kept

    @property
    def least_output_tokens(self) -> int:
        return limits.least_output(self.body)

    def may_exceed(self, tokens: int) -> bool:
        return limits.exceeds(self.body, tokens)

    def _limit_output(self, tokens: int) -> None:
        # OpenAI's reasoning models refuse the older key, and many other hosts do not know the newer.
        # On Azure, a deployment's name does not say which model it is.
        is_openai = re.match(r"(ft:|azure/)?(gpt-|o\d)", self.prompt.model) or _AZURE_PATH.search(self._path)
        limits.lower_output(self.body, tokens, "max_completion_tokens" if is_openai else "max_tokens")

    def _turn_tools_off(self) -> None:
        self.body["tool_choice" if self.body.get("tools") else "function_call"] = "none"

    def hosted_tools(self) -> list[str]:
        return hosted.hosted_tools(self.body, [self.prompt.model, *self._fallback_models()])

    def _fallback_models(self) -> list[str]:
        """OpenRouter and Vercel's gateway take `models`, and LiteLLM has a list for each cause of failure."""
        gateway = as_object(as_object(self.body.get("providerOptions")).get("gateway"))
        entries = [each for holder in (self.body, gateway) for key in _FALLBACKS for each in listed_in(holder, key)]
        names = []
        for entry in entries:
            # A name, a model with settings of its own, or a map from a model to the names that replace it.
            fields = as_object(entry)
            mapped = [] if "model" in fields else [name for key in fields for name in listed_in(fields, key)]
            names += [entry, fields.get("model"), *mapped]
        return list(dict.fromkeys(filter(None, map(as_text, names))))

    def declared_tools(self) -> list[DeclaredTool]:
        tools, legacy = listed_in(self.body, "tools"), listed_in(self.body, "functions")
        places = [(as_object(each.get("function") or each.get("custom")), each, tools) for each in as_objects(tools)]
        places += [(each, each, legacy) for each in as_objects(legacy)]
        return [DeclaredTool(own, own.get("parameters"), entry, among) for own, entry, among in places if own]

    def ask_for_usage(self) -> None:
        options = as_object(self.body.get("stream_options"))
        if self.prompt.streamed and not options.get("include_usage"):
            self._asks_for_usage = True
            self._body_without_usage, self._was_edited_before = self.body, self._edited
            self.body = self.body | {"stream_options": options | {"include_usage": True}}
            self._mark_edited()

    def take_back_usage_request(self, error_body: bytes) -> bool:
        if not self._asks_for_usage or not (b"stream_options" in error_body or b"include_usage" in error_body):
            return False
        self._asks_for_usage = False
        self.body, self._edited = self._body_without_usage, self._was_edited_before
        return True

    def _dialect_reader(self) -> Reader:
        return ChatReader(hides_usage=self._asks_for_usage)


def _read_reply(message: Json, history: History) -> None:
    history.model(message.get("content"))
    history.place_reply(message)
    if details := message.get("reasoning_details") or message.get("thinking_blocks"):
        for detail in as_objects(details):
            history.add_signature(detail.get("signature"))
    for call in as_objects(message.get("tool_calls")):
        if (function := as_object(call.get("function"))).get("name"):
            history.call(call.get("id"), function["name"], function.get("arguments"))
        else:
            custom = as_object(call.get("custom"))
            history.call(call.get("id"), custom.get("name"), {"input": custom.get("input")})
    if "function_call" in message and (legacy := as_object(message["function_call"])).get("name"):
        history.call("", legacy["name"], legacy.get("arguments"))
