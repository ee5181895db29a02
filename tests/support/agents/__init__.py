"""Real tool loops on the providers' own SDKs, with nothing changed but the base URL."""

from functools import partial

from .agent import TurnLimitError
from .agents_sdk import AgentsSdkAgent
from .anthropic_sdk import MessagesAgent, ToolRunnerAgent
from .google_sdk import GeminiAgent
from .openai_sdk import ChainedResponsesAgent, ChatAgent, ResponsesAgent

__all__ = ["AGENTS", "TurnLimitError"]

LOOPS = {
    "chat": ChatAgent,
    "responses": ResponsesAgent,
    "responses-chained": ChainedResponsesAgent,
    "messages": MessagesAgent,
    "messages-runner": ToolRunnerAgent,
    "gemini": GeminiAgent,
    "agents-sdk": AgentsSdkAgent,
}

AGENTS = {
    name + suffix: partial(loop, streams=streams)
    for name, loop in LOOPS.items()
    for suffix, streams in [("", False), ("-stream", True)]
}
