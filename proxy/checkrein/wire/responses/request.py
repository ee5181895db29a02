"""A Responses request."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise, takewhile

from checkrein.core.conversation import Prompt, Withheld
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.core.notices import find_notice, has_status_line, without_status_lines
from checkrein.wire.history import History, remove_status_lines, split_content, write_content
from checkrein.wire.openai_shapes import forces_a_tool
from checkrein.wire.reader import Reader
from checkrein.wire.request import Request
from checkrein.wire.responses import items
from checkrein.wire.responses.reply import ResponsesReader
from checkrein.wire.responses.tools import added_tools, referenced_names
from checkrein.wire.tool_lists import DeclaredTool, is_deferred, listed_in

_IN_PLACE_OF_INPUT = ("prompt", "previous_response_id", "conversation")
_REFERENCED_NOTICE = "[checkrein] A tool call was denied here. No tool call in this reply was run."


class ResponsesRequest(Request):
    _HISTORY = "input"

    def _read(self, path: str) -> Prompt:
        history, body = History(), self.body
        if body.get("conversation") and not self.conversation:
            raise ProxyError(Cause.BAD_REQUEST, 'A "conversation" must be an id, or an object with one.')
        history.system(body.get("instructions"))
        for item in self._entries():
            _read_item(item, history)
        tools = self._tools()
        answer_format = as_object(as_object(body.get("text")).get("format"))
        return history.as_prompt(
            tools,
            model=as_text(body.get("model")),
            continues=self._continues,
            streamed=bool(body.get("stream")),
            has_tools=bool(tools),
            needs_structure=forces_a_tool(body.get("tool_choice")) or items.kind_of(answer_format).startswith("json"),
            max_output_tokens=as_count(body.get("max_output_tokens")),
            tool_count=sum(len(as_objects(tool.get("tools"))) or 1 for tool in tools),
            binds_thinking="claude" in as_text(body.get("model")) and history.has_signatures,
        )

    @property
    def runs_in_background(self) -> bool:
        return bool(self.body.get("background"))

    @property
    def conversation(self) -> str:
        written = self.body.get("conversation")
        return as_text(written) or as_text(as_object(written).get("id"))

    @property
    def is_warm_up(self) -> bool:
        options = as_object(self.body.get("prompt_cache_options"))
        return self.body.get("generate") is False or options.get("prewarm") is True

    @property
    def _continues(self) -> str:
        return as_text(self.body.get("previous_response_id")) or self.conversation

    @property
    def _is_resumable(self) -> bool:
        return self.body.get("store") is not False or self.runs_in_background or bool(self.conversation)

    @property
    def _must_continue_the_attempt(self) -> bool:
        """Whether the provider cannot go back to where the agent's request began."""
        return bool(self.conversation)

    def extend(self, hidden: list[Json], last_id: str) -> None:
        if not self._must_continue_the_attempt:
            super().extend(hidden, last_id)
            return
        self._mark_edited()
        self.body["input"] = list(takewhile(_is_feedback, reversed(hidden)))[::-1]
        if not self.conversation:
            self.continue_from(last_id)

    def _write_result(self, source: Json, texts: list[str], note: str) -> None:
        if streams := _shell_streams(source):
            texts = [""] * (len(streams) - len(texts)) + texts
            texts[-1] += note
            for (output, name), text in zip(streams, texts, strict=True):
                output[name] = text
        elif isinstance(source.get("output"), str | list):
            write_content(source, "output", texts, note, "input_text")

    def repair(self, withheld: Sequence[Withheld]) -> None:
        super().repair(withheld)
        if any(map(_is_status_message, self._possibly_ours())):  # One that is only referred to by id.
            self._mark_edited()
            self._remove_status_lines()
        if withheld or any(_is_notice(item, self.worded_notices) for item in self._possibly_ours()):
            self._mark_edited()
            answered = {items.call_id(item) for item in self._entries() if items.is_result(item)}
            answers = [items.answer_to(call) for call in withheld if call.id not in answered]
            self.body["input"] = [*answers, *_without_orphans(self._entries(), self.worded_notices)]

    def _possibly_ours(self) -> list[Json]:
        """What we wrote into a reply comes back as the model's message, or under an id of ours."""
        return [item for item in self._entries() if "id" in item or item.get("role") == "assistant"]

    def _remove_status_lines(self) -> None:
        kept: list[Json] = []
        for item, following in pairwise([*self._entries(), {"role": "user"}]):
            if not _is_status_message(item):
                if item.get("role") == "assistant":  # A line about steering can head the model's own message.
                    remove_status_lines(item, "content")
                kept.append(item)
            elif following.get("role") in ("user", "developer", "system"):  # The wait was interrupted: no call came.
                _drop_trailing_reasoning(kept)
        self.body["input"] = kept

    @property
    def is_compaction(self) -> bool:
        return self._path.endswith("/compact")

    def may_exceed(self, tokens: int) -> bool:
        return self.body.get("max_output_tokens") != 0 and super().may_exceed(tokens)

    def _limit_output(self, tokens: int) -> None:
        self.body["max_output_tokens"] = tokens

    def _turn_tools_off(self) -> None:
        self.body["tool_choice"] = "none"

    def hosted_tools(self) -> list[str]:
        offered = [*self._tools(), *added_tools(self._entries())]
        kinds = [items.kind_of(tool) for tool in offered if items.is_hosted_tool(tool)]
        return [*kinds, "multi_agent"] if as_object(self.body.get("multi_agent")).get("enabled") else kinds

    def declared_tools(self) -> list[DeclaredTool]:
        places = [(holder, "") for holder in self._tool_holders()]
        places += [(tool, as_text(tool.get("name"))) for tool in self._tools() if "tools" in tool]
        return [
            DeclaredTool(tool, tool.get("parameters"), tool, listed_in(holder, "tools"), namespace)
            for holder, namespace in places
            for tool in as_objects(holder.get("tools"))
            if items.kind_of(tool) in ("function", "custom")
        ]

    def _must_stay(self, tool: DeclaredTool) -> bool:
        if tool.name in self._referenced:
            return True
        if not (is_deferred(tool.entry) and self._has_hosted_search):
            return False
        # The provider's search is refused if it has nothing to find.
        declared = (each for outer in self._tools() for each in (outer, *as_objects(outer.get("tools"))))
        return not any(is_deferred(each) for each in declared if each is not tool.entry)

    @cached_property
    def _referenced(self) -> set[str]:
        return referenced_names(self._entries())

    @cached_property
    def _has_hosted_search(self) -> bool:
        return "tool_search" in self.hosted_tools()

    def continue_from(self, reply_id: str) -> None:
        self._mark_edited()
        self.body["previous_response_id"] = reply_id

    def _dialect_reader(self) -> Reader:
        return ResponsesReader(resumable=self._is_resumable)

    def _tool_holders(self) -> list[Json]:
        # Codex declares its tools among the input.
        return [self.body, *(item for item in self._entries() if item.get("type") == "additional_tools")]

    def _tools(self) -> list[Json]:
        return [tool for holder in self._tool_holders() for tool in as_objects(holder.get("tools"))]

    def _entries(self) -> list[Json]:
        written = self.body.get("input")
        if isinstance(written, str):
            return [{"role": "user", "content": written}]
        if written is None and (any(map(self.body.get, _IN_PLACE_OF_INPUT)) or self.is_warm_up):
            return []
        return super()._entries()


