"""A Messages request."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from checkrein.core.conversation import Prompt, Withheld
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.core.notices import find_notice
from checkrein.wire.history import History, remove_status_lines
from checkrein.wire.messages import limits
from checkrein.wire.messages.blocks import blocks_of, is_thinking, takes_no_text, tool_result
from checkrein.wire.messages.reply import MessagesReader
from checkrein.wire.messages.tools import is_hosted, kind_of, offered_tools, without_references
from checkrein.wire.reader import Reader
from checkrein.wire.request import Request
from checkrein.wire.tool_lists import DeclaredTool, is_deferred, listed_in

_HOSTED_CALLS = ("server_tool_use", "mcp_tool_use")


class MessagesRequest(Request):
    def _read(self, path: str) -> Prompt:
        history, body = History(), self.body
        history.system(body.get("system"))
        for message in self._entries():
            match message.get("role"):
                case "assistant":
                    _read_reply(message, history)
                case "system":
                    history.system(message.get("content"))
                case _:
                    _read_user(message, history)
        tools = as_objects(body.get("tools"))
        return history.as_prompt(
            tools,
            model=as_text(body.get("model")) or path.rpartition("/models/")[2].partition(":")[0],
            continues=as_text(as_object(body.get("thread")).get("previous_message_id")),
            streamed=bool(body.get("stream")),
            has_tools=not all(map(is_hosted, tools)),
            needs_structure=as_object(body.get("tool_choice")).get("type") in ("any", "tool")
            or bool(body.get("output_format") or as_object(body.get("output_config")).get("format")),
            max_output_tokens=as_count(body.get("max_tokens")),
            tool_count=len(tools),
            binds_thinking=history.has_signatures,
            resume_token=as_text(as_object(body.get("resumption")).get("token")),
        )

    def _write_result(self, source: Json, texts: list[str], note: str) -> None:
        if not takes_no_text(source):
            super()._write_result(source, texts, note)
        elif text := ("".join(texts) + note).strip():
            blocks = self._content_for_notes[id(source)]
            end = max(at for at, block in enumerate(blocks) if _is_result(block)) + 1
            blocks.insert(end, {"type": "text", "text": text})

    @cached_property
    def _content_for_notes(self) -> dict[int, list[Json]]:
        """For each result, the content that has the last result of its turn, since text may only follow them all."""
        places: dict[int, list[Json]] = {}
        last: list[Json] = []
        for message in reversed(self._entries()):
            if message.get("role") == "assistant":
                last = []
            elif results := list(filter(_is_result, blocks_of(message))):
                message["content"] = blocks_of(message)
                last = last or message["content"]
                places |= dict.fromkeys(map(id, results), last)
        return places

    def repair(self, withheld: Sequence[Withheld]) -> None:
        super().repair(withheld)
        if withheld:
            self._answer_withheld(withheld)
        if any(find_notice(text, self.worded_notices) for each in self.prompt.rounds for text in each.reply_text):
            self._drop_stranded_hosted_calls()

    @property
    def temperature(self) -> float | None:
        # With thinking on, the provider takes no temperature but its own.
        return super().temperature if as_object(self.body.get("thinking")).get("type") in (None, "disabled") else None

    def other_models(self) -> list[str]:
        advisors = [as_text(tool.get("model")) for tool in offered_tools(self.body) if is_hosted(tool)]
        return list(dict.fromkeys([*super().other_models(), *filter(None, advisors)]))

    def _remove_status_lines(self) -> None:
        kept = []
        for message in self.body["messages"]:
            content = message.get("content")
            if message.get("role") == "assistant":
                remove_status_lines(message, "content")
            # An interrupted wait can leave nothing but thinking, which may not end a message.
            if message.get("content") is content or not all(map(is_thinking, blocks_of(message))):
                kept.append(message)
        self.body["messages"] = kept

    @property
    def least_output_tokens(self) -> int:
        return limits.least_output(self.body)

    def may_exceed(self, tokens: int) -> bool:
        return limits.exceeds(self.body, tokens)

    def _limit_output(self, tokens: int) -> None:
        limits.lower_output(self.body, tokens)

    def _turn_tools_off(self) -> None:
        self.body["tool_choice"] = {"type": "none"}

    def hosted_tools(self) -> list[str]:
        kinds = [kind_of(tool) for tool in offered_tools(self.body) if is_hosted(tool)]
        return [*kinds, "mcp"] if self.body.get("mcp_servers") else kinds

    def declared_tools(self) -> list[DeclaredTool]:
        tools = listed_in(self.body, "tools")
        return [
            DeclaredTool(each, each.get("input_schema"), each, tools)
            for each in as_objects(tools)
            if not is_hosted(each) and kind_of(each) != "wait"  # A result that is still running needs that one.
        ]

    def edit_tools(self, hidden: Collection[str], notes: Mapping[str, str]) -> None:
        super().edit_tools(hidden, notes)
        if hidden:
            gone = set(hidden) - {as_text(tool.get("name")) for tool in offered_tools(self.body)}
            self.body["messages"] = without_references(self.body["messages"], gone)

    def _must_stay(self, tool: DeclaredTool) -> bool:
        """The provider refuses a list in which every tool is deferred."""
        others = (as_object(each) for each in tool.siblings if each is not tool.entry)
        return not is_deferred(tool.entry) and all(map(is_deferred, others))

    def use_container(self, container: str) -> None:
        self._mark_edited()
        written = self.body.get("container")
        self.body["container"] = written | {"id": container} if isinstance(written, dict) else container

    def extend(self, hidden: list[Json], last_id: str) -> None:
        as_object(self.body.get("resumption")).pop("token", None)  # It was for the first attempt.
        if not self.body.get("thread"):
            super().extend(hidden, last_id)
            return
        # The provider's thread has all but our last answer, and takes its tools and instructions only once.
        self.body = {key: value for key, value in self.body.items() if key not in ("system", "tools")}
        self.body["messages"] = hidden[-1:]
        self.continue_from(last_id)

    def continue_from(self, reply_id: str) -> None:
        self._mark_edited()
        self.body["thread"] = as_object(self.body["thread"]) | {"type": "continue", "previous_message_id": reply_id}

    def _dialect_reader(self) -> Reader:
        return MessagesReader(resumable="thread" in self.body)

    def _answer_withheld(self, withheld: Sequence[Withheld]) -> None:
        """The provider's copy of the thread ends in the calls, and their results must come first."""
        messages = self.body["messages"]
        if not messages or messages[0].get("role") != "user":
            messages.insert(0, {"role": "user", "content": []})
        results = [tool_result(call.id, call.namespace, call.explanation, is_error=True) for call in withheld]
        messages[0]["content"] = results + blocks_of(messages[0])
        self._mark_edited()

    def _drop_stranded_hosted_calls(self) -> None:
        """A hosted tool that was waiting on a denied call never got its result, which the provider demands."""
        messages = [message for message in self.body["messages"] if isinstance(message.get("content"), list)]
        answered = {as_text(block.get("tool_use_id")) for message in messages for block in blocks_of(message)}
        denials = [at for at, message in enumerate(messages) if _has_notice(message, self.worded_notices)]
        for message in messages[: max(denials, default=-1) + 1]:
            blocks = blocks_of(message)
            kept = [
                each for each in blocks if each.get("type") not in _HOSTED_CALLS or as_text(each.get("id")) in answered
            ]
            if kept and len(kept) < len(blocks):
                message["content"] = kept
                self._mark_edited()


def _is_result(block: Json) -> bool:
    return block.get("type") == "tool_result"


def _has_notice(message: Json, worded: Sequence[str]) -> bool:
    texts = (as_text(block.get("text")) for block in blocks_of(message))
    return message.get("role") == "assistant" and any(find_notice(text, worded) for text in texts)


def _read_reply(message: Json, history: History) -> None:
    history.model(content := message.get("content"))
    history.place_reply(message)
    for block in as_objects(content):
        if block.get("type") == "tool_use":
            history.call(block.get("id"), block.get("name"), block.get("input"), block.get("toolset_name"))
        elif is_thinking(block):
            history.add_signature(block.get("signature") or block.get("data"))


def _read_user(message: Json, history: History) -> None:
    blocks, written = blocks_of(message), []
    for block in blocks:
        if _is_result(block):
            failed = bool(block.get("is_error")) or block.get("status") == "failed"
            history.result(block.get("tool_use_id"), None, block.get("content"), block, failed)
        else:
            written.append(block)
    if written or not blocks:
        history.user(written)
