"""The ten clients of docs/reference/clients.md, some in more than one form."""

from functools import partial

import pytest

from .libraries import Library
from .programs import (
    ClaudeCode,
    ClaudeCodeOnBedrock,
    Codex,
    GeminiCli,
    OpenCode,
    OpenCodeOnChat,
    OpenCodeOnGoogle,
    OpenCodeOnOpenAI,
)

PROGRAMS = {
    "claude-code": ClaudeCode,
    "claude-code-bedrock": ClaudeCodeOnBedrock,
    "codex": Codex,
    "gemini-cli": GeminiCli,
    "opencode-anthropic": OpenCode,
    "opencode-openai": OpenCodeOnOpenAI,
    "opencode-google": OpenCodeOnGoogle,
    "opencode-chat": OpenCodeOnChat,
}

LOOPS = {
    "openai": "openai_sdk:ChatAgent",
    "anthropic": "anthropic_sdk:ToolRunnerAgent",
    "google-genai": "google_sdk:GeminiAgent",
    "openai-agents": "agents_sdk:AgentsSdkAgent",
    "LangChain": "langchain_agent:LangChainAgent",
    "Pydantic AI": "pydantic_agent:PydanticAgent",
}

LIBRARIES = {
    title.lower().replace(" ", "-") + suffix: partial(Library, title=title, loop=loop, streams=streams)
    for title, loop in LOOPS.items()
    for suffix, streams in [("", False), ("-stream", True)]
}

CLIENTS = LIBRARIES | PROGRAMS

# A library is slow to start, so it gets one form. A provider that a user has added to OpenCode is not redirected.
UNDER_EXEC = [name for name in CLIENTS if name.endswith("-stream") or name in PROGRAMS.keys() - {"opencode-chat"}]


def marked(names):
    """As parameters, of which `make test` leaves out the programs."""
    return [pytest.param(name, marks=[pytest.mark.agents] if name in PROGRAMS else []) for name in names]
