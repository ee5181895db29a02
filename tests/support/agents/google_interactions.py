"""Hand-written loops on google-genai's Interactions."""

import json

from google import genai
from google.genai import types

from .agent import MAX_TURNS, Agent, TurnLimitError


class StreamError(Exception):
    """The SDK yields an error in a stream like any other event."""


class InteractionsAgent(Agent):
    """Sends the whole history each time."""

    dialect = "interactions"
    model = "gemini-2.5-flash"

    def __init__(self, base_url, key, streams):
        super().__init__(streams)
        options = types.HttpOptions(base_url=base_url, client_args={"trust_env": False})
        self.client = genai.Client(vertexai=False, api_key=key, http_options=options)
        self.history, self.settings = [], {"store": False}

    def run(self, prompt):
        self.history.append({"type": "user_input", "content": [{"type": "text", "text": prompt}]})
        for _ in range(MAX_TURNS):
            id, steps = self._ask()
            self._remember(id, steps)
            calls = [step for step in steps if step["type"] == "function_call"]
            if not calls:
                return text_of(steps)
            self.history += map(self._result_of, calls)
        raise TurnLimitError

    def _ask(self):
        tools = [{"type": "function", **function} for function in self.declarations("parameters")]
        reply = self.client.interactions.create(
            model=self.model, input=self.history, tools=tools, stream=self.streams, **self.settings
        )
        interaction = assembled(reply) if self.streams else as_json(reply)
        return interaction["id"], interaction["steps"]

    def _remember(self, id, steps):
        self.history += steps

    def _result_of(self, call):
        output, failed = self.attempt(call["name"], call["arguments"])
        result = {"result": output, "is_error": failed}
        return {"type": "function_result", "call_id": call["id"], "name": call["name"], **result}


class ChainedInteractionsAgent(InteractionsAgent):
    """Leaves the history with the provider and sends only what is new."""

    def __init__(self, base_url, key, streams):
        super().__init__(base_url, key, streams)
        self.settings = {}

    def _remember(self, id, steps):
        self.history, self.settings = [], {"previous_interaction_id": id}


def as_json(model):
    return model.model_dump(mode="json", exclude_none=True, warnings=False)


def text_of(steps):
    return "".join(part.get("text", "") for step in steps for part in step.get("content", []))


def assembled(events):
    """The interaction that a stream adds up to. Steps are found by position, so a gap in their numbers raises."""
    interaction, steps, arguments = {}, [], {}
    for event in map(as_json, events):
        match event:
            case {"event_type": "error"}:
                raise StreamError(event["error"]["message"])
            case {"interaction": fields}:
                interaction |= fields
            case {"step": step, "index": index}:
                assert index == len(steps)
                steps.append(step)
            case {"delta": {"type": "arguments_delta", "arguments": piece}, "index": index}:
                arguments[index] = arguments.get(index, "") + piece
            case {"delta": {"type": "thought_signature", "signature": signature}, "index": index}:
                steps[index]["signature"] = signature
            case {"delta": {"type": "thought_summary", "content": {"text": piece}}, "index": index}:
                steps[index].setdefault("summary", [{"type": "text", "text": ""}])[-1]["text"] += piece
            case {"delta": {"type": "text", "text": piece}, "index": index}:
                steps[index].setdefault("content", [{"type": "text", "text": ""}])[-1]["text"] += piece
    for index, written in arguments.items():
        steps[index]["arguments"] = json.loads(written)
    return interaction | {"steps": steps}
