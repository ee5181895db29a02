"""Loops on the openai package that rely on what the provider keeps: a socket, a background reply, a conversation."""

import time
from functools import cached_property, partial

from .openai_sdk import ChainedResponsesAgent, ResponsesAgent

ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class ReplyError(Exception):
    pass


def final_response(events):
    for event in events:
        if event.type == "error":
            raise ReplyError(event.error.message)
        if event.type == "response.failed":
            raise ReplyError(event.response.error.message)
        if event.type in ENDINGS:
            return event.response
    raise ReplyError("The reply did not end.")


def polled(client, response):
    while response.status in ("queued", "in_progress"):
        time.sleep(0.01)
        response = client.responses.retrieve(response.id)
    return response


def request_of(agent):
    tools = [{"type": "function", **function} for function in agent.declarations("parameters")]
    return {"model": agent.model, "input": agent.history, "tools": tools, "previous_response_id": agent.previous_id}


class SocketAgent(ChainedResponsesAgent):
    @cached_property
    def connection(self):
        return self.client.responses.connect(websocket_connection_options={"proxy": None}).enter()

    def close(self):
        self.connection.close()
        super().close()

    def _ask(self):
        self.connection.response.create(**request_of(self), store=False)
        return final_response(self.connection)


class PollingAgent(ResponsesAgent):
    """It sends the whole history each time."""

    def _ask(self):
        return polled(self.client, self.client.responses.create(**request_of(self), background=True))


class ResumingAgent(ChainedResponsesAgent):
    """It loses each stream after the first event."""

    def _ask(self):
        with self.client.responses.create(**request_of(self), background=True, stream=True) as stream:
            first = next(stream)
        with self.client.responses.stream(response_id=first.response.id, starting_after=first.sequence_number) as rest:
            return final_response(rest)


class ConversationAgent(ResponsesAgent):
    @cached_property
    def conversation(self):
        return self.client.conversations.create().id

    def _ask(self):
        request = request_of(self) | {"conversation": self.conversation}
        if not self.streams:
            return self.client.responses.create(**request)
        with self.client.responses.create(**request, stream=True) as stream:
            return final_response(stream)

    def _remember(self, response):
        self.history = []


STATEFUL_AGENTS = {
    "socket": partial(SocketAgent, streams=True),
    "polling": partial(PollingAgent, streams=False),
    "resuming": partial(ResumingAgent, streams=True),
    "conversation": partial(ConversationAgent, streams=False),
    "conversation-stream": partial(ConversationAgent, streams=True),
}
