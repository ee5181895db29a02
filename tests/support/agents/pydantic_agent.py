"""Pydantic AI's `Agent`."""

import asyncio

import openai
import pydantic_ai
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from .agent import Agent


class PydanticAgent(Agent):
    dialect = "responses"
    model = "gpt-5.4"

    def __init__(self, base_url, key, streams):
        super().__init__(streams)
        self.client = openai.DefaultAsyncHttpxClient(trust_env=False)
        provider = OpenAIProvider(base_url=base_url and f"{base_url}/v1", api_key=key, http_client=self.client)
        self._model = OpenAIResponsesModel(self.model, provider=provider)
        self._loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self.history = []

    def run(self, prompt):
        return self._loop.run(self._run(prompt))

    def close(self):
        self._loop.run(self.client.aclose())
        self._loop.close()

    async def _run(self, prompt):
        agent = pydantic_ai.Agent(self._model, tools=self.functions())
        handler = read_events if self.streams else None
        # A run that fails has no result to take the history from.
        with pydantic_ai.capture_run_messages() as messages:
            try:
                return (await agent.run(prompt, message_history=self.history, event_stream_handler=handler)).output
            finally:
                self.history = messages


async def read_events(context, events):
    async for _ in events:
        pass
