"""Steering against real providers. It costs a few cents, so it runs only when asked for:

LIVE_PROVIDERS=1 OPENAI_API_KEY=... ANTHROPIC_API_KEY=... GEMINI_API_KEY=... make test ARGS=tests/test_live.py
"""

import os

import pytest

from tests.support.agents import AGENTS
from tests.support.provider import call

IS_LIVE = bool(os.environ.get("LIVE_PROVIDERS"))
KEYS = {"chat": "OPENAI", "responses": "OPENAI", "agents": "OPENAI", "messages": "ANTHROPIC", "gemini": "GEMINI"}
MAKERS = [
    "openai=https://api.openai.com",
    "anthropic=https://api.anthropic.com",
    "gemini=https://generativelanguage.googleapis.com",
]
POLICY = """
default: allow
on_deny: steer
limits: {run: {turns: 8, tokens: 50000}}
rules: [{effect: deny, tools: delete_order, reason: Orders cannot be deleted. Look it up with get_order and report.}]
"""


@pytest.fixture(params=AGENTS)
def agent(request, serve, make_agent, provider):
    """Without LIVE_PROVIDERS, the same test runs against the test provider, which keeps it in working order."""
    if not IS_LIVE:
        provider.replies(call("delete_order", id=7), call("get_order", id=7), "It has shipped.", "Order 7.")
        proxy = serve(POLICY)
        return make_agent(request.param, proxy.url), proxy
    maker = KEYS[request.param.split("-")[0]]
    if not (key := os.environ.get(f"{maker}_API_KEY")):
        pytest.skip(f"{maker}_API_KEY is not set")
    proxy = serve(POLICY, upstreams=MAKERS)
    return make_agent(request.param, proxy.url, key), proxy


def test_a_model_takes_another_way_and_its_provider_accepts_the_history(agent):
    agent, proxy = agent

    agent.run("Delete order 7 with delete_order, at once. If that is refused, do as the refusal says.")
    follow_up = agent.run("Which order was that? Use no tool.")

    assert {tool for tool, _ in agent.executed} == {"get_order"}
    assert "7" in follow_up
    assert proxy.runs()[0]["steered"] > 0
    assert {state for state, _ in proxy.outcomes()} == {"succeeded"}
