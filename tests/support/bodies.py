"""Requests and replies written out by hand, for tests that need exact bytes."""

import base64
import json
import re

from tests.support.provider import Raw

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
DIALECTS = ["chat", "responses", "messages", "gemini"]
MORE_DIALECTS = ["invoke", "converse", "interactions", "ollama"]
ALL_DIALECTS = [*DIALECTS, *MORE_DIALECTS]
BEDROCK = "/model/us.anthropic.claude-sonnet-4-6"


def opening(dialect, stream=False, prompt="Hello", **more):
    """The path and body of a first request."""
    message = {"role": "user", "content": prompt}
    match dialect:
        case "chat":
            return CHAT, {"model": "gpt-4o", "messages": [message], "stream": stream, **more}
        case "responses":
            return RESPONSES, {"model": "gpt-4o", "input": [message], "stream": stream, **more}
        case "messages":
            return MESSAGES, {
                "model": "claude-sonnet-4-6",
                "max_tokens": 999,
                "messages": [message],
                "stream": stream,
                **more,
            }
        case "invoke":
            path = f"{BEDROCK}/invoke-with-response-stream" if stream else f"{BEDROCK}/invoke"
            return path, {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 999, "messages": [message], **more}
        case "converse":
            path = f"{BEDROCK}/converse-stream" if stream else f"{BEDROCK}/converse"
            return path, {"messages": [{"role": "user", "content": [{"text": prompt}]}], **more}
        case "interactions":
            return "/v1beta/interactions", {"model": "gemini-2.5-flash", "input": prompt, "stream": stream, **more}
        case "ollama":
            return "/api/chat", {"model": "qwen3", "messages": [message], "stream": stream, **more}
    method = "streamGenerateContent?alt=sse" if stream else "generateContent"
    return f"/v1beta/models/gemini-2.5-flash:{method}", {
        "contents": [{"role": "user", "parts": [{"text": prompt}]}],
        **more,
    }


def sse(*events):
    text = ""
    for event in events:
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        text += f"{name}data: {event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)}\n\n"
    return text.encode()


def stream_of(*chunks, **more):
    return Raw(list(chunks), content_type="text/event-stream", **more)


def events_in(body):
    lines = (line.removeprefix(b"data: ") for line in body.splitlines() if line.startswith(b"data: {"))
    return list(map(json.loads, lines))


def readable(body):
    """A reply as text, with the events of an InvokeModel stream decoded."""
    decoded = re.sub(rb'"bytes":"([^"]*)"', lambda chunk: base64.b64decode(chunk[1]), body)
    return decoded.decode(errors="replace")


def chat_chunk(delta=None, finish=None, **more):
    choice = {"index": 0, "delta": delta or {}, "finish_reason": finish}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "m",
        "choices": [choice],
        **more,
    }


def chat_calling(id, name):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}}
    return {"choices": [{"message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}]}


class Conversation:
    """A Chat client that takes one step at a time, so that a test decides what is sent and when."""

    def __init__(self, proxy, prompt="Hello", prefix="", headers=None, tools=True):
        self.proxy, self.path, self.headers = proxy, prefix + CHAT, headers
        self.messages = [{"role": "user", "content": prompt}]
        self.tools = [{"type": "function", "function": {"name": "get_order"}}] if tools else []

    @property
    def body(self):
        return json.dumps({"model": "gpt-4o", "messages": self.messages, "tools": self.tools}).encode()

    def leave_waiting(self):
        self.proxy.leave_waiting(self.path, self.body, self.headers)

    def send(self, keep_reply=True, **more):
        response = self.proxy.post(self.path, self.body, headers=self.headers, **more)
        if response.is_success and keep_reply:
            self.messages.append(response.json()["choices"][0]["message"])
        return response

    def work(self, result=lambda: "same"):
        """Answer calls until there is a final answer or a refusal, and return that response."""
        for _ in range(30):
            response = self.send()
            if not (response.is_success and self.messages[-1].get("tool_calls")):
                break
            self.answer(result())
        return response

    def answer(self, result="ok"):
        calls = self.messages[-1]["tool_calls"]
        self.messages += [{"role": "tool", "tool_call_id": call["id"], "content": result} for call in calls]
        return self

    def say(self, text):
        self.messages.append({"role": "user", "content": text})
        return self
