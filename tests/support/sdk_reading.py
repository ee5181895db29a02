"""What the official SDKs make of a reply's bytes."""

import io
import json
import re
import warnings
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import anthropic
import httpx
import httpx2
import ollama
import openai
import urllib3
from botocore.awsrequest import AWSResponse
from google import genai

from tests.support.agents import bedrock_sdks, google_interactions, ollama_sdk

_reply = {}
_CALL_MARK = re.compile(r"'toolUse':|\b(?:Beta)?ToolUseBlock\(|\bFunctionCallStep\(|\bToolCall\(")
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
    return _READERS[dialect](streamed)


def calls_in_events(dialect, body, streamed):
    """The calls that a client would act on as they come, before the stream ends or raises."""
    _reply.update(content=body, headers={"content-type": "text/event-stream" if streamed else "application/json"})
    found = []
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        for event in _EVENTS[dialect](streamed):
            found += _CALL_MARK.findall(repr(event))
    return found


@cache
def _client(maker):
    http = httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(200, **_reply)))
    if maker is genai.Client:
        return maker(api_key="key", http_options={"httpx_client": http, "base_url": "http://127.0.0.1"})
    if maker is anthropic.AnthropicBedrock:
        return maker(api_key="key", aws_region="us-east-1", base_url="http://127.0.0.1", http_client=http)
    return maker(api_key="key", base_url="http://127.0.0.1", http_client=http)


@cache
def _boto3_client():
    def answer(request, **_):
        body = urllib3.HTTPResponse(io.BytesIO(_reply["content"]), preload_content=False)
        return AWSResponse(request.url, 200, {}, body)

    client = bedrock_sdks.bedrock_client("http://127.0.0.1")
    client.meta.events.register("before-send", answer)
    return client


@cache
def _ollama_client():
    return ollama.Client("http://127.0.0.1", transport=httpx.MockTransport(lambda _: httpx.Response(200, **_reply)))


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


def _messages(streamed, maker=anthropic.Anthropic):
    messages, request = _client(maker).beta.messages, {"model": "m", "max_tokens": 9, "messages": []}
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


def _invoke_events(streamed):
    messages = _client(anthropic.AnthropicBedrock).messages
    reply = messages.create(model="m", max_tokens=9, messages=[], stream=streamed)
    return reply if streamed else [reply]


def _converse_events(streamed):
    client = _boto3_client()
    return client.converse_stream(modelId="m")["stream"] if streamed else [client.converse(modelId="m")]


def _interactions_events(streamed):
    interactions = _client(genai.Client).interactions
    reply = interactions.create(model="m", input="hi", stream=streamed, automatic_continuation=False)
    return reply if streamed else [reply]


def _ollama_events(streamed):
    reply = _ollama_client().chat("m", stream=streamed)
    return reply if streamed else [reply]


def _converse(streamed):
    events = list(_converse_events(streamed))
    blocks = bedrock_sdks.assembled(events) if streamed else events[0]["output"]["message"]["content"]
    uses = [block["toolUse"] for block in blocks if "toolUse" in block]
    calls = [(use["name"], use["input"]) for use in uses if use.get("type") != "server_tool_use"]
    ending = next((event["messageStop"] for event in events if "messageStop" in event), events[0])
    return Reading("".join(block.get("text", "") for block in blocks), calls, ending.get("stopReason"))


def _interactions(streamed):
    events = _interactions_events(streamed)
    whole = google_interactions.assembled(events) if streamed else google_interactions.as_json(events[0])
    calls = [(step["name"], step["arguments"]) for step in whole["steps"] if step["type"] == "function_call"]
    return Reading(google_interactions.text_of(whole["steps"]), calls, whole["status"])


def _ollama(streamed):
    lines = list(_ollama_events(streamed))
    message = ollama_sdk.assembled(lines)
    calls = [(call.function.name, call.function.arguments) for call in message.tool_calls]
    return Reading(message.content, calls, lines[-1].done_reason)


_READERS = {
    "chat": _chat,
    "responses": _responses,
    "messages": _messages,
    "gemini": _gemini,
    "invoke": lambda streamed: _messages(streamed, anthropic.AnthropicBedrock),
    "converse": _converse,
    "interactions": _interactions,
    "ollama": _ollama,
}
_EVENTS = {
    "invoke": _invoke_events,
    "converse": _converse_events,
    "interactions": _interactions_events,
    "ollama": _ollama_events,
}
