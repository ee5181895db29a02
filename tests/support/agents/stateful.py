"""Loops on the official SDKs that rely on what the provider keeps: a socket, a background reply, a conversation."""

import time
from functools import cached_property, partial
from itertools import takewhile

from .google_interactions import ChainedInteractionsAgent, as_json, assembled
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


class BackgroundInteractionsAgent(ChainedInteractionsAgent):
    """It polls, or else loses each stream after the first event."""

    def _ask(self):
        interactions = self.client.interactions
        tools = [{"type": "function", **function} for function in self.declarations("parameters")]
        request = {"model": self.model, "input": self.history, "tools": tools, **self.settings}
        reply = interactions.create(**request, background=True, stream=self.streams)
        if self.streams:
            with reply:
                first = next(reply)
            id = first.interaction.id
            return id, assembled(interactions.get(id, stream=True, last_event_id=first.event_id))["steps"]
        while reply.status == "in_progress":
            time.sleep(0.01)
            reply = interactions.get(reply.id)
        own = takewhile(
            lambda step: step["type"] not in ("user_input", "function_result"), as_json(reply)["steps"][::-1]
        )
        return reply.id, list(own)[::-1]


STATEFUL_AGENTS = {
    "socket": partial(SocketAgent, streams=True),
    "polling": partial(PollingAgent, streams=False),
    "resuming": partial(ResumingAgent, streams=True),
    "conversation": partial(ConversationAgent, streams=False),
    "conversation-stream": partial(ConversationAgent, streams=True),
    "interactions-polling": partial(BackgroundInteractionsAgent, streams=False),
    "interactions-resuming": partial(BackgroundInteractionsAgent, streams=True),
}
