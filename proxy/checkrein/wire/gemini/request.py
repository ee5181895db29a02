"""A generateContent request."""

import re

from checkrein.core import jsontext
from checkrein.core.conversation import Prompt, Round
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.wire.gemini.fields import get, put, snake_case
from checkrein.wire.gemini.reply import GeminiReader
from checkrein.wire.gemini.schemas import as_json_schema
from checkrein.wire.history import History, remove_waiting_line
from checkrein.wire.reader import Reader
from checkrein.wire.request import Request
from checkrein.wire.tool_lists import DeclaredTool, listed_in

# Gemini CLI gives a call that came with no id one made from the time, which marks no reply of ours.
_INVENTED_ID = re.compile(r"_\d{13}_\d{1,4}$")


class GeminiRequest(Request):
    _HISTORY = "contents"

    def _read(self, path: str) -> Prompt:
        history, body = History(), self.body
        history.system(as_object(get(body, "systemInstruction")).get("parts"))
        for content in self._entries():
            _read_content(content, history)
        _forget_surroundings(history.rounds[0])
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
        )

    def _write_result(self, source: Json, texts: list[str], note: str) -> None:
        """A result is read as the JSON text of its `response`, which has to stay an object."""
        try:
            response = jsontext.loads(texts[0])
        except ValueError:
            response = texts[0]
        source["response"] = response if isinstance(response, dict) else {"output": response}
        if note:
            source["response"]["checkrein_note"] = note.strip()

    def _remove_waiting_lines(self) -> None:
        contents = self._entries()
        self.body["contents"] = [
            each for each in contents if each.get("role") != "model" or remove_waiting_line(each, "parts")
        ]

    def _limit_output(self, tokens: int) -> None:
        put(self.body, "generationConfig", put(self._sampling(), "maxOutputTokens", tokens))

    def _turn_tools_off(self) -> None:
        config = as_object(get(self.body, "toolConfig"))
        put(self.body, "toolConfig", put(config, "functionCallingConfig", {"mode": "NONE"}))

    def hosted_tools(self) -> list[str]:
        kinds = [
            snake_case(key) for tool in as_objects(self.body.get("tools")) for key in tool if tool[key] is not None
        ]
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

    def reader(self) -> Reader:
        return GeminiReader()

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


def _given_id(call_or_result: Json) -> str:
    id = as_text(call_or_result.get("id"))
    return "" if _INVENTED_ID.search(id) else id


def _forget_surroundings(opening: Round) -> None:
    """Gemini CLI begins with the date and a list of files, and writes them anew when it resumes a conversation."""
    if opening.user_text and opening.user_text[0].startswith("<session_context>"):
        del opening.user_text[0]
