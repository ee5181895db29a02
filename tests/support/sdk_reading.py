"""What the official SDKs make of a reply's bytes."""

import json
from functools import cache
from typing import NamedTuple

import anthropic
import httpx2
import openai
from google import genai

_reply = {}
_RESPONSES_CALLS = (
    "function_call",
    "custom_tool_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "computer_call",
    "mcp_approval_request",
)


class Reading(NamedTuple):
    text: str
    calls: list
    finish: str | None


def read_with_sdk(dialect, body, streamed):
    _reply.update(content=body, headers={"content-type": "text/event-stream" if streamed else "application/json"})
    return {"chat": _chat, "responses": _responses, "messages": _messages, "gemini": _gemini}[dialect](streamed)


@cache
def _client(maker):
    http = httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(200, **_reply)))
    if maker is genai.Client:
        return maker(api_key="key", http_options={"httpx_client": http, "base_url": "http://127.0.0.1"})
    return maker(api_key="key", base_url="http://127.0.0.1", http_client=http)


def _chat(streamed):
    completions = _client(openai.OpenAI).chat.completions
    if streamed:
        with completions.stream(model="m", messages=[]) as stream:
            choices = stream.until_done().current_completion_snapshot.choices
    else:
        choices = completions.create(model="m", messages=[]).choices
    calls = [call.function for choice in choices for call in choice.message.tool_calls or []]
    calls += [choice.message.function_call for choice in choices if getattr(choice.message.function_call, "name", "")]
    text = "".join(str(choice.message.content or "") for choice in choices)
    return Reading(text, [(call.name, json.loads(call.arguments or "{}")) for call in calls], choices[0].finish_reason)


def _responses(streamed):
    responses, items, text, response = _client(openai.OpenAI).responses, [], "", None
    if streamed:
        with responses.stream(model="m", input="") as stream:
            for event in stream:
                items += [event.item] if event.type == "response.output_item.done" else []
                text += event.delta if event.type == "response.output_text.delta" else ""
                response = getattr(event, "response", response)
    else:
        response = responses.create(model="m", input="")
        text = response.output_text
    calls = [
        item
        for item in items + response.output
        if item.type in _RESPONSES_CALLS or getattr(item, "execution", "") == "client"
    ]
    return Reading(
        text, [(getattr(call, "name", call.type), getattr(call, "arguments", None)) for call in calls], response.status
    )


def _messages(streamed):
    messages, request = _client(anthropic.Anthropic).beta.messages, {"model": "m", "max_tokens": 9, "messages": []}
    if streamed:
        with messages.stream(**request) as stream:
            message = stream.get_final_message()
    else:
        message = messages.create(**request)
    text = "".join(block.text for block in message.content if block.type == "text")
    return Reading(
        text, [(block.name, block.input) for block in message.content if block.type == "tool_use"], message.stop_reason
    )


def _gemini(streamed):
    models, request = _client(genai.Client).models, {"model": "m", "contents": "hi"}
    chunks = list(models.generate_content_stream(**request)) if streamed else [models.generate_content(**request)]
    candidates = [candidate for chunk in chunks for candidate in chunk.candidates or []]
    parts = [part for candidate in candidates if candidate.content for part in candidate.content.parts or []]
    calls = [(part.function_call.name, part.function_call.args) for part in parts if part.function_call]
    finish = next((each.finish_reason.value for each in reversed(candidates) if each.finish_reason), None)
    return Reading("".join(part.text or "" for part in parts), calls, finish)