def _read_item(item: Json, history: History) -> None:
    role, kind = item.get("role"), items.kind_of(item)
    if role in ("system", "developer"):
        history.system(item.get("content"))
    elif role == "assistant":
        history.model(item.get("content"), item.get("id"))
        history.place_reply(item)
    elif role or kind == "agent_message":
        history.user(item.get("content"))
    elif kind == "shell_call_output" and not items.is_hosted_result(item):
        content = [{"text": output[name]} for output, name in _shell_streams(item)] or item.get("output")
        history.result(items.call_id(item), None, content, item, _has_shell_failed(item))
    elif items.is_result(item) and not items.is_hosted_result(item):
        history.result(items.call_id(item), None, item.get("output"), item, item.get("status") == "failed")
    elif items.is_call(item):
        history.call(items.call_id(item), items.call_name(item), items.call_arguments(item), item.get("namespace"))
        history.place_reply(item)
    elif not kind.startswith(("compaction", "additional_tools", "configuration_update")):
        history.model(item_id=item.get("id") if _is_reference(item) else None)
        history.place_reply(item)
        if _is_reasoning(item):
            history.add_signature(item.get("encrypted_content") or item.get("id"))


def _shell_streams(item: Json) -> list[tuple[Json, str]]:
    if items.kind_of(item) != "shell_call_output":
        return []
    outputs = as_objects(item.get("output"))
    return [(each, name) for each in outputs for name in ("stdout", "stderr") if isinstance(each.get(name), str)]


def _has_shell_failed(result: Json) -> bool:
    outcomes = [as_object(each.get("outcome")) for each in as_objects(result.get("output"))]
    return result.get("status") == "failed" or any(
        each.get("exit_code") or each.get("type") == "timeout" for each in outcomes
    )


def _is_feedback(item: Json) -> bool:
    return item.get("role") == "user" or (items.is_result(item) and not items.is_hosted_result(item))


def _is_reference(item: Json) -> bool:
    return items.kind_of(item) == "item_reference" or item.keys() == {"id"}


def _is_notice(item: Json, worded: Sequence[str]) -> bool:
    if as_text(item.get("id")).startswith(items.NOTICE_ID_PREFIX):
        return True
    # Some clients drop the ids.
    texts = split_content(item.get("content"))[0] if item.get("role") == "assistant" else []
    return any(find_notice(text, worded) == text.strip() != "" for text in texts[:1])


def _is_reasoning(item: Json) -> bool:
    return items.kind_of(item) == "reasoning" or (_is_reference(item) and as_text(item.get("id")).startswith("rs_"))


def _is_status_message(item: Json) -> bool:
    texts = split_content(item.get("content"))[0] if item.get("role") == "assistant" else []
    is_only_the_line = any(has_status_line(text) and not without_status_lines(text).strip() for text in texts[:1])
    return is_only_the_line or as_text(item.get("id")).startswith(items.WAITING_ID_PREFIX)


def _drop_trailing_reasoning(history: list[Json]) -> bool:
    length = len(history)
    while history and _is_reasoning(history[-1]):
        history.pop()
    return len(history) < length


def _without_orphans(history: list[Json], worded: Sequence[str]) -> list[Json]:
    """The provider refuses reasoning without the call that followed it, and any id that it did not issue."""
    kept: list[Json] = []
    reasoning_dropped = False
    for item in history:
        if _is_notice(item, worded):
            reasoning_dropped |= _drop_trailing_reasoning(kept)
            item = (
                {"role": "assistant", "content": _REFERENCED_NOTICE} if _is_reference(item) else items.without_id(item)
            )
        elif item.get("role") == "assistant" and reasoning_dropped:
            item = items.without_id(item)  # With its id, the provider would look for the reasoning.
        else:
            reasoning_dropped = False
        kept.append(item)
    return kept
