"""The results of tools in a Converse request."""

from msgspec import structs

from checkrein.core.jsontext import Json, as_object, as_objects
from checkrein.wire.history import History, split_content, write_content
from checkrein.wire.json_results import as_json_text, value_or_text


def read_result(result: Json, history: History) -> None:
    blocks = as_objects(result.get("content"))
    content = [{"text": as_json_text(block["json"])} if "json" in block else block for block in blocks]
    history.result(result.get("toolUseId"), None, content, result, result.get("status") == "error")
    if documents := list(filter(_is_text_document, blocks)):
        results = history.rounds[-1].results
        results[-1] = structs.replace(results[-1], documents=documents)


def write_result(result: Json, texts: list[str], note: str) -> None:
    """A `json` block stays one if the edit leaves it JSON."""
    blocks = result["content"] = as_objects(result.get("content"))
    were_json = [block for block in blocks if "json" in block]
    for block in were_json:
        block["text"] = as_json_text(block.pop("json"))
    if (texts or note) and not split_content(blocks)[0]:
        blocks.append({"text": ""})
    if texts or note:
        write_content(result, "content", texts, note, "")
    for block in were_json:
        if not isinstance(value := value_or_text(block["text"]), str):
            del block["text"]
            block["json"] = value


def without_status(message: Json) -> Json:
    """The message, with no `status` on its results."""

    def plain(block: Json) -> Json:
        result = as_object(block.get("toolResult"))
        return {"toolResult": {key: result[key] for key in result if key != "status"}} if result else block

    return message | {"content": list(map(plain, as_objects(message.get("content"))))}


def _is_text_document(block: Json) -> bool:
    source = as_object(as_object(block.get("document")).get("source"))
    return "searchResult" in block or "text" in source or "content" in source
