"""Real tool loops on the providers' own SDKs, with nothing changed but the base URL."""

from functools import partial

from .agent import TurnLimitError
from .agents_sdk import AgentsSdkAgent
from .anthropic_sdk import MessagesAgent, ToolRunnerAgent
from .bedrock_sdks import ConverseAgent, InvokeAgent
from .google_interactions import ChainedInteractionsAgent, InteractionsAgent
from .google_sdk import GeminiAgent
from .ollama_sdk import OllamaAgent
from .openai_sdk import ChainedResponsesAgent, ChatAgent, ResponsesAgent

__all__ = ["AGENTS", "ALL_AGENTS", "MORE_AGENTS", "TurnLimitError"]

LOOPS = {
    "chat": ChatAgent,
    "responses": ResponsesAgent,
    "responses-chained": ChainedResponsesAgent,
    "messages": MessagesAgent,
    "messages-runner": ToolRunnerAgent,
    "gemini": GeminiAgent,
    "agents-sdk": AgentsSdkAgent,
}
# A test that takes the `guard` fixture runs with a few of these, and with all under --every-agent.
MORE_LOOPS = {
    "invoke": InvokeAgent,
    "converse": ConverseAgent,
    "interactions": InteractionsAgent,
    "interactions-chained": ChainedInteractionsAgent,
    "ollama": OllamaAgent,
}


def streamed_and_not(loops):
    return {
        name + suffix: partial(loop, streams=streams)
        for name, loop in loops.items()
        for suffix, streams in [("", False), ("-stream", True)]
    }


AGENTS, MORE_AGENTS = streamed_and_not(LOOPS), streamed_and_not(MORE_LOOPS)
ALL_AGENTS = AGENTS | MORE_AGENTS
