"""What the dialects share in reading a request's history and writing to its results."""

from typing import Any

from checkrein.core import jsontext
from checkrein.core.conversation import CHARS_PER_TOKEN, PastCall, Prompt, Result, Round
from checkrein.core.jsontext import Json, as_object, as_objects, as_text
from checkrein.core.notices import has_status_line, without_status_lines

# Providers charge for an image by its area, not by the length of its base64.
TOKENS_PER_ATTACHMENT = 1000
_MEDIA = frozenset(
    ["image", "image_url", "input_image", "document", "file", "input_file", "search_result", "searchResult", "video"]
)


class History:
    """Gathers a history into rounds, however the client has divided it into messages."""

    def __init__(self) -> None:
        self.instructions: list[str] = []
        self.rounds = [Round()]
        self.newest_message: list[str] = []
        self.has_signatures = False
        self._tools: dict[str, tuple[str, str]] = {}  # The name and the namespace, by the call's id.
        self._chars = self._attachments = 0

    def system(self, content: Any) -> None:
        self.instructions += self._split(content)[0]
        if not self.rounds[0].replied:
            self.rounds[0].instructions_before = len(self.instructions)

    def user(self, content: Any) -> None:
        """Add one user message, without any results that it holds."""
        texts, attachments = self._split(content)
        self._unanswered_round().user_text += texts
        if attachments:
            self._attach(attachments)
        self.newest_message = texts or self.newest_message

    def result(self, call_id: Any, tool: Any, content: Any, source: Json, flagged: bool = False) -> None:
        texts, attachments = self._split(content)
        id = as_text(call_id)
        documents = list(filter(_is_text_document, attachments)) if attachments else ()
        name, namespace = self._tools.get(id, ("", ""))
        if tool and isinstance(tool, str):
            name = tool
        self._unanswered_round().results.append(Result(id, name, texts, source, flagged, documents, namespace))
        if attachments:
            self._attach(attachments)

    def model(self, content: Any = None, item_id: Any = None) -> None:
        current = self.rounds[-1]
        current.replied = True
        if content is not None:
            current.reply_text += self._split(content)[0]
        if item_id:
            current.item_ids.append(as_text(item_id))

    def place_reply(self, entry: Json) -> None:
        """Record the entry as a part of the current reply. Call this after its content has been read."""
        if self.rounds[-1].replied:
            self.rounds[-1].entries.append(entry)

    def add_signature(self, signature: Any) -> None:
        if signature:
            self.rounds[-1].signatures.append(as_text(signature))
            self.has_signatures = True

    def call(self, id: Any, name: Any, arguments: Any, namespace: Any = "") -> None:
        call, current = PastCall(as_text(id), as_text(name), arguments), self.rounds[-1]
        self._chars += len(arguments if isinstance(arguments, str) else jsontext.dumps(arguments))
        self._tools[call.id] = call.name, as_text(namespace) if namespace else ""
        current.replied = True
        current.calls.append(call)

    def as_prompt(self, tools: Any, continues: str = "", **settings: Any) -> Prompt:
        chars = self._chars + (len(jsontext.dumps(tools)) if tools else 0)
        return Prompt(
            instructions=self.instructions,
            rounds=self.rounds,
            newest_message=self.newest_message,
            continues=continues,
            estimated_tokens=1 + chars // CHARS_PER_TOKEN + self._attachments * TOKENS_PER_ATTACHMENT,
            **settings,
        )

    def _split(self, content: Any) -> tuple[list[str], list[Any]]:
        """`split_content`, with the texts counted toward the request's size."""
        if isinstance(content, str):
            self._chars += len(content)
            return [content], []
        texts, others = split_content(content)
        for text in texts:
            self._chars += len(text)
        return texts, others

    def _attach(self, attachments: list[Any]) -> None:
        self.rounds[-1].attachments += attachments
        self._attachments += len(attachments)

    def _unanswered_round(self) -> Round:
        if self.rounds[-1].replied:
            self.rounds.append(Round())
        return self.rounds[-1]


def _is_text_document(part: Json) -> bool:
    return part.get("type") == "search_result" or as_object(part.get("source")).get("type") in ("text", "content")


def split_content(content: Any) -> tuple[list[str], list[Any]]:
    """The texts in a string or a list of parts, and the other parts."""
    if isinstance(content, str):
        return [content], []
    if content is None:
        return [], []
    texts, others = [], []
    for part in as_objects(content):
        if isinstance(text := part.get("text"), str):
            texts.append(text)
        else:
            others.append(part)
    return texts, others


def write_content(source: Json, key: str, texts: list[str], note: str, text_type: str) -> None:
    """The reverse of `split_content`. Parts that are not text keep their places."""
    if note:
        texts = [*texts[:-1], "".join(texts[-1:]) + note]
    content = source.get(key)
    if not texts and content:
        return
    if content is None or isinstance(content, str):
        source[key] = "".join(texts)
        return
    parts = as_objects(content)
    text_parts = [part for part in parts if isinstance(part.get("text"), str)]
    if not text_parts:
        source[key] = [*parts, *({"type": text_type, "text": text} for text in texts)]
        return
    # Texts that were merged go in the last part, which is where a cache marker sits.
    merged_away = {id(part) for part in text_parts[: -len(texts)]}
    for part, text in zip(text_parts[-len(texts) :], texts, strict=True):
        part["text"] = text
    source[key] = [part for part in parts if id(part) not in merged_away]


def drop_media(source: Json) -> None:
    """Take the images and documents out of a result. A part that its provider demands, such as a screenshot, stays."""
    for key in ("parts", "images"):  # Gemini and Ollama have them beside the text.
        source.pop(key, None)
    for key in ("content", "output", "result"):
        if isinstance(parts := source.get(key), list):
            parts[:] = [part for part in parts if not _is_media(as_object(part))]


def _is_media(part: Json) -> bool:
    """Converse has no `type`, and names a part by its one key."""
    return as_text(part.get("type")) in _MEDIA if "type" in part else not _MEDIA.isdisjoint(part)


def remove_status_lines(entry: Json, key: str) -> bool:
    """Take our lines about approvals and steering out of a resent reply. False if nothing else was in it."""
    content = entry.get(key)
    if not any(map(has_status_line, split_content(content)[0])):
        return True
    if isinstance(content, str):
        entry[key] = without_status_lines(content) or None
    else:
        entry[key] = []
        for part in as_objects(content):
            if not has_status_line(as_text(part.get("text"))):
                entry[key].append(part)
            elif rest := without_status_lines(part["text"]):
                entry[key].append(part | {"text": rest})
    return bool(entry[key])
