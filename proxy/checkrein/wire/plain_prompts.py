"""Requests with one prompt in place of a history. Their replies are relayed unread, so they must ask for no calls."""

from collections.abc import Iterable

from checkrein.core.jsontext import Json, as_object, as_text
from checkrein.core.text_formats import TextCalls
from checkrein.wire.text_calls import recognise
from checkrein.wire.tool_lists import listed_in

_STOPS = ("stop", "stop_sequences", "stopSequences")
_SETTINGS = ("options", "textGenerationConfig")
# How the chat templates of Mistral, Qwen and Llama declare tools, which a client has to write out in a plain prompt.
_DECLARATIONS = ("[AVAILABLE_TOOLS]", "within <tools></tools> XML tags", "\nEnvironment: ipython")


def asks_for_calls(body: Json, prompt_keys: Iterable[str], text_calls: TextCalls) -> bool:
    """Whether it is from an agent that would read calls out of the reply's text."""
    if text_calls.is_off:
        return False
    system, prompts = as_text(body.get("system")), [text for key in prompt_keys if (text := as_text(body.get(key)))]
    if any(declaration in text for text in (system, *prompts) for declaration in _DECLARATIONS):
        return True
    holders = (body, *(as_object(body.get(key)) for key in _SETTINGS))
    stops = [stop for holder in holders for key in _STOPS for stop in map(as_text, listed_in(holder, key)) if stop]
    return (
        recognise([system] if system else [], prompts, stops, False, [*text_calls.formats, *text_calls.added_formats])
        is not None
    )
