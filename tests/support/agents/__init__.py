"""Real tool loops on the providers' own SDKs, with nothing changed but the base URL."""

from functools import partial
from pkgutil import resolve_name

from .agent import TurnLimitError

__all__ = ["AGENTS", "ALL_AGENTS", "MORE_AGENTS", "TurnLimitError"]

LOOPS = {
    "chat": "openai_sdk:ChatAgent",
    "responses": "openai_sdk:ResponsesAgent",
    "responses-chained": "openai_sdk:ChainedResponsesAgent",
    "messages": "anthropic_sdk:MessagesAgent",
    "messages-runner": "anthropic_sdk:ToolRunnerAgent",
    "gemini": "google_sdk:GeminiAgent",
    "agents-sdk": "agents_sdk:AgentsSdkAgent",
}
# A test that takes the `guard` fixture runs with a few of these, and with all under --every-agent.
MORE_LOOPS = {
    "invoke": "bedrock_sdks:InvokeAgent",
    "converse": "bedrock_sdks:ConverseAgent",
    "interactions": "google_interactions:InteractionsAgent",
    "interactions-chained": "google_interactions:ChainedInteractionsAgent",
    "ollama": "ollama_sdk:OllamaAgent",
}


def new_agent(loop, *arguments, **options):
    """An SDK takes a second or more to import, and a process may need only one, or none."""
    return resolve_name(f"{__name__}.{loop}")(*arguments, **options)


def streamed_and_not(loops):
    return {
        name + suffix: partial(new_agent, loop, streams=streams)
        for name, loop in loops.items()
        for suffix, streams in [("", False), ("-stream", True)]
    }


AGENTS, MORE_AGENTS = streamed_and_not(LOOPS), streamed_and_not(MORE_LOOPS)
ALL_AGENTS = AGENTS | MORE_AGENTS
