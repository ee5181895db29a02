"""A generateContent request."""

from checkrein.core import jsontext
from checkrein.core.conversation import Prompt
from checkrein.core.jsontext import Json, as_count, as_object, as_objects, as_text
from checkrein.wire.dialect import Reader, Request
from checkrein.wire.gemini.fields import get
from checkrein.wire.gemini.reply import GeminiReader
from checkrein.wire.history import History


class GeminiRequest(Request):
    def _read(self, path: str) -> Prompt:
        history, body = History(), self.body
        history.system(as_object(get(body, "systemInstruction")).get("parts"))
        contents = body.get("contents")
        for content in [contents] if isinstance(contents, dict) else self._history("contents"):
            for part in as_objects(content.get("parts")):
                _read_part(part, content.get("role"), history)
        settings = as_object(get(body, "generationConfig"))
        calling = as_object(get(as_object(get(body, "toolConfig")), "functionCallingConfig"))
        return Prompt(
            model=path.rpartition("/")[2].rpartition(":")[0],
            instructions=history.instructions,
            rounds=history.rounds,
            continues="",
            streamed=path.endswith(":streamGenerateContent"),
            has_tools=any(get(tool, "functionDeclarations") for tool in as_objects(body.get("tools"))),
            needs_structure=calling.get("mode") in ("ANY", "any", 2)
            or as_text(get(settings, "responseMimeType")) not in ("", "text/plain"),
            estimated_tokens=history.estimate_tokens(body.get("tools")),
            max_output_tokens=as_count(get(settings, "maxOutputTokens")),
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

    def reader(self) -> Reader:
        return GeminiReader()


def _read_part(part: Json, role: object, history: History) -> None:
    if result := as_object(get(part, "functionResponse")):
        text = {"text": jsontext.dumps(result.get("response", {})).decode()}
        history.result(result.get("id"), result.get("name"), [text, *as_objects(result.get("parts"))], result)
    elif call := as_object(get(part, "functionCall")):
        history.call(call.get("id"), call.get("name"), call.get("args"))
    elif role == "model":
        history.model(None if part.get("thought") else part)
    else:
        history.user(part)
