"""Asking a model for text through each dialect's SDK, with no tools."""

from functools import cache

import anthropic
import ollama
import openai
from google import genai
from google.genai import types

from tests.support.agents import bedrock_sdks, google_interactions, ollama_sdk

KEY = "test-key"


@cache
def http_client(sdk):
    """Making one takes longer than a test."""
    return sdk.DefaultHttpxClient(trust_env=False)


class Model:
    """`ask` takes a system prompt, pairs of a role and a text, and stops."""

    def __init__(self, url, streams):
        self.url, self.streams = url, streams
        self.last = None  # The reply as the SDK gave it.


class ChatModel(Model):
    def ask(self, system, history, stops):
        client = openai.OpenAI(base_url=f"{self.url}/v1", api_key=KEY, http_client=http_client(openai), max_retries=0)
        messages = [{"role": role, "content": text} for role, text in [("system", system), *history] if text]
        request = {"model": "gpt-4o", "messages": messages, "stop": stops or openai.omit}
        if self.streams:
            with client.chat.completions.stream(**request) as stream:
                self.last = stream.get_final_completion()
        else:
            self.last = client.chat.completions.create(**request)
        return self.last.choices[0].message.content


class ResponsesModel(Model):
    def ask(self, system, history, stops):
        items = [{"role": role, "content": text} for role, text in history]
        return self.create(instructions=system or openai.omit, input=items)

    def create(self, **request):
        client = openai.OpenAI(base_url=f"{self.url}/v1", api_key=KEY, http_client=http_client(openai), max_retries=0)
        if not self.streams:
            self.last = client.responses.create(model="gpt-4o", **request)
            return self.last.output_text
        with client.responses.stream(model="gpt-4o", **request) as stream:
            pieces = [event.delta for event in stream if event.type == "response.output_text.delta"]
            self.last = stream.get_final_response()
        assert "".join(pieces) == self.last.output_text
        return self.last.output_text


class ChainedModel(ResponsesModel):
    """Leaves the history with the provider, and sends the prompt only once."""

    def ask(self, system, history, stops):
        if self.last is None:
            return self.create(
                input=[{"role": "system", "content": system}, {"role": "user", "content": history[0][1]}]
            )
        return self.create(input=history[-1][1], previous_response_id=self.last.id)


class MessagesModel(Model):
    name = "claude-sonnet-4-6"

    def connect(self, **settings):
        return anthropic.Anthropic(api_key=KEY, **settings)

    def ask(self, system, history, stops):
        client = self.connect(base_url=self.url, http_client=http_client(anthropic), max_retries=0)
        request = {
            "model": self.name,
            "max_tokens": 999,
            "system": system or anthropic.omit,
            "messages": [{"role": role, "content": text} for role, text in history],
            "stop_sequences": stops or anthropic.omit,
        }
        if self.streams:
            with client.messages.stream(**request) as stream:
                self.last = stream.get_final_message()
        else:
            self.last = client.messages.create(**request)
        texts = [block.text for block in self.last.content if block.type == "text"]
        assert all(texts)
        return "".join(texts)


class GeminiModel(Model):
    def __init__(self, url, streams):
        super().__init__(url, streams)
        options = types.HttpOptions(base_url=url, client_args={"trust_env": False, "verify": False})
        self.client = genai.Client(vertexai=False, api_key=KEY, http_options=options)

    def ask(self, system, history, stops):
        contents = [{"role": role.replace("assistant", "model"), "parts": [{"text": text}]} for role, text in history]
        config = {"system_instruction": system or None, "stop_sequences": stops or None}
        request = {"model": "gemini-2.5-flash", "contents": contents, "config": config}
        models = self.client.models
        self.last = (
            list(models.generate_content_stream(**request)) if self.streams else [models.generate_content(**request)]
        )
        return "".join(part.text for chunk in self.last for part in chunk.parts or [] if part.text and not part.thought)


class InvokeModel(MessagesModel):
    name = bedrock_sdks.MODEL

    def connect(self, **settings):
        keys = {"aws_access_key": KEY, "aws_secret_key": bedrock_sdks.SECRET, "aws_region": bedrock_sdks.REGION}
        return anthropic.AnthropicBedrock(**keys, **settings)


class ConverseModel(Model):
    def __init__(self, url, streams):
        super().__init__(url, streams)
        self.client = bedrock_sdks.bedrock_client(url)

    def ask(self, system, history, stops):
        request = {
            "modelId": bedrock_sdks.MODEL,
            "system": [{"text": system}] if system else [],
            "messages": [{"role": role, "content": [{"text": text}]} for role, text in history],
            "inferenceConfig": {"stopSequences": stops},
        }
        if self.streams:
            self.last = bedrock_sdks.assembled(self.client.converse_stream(**request)["stream"])
        else:
            self.last = self.client.converse(**request)["output"]["message"]["content"]
        texts = [block["text"] for block in self.last if "text" in block]
        assert all(texts)
        return "".join(texts)


class InteractionsModel(GeminiModel):
    def ask(self, system, history, stops):
        kinds = {"user": "user_input", "assistant": "model_output"}
        reply = self.client.interactions.create(
            model="gemini-2.5-flash",
            system_instruction=system,
            input=[{"type": kinds[role], "content": [{"type": "text", "text": text}]} for role, text in history],
            generation_config={"stop_sequences": stops},
            stream=self.streams,
            store=False,
        )
        self.last = google_interactions.assembled(reply) if self.streams else google_interactions.as_json(reply)
        return google_interactions.text_of(self.last["steps"])


class OllamaModel(Model):
    def __init__(self, url, streams):
        super().__init__(url, streams)
        self.client = ollama.Client(url, trust_env=False, verify=False)

    def ask(self, system, history, stops):
        messages = [{"role": role, "content": text} for role, text in [("system", system), *history] if text]
        reply = self.client.chat("qwen3", messages, options={"stop": stops}, stream=self.streams)
        self.last = ollama_sdk.assembled(reply) if self.streams else reply.message
        return self.last.content


MODELS = {
    "chat": ChatModel,
    "responses": ResponsesModel,
    "messages": MessagesModel,
    "gemini": GeminiModel,
    "invoke": InvokeModel,
    "converse": ConverseModel,
    "interactions": InteractionsModel,
    "ollama": OllamaModel,
}
