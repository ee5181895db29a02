"""A google-genai chat with automatic function calling."""

import itertools
import json

from google import genai
from google.genai import types

from .agent import MAX_TURNS, Agent, TurnLimitError


class GeminiAgent(Agent):
    dialect = "gemini"
    model = "gemini-2.5-flash"

    def __init__(self, base_url, key, streams):
        super().__init__(streams)
        options = types.HttpOptions(base_url=base_url, client_args={"trust_env": False})
        self.client = genai.Client(vertexai=False, api_key=key, http_options=options)
        self.chat = self.client.chats.create(model=self.model)
        self._outputs = {}

    def run(self, prompt):
        message = [*self._unsent_results(), prompt]
        config = {"tools": self.functions(), "automatic_function_calling": {"maximum_remote_calls": MAX_TURNS}}
        if self.streams:
            list(self.chat.send_message_stream(message, config))
        else:
            self.chat.send_message(message, config)
        parts = last_reply(self.chat.get_history())
        if any(part.function_call for part in parts):
            raise TurnLimitError
        return "".join(part.text for part in parts if part.text and not part.thought)

    def execute(self, name, args):
        self._outputs[key_of(name, args)] = output = super().execute(name, args)
        return output

    def _unsent_results(self):
        # When a request fails, the chat keeps the calls before it but forgets their results.
        for part in last_reply(self.chat.get_history(curated=True)):
            if call := part.function_call:
                output = self._outputs.get(key_of(call.name, call.args), "no result")
                yield types.Part.from_function_response(name=call.name, response={"result": output})


def key_of(name, args):
    return name, json.dumps(args, sort_keys=True)


def last_reply(history):
    # A streamed reply is kept as one entry per chunk.
    chunks = list(itertools.takewhile(lambda content: content.role == "model", reversed(history)))
    return [part for content in reversed(chunks) for part in content.parts or []]
