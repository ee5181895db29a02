"""A generateContent request."""

import re
from collections.abc import Sequence

from msgspec import structs

from checkrein.core import jsontext
from checkrein.core.conversation import Prompt, Result, Round
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.wire.gemini import computer, continuation
from checkrein.wire.gemini.fields import get, put, snake_case
from checkrein.wire.gemini.reply import GeminiReader
from checkrein.wire.gemini.schemas import as_json_schema
from checkrein.wire.history import History, remove_status_lines
from checkrein.wire.reader import Reader
from checkrein.wire.request import Request
from checkrein.wire.tool_lists import DeclaredTool, listed_in

# Gemini CLI gives a call that came with no id one made from the time, which identifies no reply of ours.
_INVENTED_ID = re.compile(r"_\d{13}_\d{1,4}$")
# What a rule would call these hosted tools.
_USUAL_NAMES = {"mcp_servers": "mcp", "google_search_retrieval": "google_search"}
_LEAST_THINKING = 512  # Every model that takes a budget takes this one.


class GeminiRequest(Request):
    _HISTORY = "contents"
    _is_extended = False

    def _read(self, path: str) -> Prompt:
        history, body = History(), self.body
        history.system(as_object(get(body, "systemInstruction")).get("parts"))
        for content in self._entries():
            _read_content(content, history)
        _drop_session_context(history.rounds[0])
        if self._uses_computer:
            _set_required_fields_apart(history.rounds)
        settings = self._sampling()
        calling = as_object(get(as_object(get(body, "toolConfig")), "functionCallingConfig"))
        return history.as_prompt(
            body.get("tools"),
            model=path.rpartition("/")[2].rpartition(":")[0],
            streamed=path.endswith(":streamGenerateContent"),
            has_tools=any(get(tool, "functionDeclarations") for tool in as_objects(body.get("tools"))),
            needs_structure=calling.get("mode") in ("ANY", "any", 2)
            or as_text(get(settings, "responseMimeType")) not in ("", "text/plain"),
            max_output_tokens=as_count(get(settings, "maxOutputTokens")),
            tool_count=sum(map(len, self._declarations())),
            resume_token=continuation.token_in(body),
        )

    @property
    def _uses_computer(self) -> bool:
        return any(get(tool, "computerUse") is not None for tool in as_objects(self.body.get("tools")))

    def extend(self, hidden: list[Json], last_id: str) -> None:
        super().extend(hidden, last_id)
        continuation.remove_token(self.body)  # It was for the first attempt.
        self._is_extended = True
        self._add_page_urls()

    def swap_entries(self, swaps: Sequence[tuple[list[Json], list[Json]]]) -> None:
        super().swap_entries(swaps)
        if swaps:
            self._add_page_urls()

    def _add_page_urls(self) -> None:
        if self._uses_computer:
            agents_own = {id(result.source) for each in self.prompt.rounds for result in each.results}
            functions = {tool.name for tool in self.declared_tools()}
            self.body["contents"] = computer.with_pages(self._entries(), agents_own, functions)

    def rewrite(self, result: Result, texts: list[str], note: str) -> None:
        super().rewrite(result, texts, note)
        for document in result.documents:
            computer.restore(result.source["response"], computer.required_fields(document))

    def _write_result(self, source: Json, texts: list[str], note: str) -> None:
        """A result is read as the JSON text of its `response`, which has to stay an object."""
        try:
            response = jsontext.loads(texts[0])
        except ValueError:
            response = texts[0]
        source["response"] = response if isinstance(response, dict) else {"output": response}
        if note:
            source["response"]["checkrein_note"] = note.strip()

    def _remove_status_lines(self) -> None:
        contents = self._entries()
        self.body["contents"] = [
            each for each in contents if each.get("role") != "model" or remove_status_lines(each, "parts")
        ]

    def may_exceed(self, tokens: int) -> bool:
        return get(self._sampling(), "maxOutputTokens") != 0 and super().may_exceed(tokens)

    def _limit_output(self, tokens: int) -> None:
        # Thinking counts toward the ceiling, and would leave nothing for the answer.
        thinking = as_object(get(self._sampling(), "thinkingConfig"))
        if (budget := as_count(get(thinking, "thinkingBudget"))) >= tokens:
            put(thinking, "thinkingBudget", min(budget, max(_LEAST_THINKING, tokens // 2)))
        put(self.body, "generationConfig", put(self._sampling(), "maxOutputTokens", tokens))

    def _turn_tools_off(self) -> None:
        config = as_object(get(self.body, "toolConfig"))
        put(self.body, "toolConfig", put(config, "functionCallingConfig", {"mode": "NONE"}))

    def hosted_tools(self) -> list[str]:
        kinds = [
            snake_case(key) for tool in as_objects(self.body.get("tools")) for key in tool if tool[key] is not None
        ]
        kinds += [_USUAL_NAMES[kind] for kind in kinds if kind in _USUAL_NAMES]
        return [kind for kind in kinds if kind not in ("function_declarations", "computer_use")]

    def declared_tools(self) -> list[DeclaredTool]:
        return [
            DeclaredTool(each, get(each, "parametersJsonSchema") or as_json_schema(each.get("parameters")), each, among)
            for among in self._declarations()
            for each in as_objects(among)
        ]

    def _declarations(self) -> list[list[Json]]:
        keys = ("functionDeclarations", "function_declarations")
        return [listed_in(tool, key) for tool in as_objects(self.body.get("tools")) for key in keys]

    def _dialect_reader(self) -> Reader:
        return GeminiReader(may_continue=not self._is_extended)

    def _sampling(self) -> Json:
        return as_object(get(self.body, "generationConfig"))

    def _entries(self) -> list[Json]:
        contents = self.body.get("contents")
        return [contents] if isinstance(contents, dict) else super()._entries()


def _read_content(content: Json, history: History) -> None:
    written = []
    for part in as_objects(content.get("parts")):
        if result := as_object(get(part, "functionResponse")):
            text = {"text": jsontext.dumps(result.get("response", {})).decode()}
            history.result(_given_id(result), result.get("name"), [text, *as_objects(result.get("parts"))], result)
        elif call := as_object(get(part, "functionCall")):
            history.call(_given_id(call), call.get("name"), call.get("args"))
        elif content.get("role") == "model":
            history.model(None if part.get("thought") else part)
        else:
            written.append(part)
    if written:
        history.user(written)
    if content.get("role") == "model":
        history.place_reply(content)


def _set_required_fields_apart(rounds: list[Round]) -> None:
    """Make a result's required fields a document of it, so that they are masked but never cut, fenced or cleared."""
    for each in rounds:
        for position, result in enumerate(each.results):
            if required := computer.required_fields(as_object(result.source.get("response"))):
                each.results[position] = structs.replace(result, documents=[*result.documents, required])


def _given_id(call_or_result: Json) -> str:
    call_id = as_text(call_or_result.get("id"))
    return "" if _INVENTED_ID.search(call_id) else call_id


def _drop_session_context(opening: Round) -> None:
    """Gemini CLI begins with the date and a list of files, and writes them anew when it resumes a conversation."""
    if opening.user_text and opening.user_text[0].startswith("<session_context>"):
        del opening.user_text[0]
