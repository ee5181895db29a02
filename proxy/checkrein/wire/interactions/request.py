"""A request that creates an interaction."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from checkrein.core.conversation import Prompt, Withheld
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.wire.history import History, remove_status_lines, write_content
from checkrein.wire.interactions import steps
from checkrein.wire.interactions.reply import InteractionsReader
from checkrein.wire.json_results import as_json_text, value_or_text
from checkrein.wire.reader import Reader
from checkrein.wire.request import Request
from checkrein.wire.tool_lists import DeclaredTool, is_deferred, listed_in

_CONTENT = ("text", "image", "audio", "video", "document")
_FROM_THE_AGENT = ("user_input", "function_result")


class InteractionsRequest(Request):
    _HISTORY = "input"
    _is_extended = False

    def _read(self, path: str) -> Prompt:
        history, body = History(), self.body
        history.system(body.get("system_instruction"))
        for step in self._entries():
            _read_step(step, history)
        tools, choice = as_objects(body.get("tools")), self._sampling().get("tool_choice")
        mode = as_text(choice) or as_text(as_object(as_object(choice).get("allowed_tools")).get("mode"))
        return history.as_prompt(
            tools,
            model=as_text(body.get("model") or body.get("agent")).removeprefix("models/"),
            continues=as_text(body.get("previous_interaction_id")),
            streamed=bool(body.get("stream")),
            has_tools=not all(map(_is_hosted, tools)),
            needs_structure=mode.lower() == "any"
            or "json" in as_text(body.get("response_mime_type"))
            or any(map(_is_json_format, as_objects(body.get("response_format")))),
            max_output_tokens=as_count(self._sampling().get("max_output_tokens")),
            tool_count=len(tools),
            resume_token=as_text(body.get("continuation_token")),
        )

    @property
    def runs_in_background(self) -> bool:
        return bool(self.body.get("background"))

    def repair(self, withheld: Sequence[Withheld]) -> None:
        super().repair(withheld)
        if withheld:
            self._mark_edited()
            results = [steps.function_result(call.id, call.name, call.explanation, is_error=True) for call in withheld]
            self.body["input"] = [*results, *self._entries()]

    def extend(self, hidden: list[Json], last_id: str) -> None:
        self.body.pop("continuation_token", None)  # It was for the first attempt.
        self._is_extended = True
        if not (self.prompt.continues and self._is_stored and last_id):
            super().extend(hidden, last_id)
            return
        # The provider has all but our last answer.
        replied = [at for at, step in enumerate(hidden) if steps.kind_of(step) not in _FROM_THE_AGENT]
        self.body["input"] = hidden[replied[-1] + 1 :] if replied else hidden[-1:]
        self.continue_from(last_id)

    def continue_from(self, reply_id: str) -> None:
        self._mark_edited()
        self.body["previous_interaction_id"] = reply_id

    def _write_result(self, source: Json, texts: list[str], note: str) -> None:
        if _is_json_result(source.get("result")):
            source["result"] = value_or_text("".join(texts) + note)
        else:
            write_content(source, "result", texts, note, "text")

    def _remove_status_lines(self) -> None:
        self.body["input"] = [
            step for step in self._entries() if not steps.is_output(step) or remove_status_lines(step, "content")
        ]

    def _is_reply(self, entry: Json) -> bool:
        return steps.is_output(entry) or super()._is_reply(entry)

    def may_exceed(self, tokens: int) -> bool:
        return not self._is_for_an_agent and super().may_exceed(tokens)

    def _limit_output(self, tokens: int) -> None:
        self.body["generation_config"] = self._sampling() | {"max_output_tokens": tokens}

    def _turn_tools_off(self) -> None:
        if self._is_for_an_agent:
            self.body.pop("tools", None)
        else:
            self.body["generation_config"] = self._sampling() | {"tool_choice": "none"}

    def hosted_tools(self) -> list[str]:
        added = [tool for step in self._entries() for tool in as_objects(step.get("added_tools"))]
        kinds = [steps.kind_of(tool) for tool in (*as_objects(self.body.get("tools")), *added) if _is_hosted(tool)]
        if "mcp_server" in kinds:
            kinds.append("mcp")
        # Either comes with tools that the request does not list.
        return kinds + [key for key in ("agent", "environment") if self.body.get(key)]

    def declared_tools(self) -> list[DeclaredTool]:
        tools = listed_in(self.body, "tools")
        return [
            DeclaredTool(tool, tool.get("parameters"), tool, tools)
            for tool in as_objects(tools)
            if steps.kind_of(tool) == "function"
        ]

    def _must_stay(self, tool: DeclaredTool) -> bool:
        """A search needs something to find."""
        return is_deferred(tool.entry) and sum(map(is_deferred, as_objects(tool.siblings))) == 1

    def _tool_choices(self) -> list[Any]:
        return [self._sampling().get("tool_choice")]

    def _dialect_reader(self) -> Reader:
        return InteractionsReader(self._is_stored, may_continue=not self._is_extended)

    def _sampling(self) -> Json:
        return as_object(self.body.get("generation_config"))

    def _entries(self) -> list[Json]:
        """The input as steps. It may also be a text, one object, or a list of the user's content."""
        written = self.body.get("input")
        if isinstance(written, str):
            return [steps.with_text("user_input", written)]
        if written is None and (self.body.get("previous_interaction_id") or self.body.get("continuation_token")):
            return []
        entries: list[Json] = []
        listed = [written] if isinstance(written, dict) else super()._entries()
        for is_content, run in groupby(listed, lambda each: steps.kind_of(each) in _CONTENT):
            members = list(run)
            entries += [{"type": "user_input", "content": members}] if is_content else members
        return entries

    @property
    def _is_stored(self) -> bool:
        return self.body.get("store") is not False or self.runs_in_background

    @property
    def _is_for_an_agent(self) -> bool:
        """One of Google's own agents, which take no `generation_config`."""
        return bool(self.body.get("agent")) and not self.body.get("model")


