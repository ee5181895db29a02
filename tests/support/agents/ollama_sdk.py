"""A hand-written loop on the ollama package."""

import ollama

from .agent import MAX_TURNS, Agent, TurnLimitError


class OllamaAgent(Agent):
    dialect = "ollama"
    model = "qwen3"

    def __init__(self, base_url, key, streams):
        super().__init__(streams)
        self.client = ollama.Client(base_url, headers={"authorization": f"Bearer {key}"}, trust_env=False)
        self.history = []

    def run(self, prompt):
        self.history.append({"role": "user", "content": prompt})
        for _ in range(MAX_TURNS):
            message = self._ask()
            self.history.append(message)
            if not message.tool_calls:
                return message.content
            for call in message.tool_calls:
                output, _ = self.attempt(call.function.name, dict(call.function.arguments))
                self.history.append({"role": "tool", "tool_name": call.function.name, "content": output})
        raise TurnLimitError

    def _ask(self):
        tools = [{"type": "function", "function": function} for function in self.declarations("parameters")]
        reply = self.client.chat(self.model, self.history, tools=tools, stream=self.streams)
        return assembled(reply) if self.streams else reply.message


def assembled(lines):
    pieces = [line.message for line in lines]
    return ollama.Message(
        role="assistant",
        content="".join(each.content or "" for each in pieces),
        thinking="".join(each.thinking or "" for each in pieces),
        tool_calls=[call for each in pieces for call in each.tool_calls or []],
    )
