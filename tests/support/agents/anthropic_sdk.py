"""A hand-written loop on the anthropic package, and its own tool runner."""

from functools import cached_property

import anthropic

from .agent import MAX_TURNS, Agent, TurnLimitError

MAX_TOKENS = 4096


class AnthropicAgent(Agent):
    dialect = "messages"
    model = "claude-sonnet-4-6"

    def __init__(self, base_url, key, streams):
        super().__init__(streams)
        self.client = self.connect(base_url, key, anthropic.DefaultHttpxClient(trust_env=False))

    def connect(self, base_url, key, http_client):
        return anthropic.Anthropic(base_url=base_url, api_key=key, http_client=http_client)


class MessagesAgent(AnthropicAgent):
    def __init__(self, base_url, key, streams):
        super().__init__(base_url, key, streams)
        self.history = []

    def run(self, prompt):
        self.history.append({"role": "user", "content": prompt})
        for _ in range(MAX_TURNS):
            message = self._ask()
            self.history.append({"role": "assistant", "content": message.content})
            results = [self._result_of(block) for block in message.content if block.type == "tool_use"]
            if not results:
                return text_of(message)
            self.history.append({"role": "user", "content": results})
        raise TurnLimitError

    def _ask(self):
        tools = self.declarations("input_schema")
        request = {"model": self.model, "max_tokens": MAX_TOKENS, "messages": self.history, "tools": tools}
        if not self.streams:
            return self.client.messages.create(**request)
        with self.client.messages.stream(**request) as stream:
            return stream.get_final_message()

    def _result_of(self, call):
        output, failed = self.attempt(call.name, call.input)
        return {"type": "tool_result", "tool_use_id": call.id, "content": output, "is_error": failed}


class ToolRunnerAgent(AnthropicAgent):
    """Leaves the history with the provider, in a thread."""

    @cached_property
    def thread(self):
        return self.client.beta.messages.thread(
            model=self.model,
            max_tokens=MAX_TOKENS,
            tools=[anthropic.beta_tool(function) for function in self.functions()],
            # As in the thread that `messages.tool_runner` makes, which a second prompt could not continue.
            unsupported_request_behavior="continue_unthreaded",
        )

    def run(self, prompt):
        self.thread.append({"role": "user", "content": prompt})
        message = self.thread.tool_runner(stream=self.streams, max_iterations=MAX_TURNS).until_done()
        if message.stop_reason == "tool_use":
            raise TurnLimitError
        return text_of(message)


def text_of(message):
    return "".join(block.text for block in message.content if block.type == "text")
