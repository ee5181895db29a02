"""Hand-written loops on the openai package."""

import json

import openai

from .agent import MAX_TURNS, Agent, TurnLimitError


class OpenAIAgent(Agent):
    model = "gpt-5.4"

    def __init__(self, base_url, key, streams):
        super().__init__(streams)
        http_client = openai.DefaultHttpxClient(trust_env=False)
        self.client = openai.OpenAI(base_url=base_url and f"{base_url}/v1", api_key=key, http_client=http_client)
        self.history = []

    def output_of(self, call):
        output, _ = self.attempt(call.name, json.loads(call.arguments))
        return output


class ChatAgent(OpenAIAgent):
    dialect = "chat"

    def run(self, prompt):
        self.history.append({"role": "user", "content": prompt})
        for _ in range(MAX_TURNS):
            message = self._ask().choices[0].message
            self.history.append(message)
            if not message.tool_calls:
                return message.content or ""
            for call in message.tool_calls:
                self.history.append({"role": "tool", "tool_call_id": call.id, "content": self.output_of(call.function)})
        raise TurnLimitError

    def _ask(self):
        tools = [{"type": "function", "function": function} for function in self.declarations("parameters")]
        request = {"model": self.model, "messages": self.history, "tools": tools}
        if not self.streams:
            return self.client.chat.completions.create(**request)
        with self.client.chat.completions.stream(**request) as stream:
            return stream.get_final_completion()


class ResponsesAgent(OpenAIAgent):
    dialect = "responses"
    previous_id = openai.omit

    def run(self, prompt):
        self.history.append({"role": "user", "content": prompt})
        for _ in range(MAX_TURNS):
            response = self._ask()
            self._remember(response)
            calls = [item for item in response.output if item.type == "function_call"]
            if not calls:
                return response.output_text
            for call in calls:
                output = self.output_of(call)
                self.history.append({"type": "function_call_output", "call_id": call.call_id, "output": output})
        raise TurnLimitError

    def _ask(self):
        tools = [{"type": "function", **function} for function in self.declarations("parameters")]
        request = {"model": self.model, "input": self.history, "tools": tools, "previous_response_id": self.previous_id}
        if not self.streams:
            return self.client.responses.create(**request)
        with self.client.responses.stream(**request) as stream:
            return stream.get_final_response()

    def _remember(self, response):
        self.history += response.output


class ChainedResponsesAgent(ResponsesAgent):
    """Leaves the history with the provider and sends only what is new."""

    def _remember(self, response):
        self.previous_id = response.id
        self.history = []
