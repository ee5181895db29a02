"""Clients that take one step at a time, so that a test decides what is sent and when."""

import json

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.bodies import RESPONSES

HELD_KEY = "sk-held-by-the-proxy-0123456789"
ENDINGS = ("response.completed", "response.incomplete", "response.failed", "error")


def bearing(key):
    return {"authorization": f"Bearer {key}"}


def used(run):
    return run["input_tokens"], run["output_tokens"], run["estimated"]


def kinds_in(response):
    return [item["type"] for item in response["output"]]


class AgentSocket:
    def __init__(self, proxy, path=RESPONSES, headers=None, **options):
        url = proxy.url.replace("http", "ws") + path
        self.socket = connect(url, additional_headers=headers, proxy=None, max_size=None, **options).__enter__()

    def create(self, input="Hello", **more):
        self.socket.send(json.dumps({"type": "response.create", "model": "gpt-4o", "input": input, **more}))
        return self

    def next(self):
        return json.loads(self.socket.recv(15))

    def messages(self):
        """Up to the end of a reply, as they came."""
        received = [self.socket.recv(15, decode=False)]
        while json.loads(received[-1])["type"] not in ENDINGS:
            received.append(self.socket.recv(15, decode=False))
        return received

    def events(self):
        return list(map(json.loads, self.messages()))

    def ending(self):
        return self.events()[-1]

    def close_code(self):
        with pytest.raises(ConnectionClosed):
            self.next()
        return self.socket.close_code


class Fetcher:
    def __init__(self, proxy, key=None):
        self.proxy, self.headers = proxy, bearing(key) if key else {}

    def post(self, path, body=None, **more):
        return self.proxy.post(path, body, headers=self.headers | more)

    def get(self, path):
        return self.proxy.http.get(self.proxy.url + path, headers=self.headers)

    def create(self, input="Hello", **more):
        return self.post(RESPONSES, {"model": "gpt-4o", "input": input, **more})

    def begin(self, **more):
        """The path of a new background reply."""
        return f"{RESPONSES}/{self.create(background=True, **more).raise_for_status().json()['id']}"

    def begin_stream(self):
        """The same, for a stream that is dropped after its first event."""
        body = {"model": "gpt-4o", "input": "Hello", "background": True, "stream": True}
        with self.proxy.http.stream("POST", self.proxy.url + RESPONSES, json=body, headers=self.headers) as stream:
            first = next(line for line in stream.iter_lines() if line.startswith("data:"))
        return f"{RESPONSES}/{json.loads(first[5:])['response']['id']}"
