"""A Converse request."""

from collections.abc import Sequence
from typing import Any

from checkrein.core.conversation import Prompt
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.wire.bedrock.converse.content import HOSTED, is_cache_point, is_thinking, signature_of, text_holders
from checkrein.wire.bedrock.converse.reply import ConverseReader
from checkrein.wire.bedrock.converse.results import read_result, without_status, write_result
from checkrein.wire.bedrock.models import is_another_makers, is_claude, model_in
from checkrein.wire.history import History, remove_status_lines
from checkrein.wire.messages import limits
from checkrein.wire.messages.tools import is_hosted, kind_of
from checkrein.wire.reader import Reader
from checkrein.wire.request import Request
from checkrein.wire.tool_lists import DeclaredTool, listed_in

_NATIVE_FIELDS = "additionalModelRequestFields"  # Bedrock hands these to the model as they are.
_NO_MORE_TOOLS = "[checkrein] No more tools can be called. Give your final answer now."


class ConverseRequest(Request):
    def _read(self, path: str) -> Prompt:
        history, body = History(), self.body
        history.system(_said_in(body.get("system")))
        for message in self._entries():
            match message.get("role"):
                case "assistant":
                    _read_reply(message, history)
                case "system":
                    history.system(_said_in(message.get("content")))
                case _:
                    _read_user(message, history)
        tools, native = [each for each in as_objects(self._tools()) if not is_cache_point(each)], self._native
        choice, native_choice = self._tool_choices()
        return history.as_prompt(
            tools,
            model=model_in(path),
            streamed=path.endswith("-stream"),
            has_tools=any("toolSpec" in tool for tool in tools),
            needs_structure=bool(choice.keys() & {"any", "tool"})
            or native_choice.get("type") in ("any", "tool")
            or bool(as_object(body.get("outputConfig")).get("textFormat"))
            or bool(native.get("output_format") or as_object(native.get("output_config")).get("format")),
            max_output_tokens=as_count(self._sampling().get("maxTokens")),
            tool_count=len(tools),
            binds_thinking=history.has_signatures,
        )

    def extend(self, hidden: list[Json], last_id: str) -> None:
        super().extend(self._as_the_model_takes(hidden), last_id)

    def swap_entries(self, swaps: Sequence[tuple[list[Json], list[Json]]]) -> None:
        if not self._tools():  # Bedrock would refuse the hidden calls, as in a request for a summary.
            swaps = [(old, new) for old, new in swaps if not _has_tool_blocks(new)]
        super().swap_entries([(old, self._as_the_model_takes(new)) for old, new in swaps])

    def _as_the_model_takes(self, hidden: list[Json]) -> list[Json]:
        """Only Claude and Nova take a result's status."""
        model = self.prompt.model
        return list(map(without_status, hidden)) if is_another_makers(model) and ".nova" not in model else hidden

    def _write_result(self, source: Json, texts: list[str], note: str) -> None:
        write_result(source, texts, note)

    def _remove_status_lines(self) -> None:
        kept: list[Json] = []
        follows_a_gap = False
        for message in self._entries():
            content = message.get("content")
            if message.get("role") == "assistant":
                remove_status_lines(message, "content")
            rest = as_objects(message.get("content"))
            if message.get("content") is not content and all(
                is_thinking(each) or is_cache_point(each) for each in rest
            ):
                follows_a_gap = bool(kept)  # The wait was interrupted.
                continue
            if follows_a_gap and kept[-1].get("role") == message.get("role"):  # The roles have to alternate.
                kept[-1]["content"] = [*as_objects(kept[-1].get("content")), *rest]
            else:
                kept.append(message)
            follows_a_gap = False
        self.body["messages"] = kept

    @property
    def temperature(self) -> float | None:
        # With thinking on, Claude takes no temperature but its own.
        return super().temperature if self._thinking.get("type") in (None, "disabled") else None

    @property
    def least_output_tokens(self) -> int:
        return limits.least_output(self._limits())

    def _limit_output(self, tokens: int) -> None:
        limits.lower_output(self._limits(), tokens)
        self.body["inferenceConfig"] = self._sampling() | {"maxTokens": tokens}

    def _limits(self) -> Json:
        """As Messages has them, since the rules for a thinking budget are Claude's."""
        return {"max_tokens": self._sampling().get("maxTokens"), "thinking": self._thinking}

    def _turn_tools_off(self) -> None:
        """Converse has no choice of no tool, and refuses a history with calls unless the tools are declared."""
        as_object(self.body.get("toolConfig")).pop("toolChoice", None)
        if is_claude(self.prompt.model) or self.prompt.binds_thinking:
            self.body[_NATIVE_FIELDS] = self._native | {"tool_choice": {"type": "none"}}
            return
        if not _has_tool_blocks(self._entries()):
            self.body.pop("toolConfig", None)
        elif (last := self._entries()[-1]).get("role") == "user":
            # Some models take no text beside a result, so it goes inside the last one.
            results = [
                as_object(each["toolResult"]) for each in as_objects(last.get("content")) if "toolResult" in each
            ]
            holder = results[-1] if results else last
            holder["content"] = [*as_objects(holder.get("content")), {"text": _NO_MORE_TOOLS}]

    def hosted_tools(self) -> list[str]:
        system_tools = [as_object(tool["systemTool"]) for tool in as_objects(self._tools()) if "systemTool" in tool]
        kinds = [as_text(tool.get("name")) for tool in system_tools]
        kinds += [kind_of(tool) for tool in as_objects(self._native.get("tools")) if is_hosted(tool)]
        return [*kinds, "mcp"] if self._native.get("mcp_servers") else kinds

    def declared_tools(self) -> list[DeclaredTool]:
        tools = self._tools()
        return [
            DeclaredTool(spec, as_object(spec.get("inputSchema")).get("json"), tool, tools)
            for tool in as_objects(tools)
            if (spec := as_object(tool.get("toolSpec")))
        ]

    def _must_stay(self, tool: DeclaredTool) -> bool:
        """It is the only tool beside a cache point, or a message adds or removes it by name."""
        if all(each is tool.entry or is_cache_point(as_object(each)) for each in tool.siblings):
            return True
        blocks = (block for message in self._entries() for block in as_objects(message.get("content")))
        changes = (as_object(block.get("toolAddition") or block.get("toolRemoval")) for block in blocks)
        return any(as_object(change.get("tool")).get("name") == tool.name for change in changes)

    def _tool_choices(self) -> list[Any]:
        choice = as_object(self.body.get("toolConfig")).get("toolChoice")
        return [as_object(choice), as_object(self._native.get("tool_choice"))]

    def _dialect_reader(self) -> Reader:
        return ConverseReader(agents_tools=self.tool_schemas)

    def _sampling(self) -> Json:
        return as_object(self.body.get("inferenceConfig"))

    def _entries(self) -> list[Json]:
        """A stored prompt, named in place of a model, has messages of its own."""
        return [] if "messages" not in self.body and ":prompt/" in self._path else super()._entries()

    def _tools(self) -> list[Any]:
        return listed_in(as_object(self.body.get("toolConfig")), "tools")

    @property
    def _native(self) -> Json:
        return as_object(self.body.get(_NATIVE_FIELDS))

    @property
    def _thinking(self) -> Json:
        return as_object(self._native.get("thinking") or self._native.get("reasoning_config"))


def _has_tool_blocks(messages: list[Json]) -> bool:
    blocks = (block for message in messages for block in as_objects(message.get("content")))
    return any("toolUse" in block or "toolResult" in block for block in blocks)


def _said_in(content: Any) -> list[Json]:
    """The texts and attachments among some blocks."""
    blocks = (block for block in as_objects(content) if not (is_cache_point(block) or "toolResult" in block))
    return [each for block in blocks for each in text_holders(block) or [block]]


def _read_reply(message: Json, history: History) -> None:
    history.model(_said_in(message.get("content")))
    history.place_reply(message)
    for block in as_objects(message.get("content")):
        if (use := as_object(block.get("toolUse"))) and use.get("type") != HOSTED:
            history.call(use.get("toolUseId"), use.get("name"), use.get("input"))
        history.add_signature(signature_of(block))


def _read_user(message: Json, history: History) -> None:
    for block in as_objects(message.get("content")):
        if result := as_object(block.get("toolResult")):
            read_result(result, history)
    history.user(_said_in(message.get("content")))