def _read_step(step: Json, history: History) -> None:
    kind, content = steps.kind_of(step), step.get("content")
    if kind == "function_result":
        _read_result(step, history)
    elif kind == "system_input":
        history.system(content)
    elif kind == "user_input" or (not kind and step.get("role") != "model"):
        parts = as_objects(content)
        for result in (part for part in parts if steps.kind_of(part) == "function_result"):
            _read_result(result, history)
        history.user(as_text(content) or [part for part in parts if steps.kind_of(part) != "function_result"])
    else:
        history.model(content)
        history.place_reply(step)
        history.add_signature(step.get("signature") if steps.is_thought(step) else "")
        for call in steps.calls_in(step):
            history.call(call.get("id"), steps.call_name(call), call.get("arguments"))


def _read_result(step: Json, history: History) -> None:
    result = step.get("result")
    content = as_json_text(result) if _is_json_result(result) else result
    history.result(step.get("call_id"), step.get("name"), content, step, bool(step.get("is_error")))


def _is_json_result(result: object) -> bool:
    """A result is a text, a list of content, or any other value that the tool returned."""
    if isinstance(result, list):
        return not all(steps.kind_of(as_object(part)) in (*_CONTENT, "function") for part in result)
    return result is not None and not isinstance(result, str)


def _is_hosted(tool: Json) -> bool:
    return steps.kind_of(tool) not in ("function", "computer_use") and tool.get("execution") != "client"


def _is_json_format(answer_format: Json) -> bool:
    """It names a kind of media, or is a JSON Schema itself."""
    is_json_text = "json" in as_text(answer_format.get("mime_type")) or bool(answer_format.get("schema"))
    return is_json_text or (bool(answer_format) and steps.kind_of(answer_format) not in _CONTENT)
