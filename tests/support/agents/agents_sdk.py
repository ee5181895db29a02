"""The Runner of openai-agents."""

import asyncio
import functools
import inspect

import agents
import openai

from .agent import MAX_TURNS, Agent, TurnLimitError

# Traces would go to OpenAI, whatever the base URL.
agents.set_tracing_disabled(True)


class AgentsSdkAgent(Agent):
    dialect = "responses"
    model = "gpt-5.4"

    def __init__(self, base_url, key, streams):
        super().__init__(streams)
        http_client = openai.DefaultAsyncHttpxClient(trust_env=False)
        self.client = openai.AsyncOpenAI(base_url=base_url and f"{base_url}/v1", api_key=key, http_client=http_client)
        self._session = agents.SQLiteSession("conversation")
        self._loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def run(self, prompt):
        try:
            return self._loop.run(self._run(prompt))
        except agents.MaxTurnsExceeded as error:
            raise TurnLimitError from error

    def close(self):
        self._loop.run(self.client.close())
        self._loop.close()
        self._session.close()

    async def _run(self, prompt):
        agent = agents.Agent(
            name="Assistant",
            model=agents.OpenAIResponsesModel(self.model, self.client),
            tools=[agents.function_tool(in_order(function)) for function in self.functions()],
        )
        options = {"session": self._session, "max_turns": MAX_TURNS}
        if not self.streams:
            return (await agents.Runner.run(agent, prompt, **options)).final_output
        result = agents.Runner.run_streamed(agent, prompt, **options)
        async for _ in result.stream_events():
            pass
        return result.final_output


def in_order(function):
    """The SDK gives each plain function a thread, so parallel calls would run in no fixed order."""

    @functools.wraps(function)
    async def coroutine(*values, **args):
        return function(**inspect.signature(function).bind(*values, **args).arguments)

    return coroutine
