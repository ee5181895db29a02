"""Hand-written loops on boto3's Converse and on AnthropicBedrock. Each signs with its key as the access key id."""

import json

import anthropic
import boto3
from botocore.config import Config

from .agent import MAX_TURNS, Agent, TurnLimitError
from .anthropic_sdk import MessagesAgent

MODEL = "us.anthropic.claude-sonnet-4-6"
SECRET, REGION = "dummy-agent-secret", "us-east-1"


def bedrock_client(base_url, key="test-key"):
    credentials = {"aws_access_key_id": key, "aws_secret_access_key": SECRET}
    return boto3.client("bedrock-runtime", REGION, endpoint_url=base_url, config=Config(proxies={}), **credentials)


class InvokeAgent(MessagesAgent):
    dialect = "invoke"
    model = MODEL

    def connect(self, base_url, key, http_client):
        return anthropic.AnthropicBedrock(
            base_url=base_url, aws_access_key=key, aws_secret_key=SECRET, aws_region=REGION, http_client=http_client
        )


class ConverseAgent(Agent):
    dialect = "converse"
    model = MODEL

    def __init__(self, base_url, key, streams):
        super().__init__(streams)
        self.client = bedrock_client(base_url, key)
        self.history = []

    def run(self, prompt):
        self._say([{"text": prompt}])
        for _ in range(MAX_TURNS):
            content = self._ask()
            self.history.append({"role": "assistant", "content": content})
            results = [self._result_of(block["toolUse"]) for block in content if "toolUse" in block]
            if not results:
                return "".join(block.get("text", "") for block in content)
            self._say(results)
        raise TurnLimitError

    def _say(self, content):
        if self.history and self.history[-1]["role"] == "user":  # A request failed, and the roles have to alternate.
            self.history[-1]["content"] += content
        else:
            self.history.append({"role": "user", "content": content})

    def _ask(self):
        specs = [each | {"inputSchema": {"json": each["inputSchema"]}} for each in self.declarations("inputSchema")]
        request = {"modelId": self.model, "messages": self.history}
        request["toolConfig"] = {"tools": [{"toolSpec": spec} for spec in specs]}
        if self.streams:
            return assembled(self.client.converse_stream(**request)["stream"])
        return self.client.converse(**request)["output"]["message"]["content"]

    def _result_of(self, call):
        output, failed = self.attempt(call["name"], call["input"])
        status = "error" if failed else "success"
        return {"toolResult": {"toolUseId": call["toolUseId"], "content": [{"text": output}], "status": status}}


def assembled(events):
    """The blocks of a stream. They are found by position, so a gap in their numbers raises."""
    blocks = []
    for event in events:
        payload = event.get("contentBlockStart") or event.get("contentBlockDelta")
        if not payload:
            continue
        if payload["contentBlockIndex"] == len(blocks):
            blocks.append({})
        block = blocks[payload["contentBlockIndex"]]
        block |= payload.get("start", {})
        match payload.get("delta"):
            case {"text": piece}:
                block["text"] = block.get("text", "") + piece
            case {"toolUse": {"input": piece}}:
                block["toolUse"]["input"] = block["toolUse"].get("input", "") + piece
            case {"reasoningContent": pieces}:
                thinking = block.setdefault("reasoningContent", {"reasoningText": {}})["reasoningText"]
                thinking |= {key: thinking.get(key, "") + piece for key, piece in pieces.items()}
    for use in (block["toolUse"] for block in blocks if "toolUse" in block):
        use["input"] = json.loads(use.get("input") or "{}")
    return blocks
